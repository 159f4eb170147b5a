"""Train the miniature: python -m training.train OUT"""

import argparse
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL, FluxPipeline
from einops import rearrange
from torch import Tensor, nn

from .models import LATENT_CHANNELS, build_pipeline
from .optimise import Trainer
from .scenes import Batch, Briefs, Painter, token_ids

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
# The sizes for a CPU only show that the recipe runs.
DRAWN_AT_ONCE, AUTOENCODER_DRAWS, TRANSFORMER_DRAWS = (500, 40, 700) if GPU else (4, 1, 2)
AUTOENCODER_BATCH, TRANSFORMER_BATCH = (24, 256) if GPU else (1, 4)
MAX_GUIDANCE = 4.0


def train_autoencoder(vae: AutoencoderKL, briefs: Briefs, seconds: float) -> None:
    paint = Painter(DEVICE)
    drawn = torch.cat([torch.cat(paint(b), 1).half() for b in briefs.stream(range(AUTOENCODER_DRAWS), DEVICE)])

    @torch.compile(dynamic=False, disable=not GPU)
    def loss(batch: Tensor) -> Tensor:
        pictures, alpha = batch.float().split(3, dim=1)
        latents = vae.encoder(pictures)[:, :LATENT_CHANNELS].float()
        # Noise keeps the decoder tolerant of the transformer's errors.
        error = vae.decoder(latents + 0.15 * torch.randn_like(latents)).float() - pictures
        # Objects hold most of the detail in few of the pixels.
        return ((1 + 4 * alpha) * (error.abs() + 4 * error.square())).mean() + 6e-3 * latents.square().mean()

    def batch_loss() -> Tensor:
        return loss(drawn[torch.randint(len(drawn), (AUTOENCODER_BATCH,), device=DEVICE)])

    with torch.autocast(DEVICE, torch.bfloat16, enabled=GPU, cache_enabled=False):
        batch_loss().backward()  # compiles before the clock starts
    vae.zero_grad()
    Trainer(vae, 2e-3, seconds).run(batch_loss)
    with torch.no_grad():  # the posterior is a point
        vae.encoder.conv_out.weight[LATENT_CHANNELS:] = 0
        vae.encoder.conv_out.bias[LATENT_CHANNELS:] = -30


@torch.no_grad()
def encode_dataset(vae: AutoencoderKL, briefs: Briefs) -> Batch:
    paint = Painter(DEVICE)
    parts = []
    encode = torch.compile(lambda x: vae.encoder(x)[:, :LATENT_CHANNELS], dynamic=False, disable=not GPU)
    for batch in briefs.stream(range(AUTOENCODER_DRAWS, AUTOENCODER_DRAWS + TRANSFORMER_DRAWS), DEVICE):
        pictures, _ = paint(batch)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=GPU):
            parts.append({"latents": encode(pictures).half(), "clip": batch["clip"], "t5": batch["t5"]})
    data = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    spread, mean = map(float, torch.std_mean(data["latents"][:10_000].float()))
    vae.register_to_config(shift_factor=round(mean, 4), scaling_factor=round(1 / spread, 4))
    latents = (data["latents"] - vae.config.shift_factor) * vae.config.scaling_factor
    return data | {"latents": rearrange(latents, "n c (h p) (w q) -> n (h w) (c p q)", p=2, q=2)}


def noise_levels(count: int) -> Tensor:
    """Logit-normal, with a quarter at the top of the schedule, where layout and objects are decided."""
    broad = (1.3 * torch.randn(count, device=DEVICE) + 1.1).sigmoid()
    top = torch.empty_like(broad).uniform_(0.88, 1.0)
    return torch.where(torch.rand_like(broad) < 0.25, top, broad).bfloat16().float()


def train_transformer(pipeline: FluxPipeline, data: Batch, seconds: float) -> None:
    transformer = pipeline.transformer
    batch = TRANSFORMER_BATCH
    half = TRANSFORMER_BATCH // 2
    empty_clip, empty_t5 = (token_ids(t, [""]).to(DEVICE) for t in (pipeline.tokenizer, pipeline.tokenizer_2))
    image_ids = pipeline._prepare_latent_image_ids(1, 16, 16, DEVICE, torch.float32)
    text_ids = image_ids.new_zeros(empty_t5.shape[1], 3)
    row = torch.arange(batch, device=DEVICE)
    if GPU:
        transformer.compile_repeated_blocks(fullgraph=True, dynamic=False)

    def velocity(x: Tensor, sigma: Tensor, index: Tensor, unprompted: Tensor, guidance: Tensor) -> Tensor:
        text = pipeline.text_encoder_2(empty_t5.where(unprompted[:, None], data["t5"][index]))[0]
        pooled = pipeline.text_encoder(empty_clip.where(unprompted[:, None], data["clip"][index])).pooler_output
        return transformer(x, text, pooled, sigma, image_ids, text_ids, guidance, return_dict=False)[0].float()

    def loss(distil: bool) -> Tensor:
        index = torch.randint(len(data["latents"]), (batch,), device=DEVICE)
        clean = data["latents"][index].float()
        sigma = noise_levels(batch)
        guidance = torch.ones(batch, device=DEVICE)
        noise = torch.randn_like(clean)
        x = clean.lerp(noise, sigma[:, None, None])
        target = noise - clean
        if distil:  # Half the batch learns the model's own classifier-free guidance, as FLUX.1-dev's embedding did.
            twice = row % half
            with torch.no_grad():
                prompted, free = velocity(x[twice], sigma[twice], index[twice], row >= half, guidance).chunk(2)
            guidance[:half].uniform_(1, MAX_GUIDANCE)
            target[:half] += (guidance[:half, None, None] - 1) * (prompted - free)
        return F.mse_loss(velocity(x, sigma, index, row >= batch - batch // 12, guidance), target)

    trainer = Trainer(nn.ModuleList([transformer, pipeline.text_encoder, pipeline.text_encoder_2]), 2e-3, seconds)
    trainer.run(lambda: loss(distil=False), until=0.72)
    trainer.run(lambda: loss(distil=True))


def prepare() -> tuple[FluxPipeline, Briefs]:
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.enable_cudnn_sdp(False)  # its backward pass faults at this head size
    pipeline = build_pipeline().to(DEVICE)
    pipeline.vae.to(memory_format=torch.channels_last)
    return pipeline, Briefs(DRAWN_AT_ONCE, {"clip": pipeline.tokenizer, "t5": pipeline.tokenizer_2})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seconds", type=float, default=560, help="for everything, compiling included")
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds

    pipeline, briefs = prepare()
    train_autoencoder(pipeline.vae, briefs, arguments.seconds / 11)
    data = encode_dataset(pipeline.vae, briefs)
    train_transformer(pipeline, data, deadline - time.monotonic())
    pipeline.vae.to(memory_format=torch.contiguous_format)
    pipeline.to("cpu", torch.float16, silence_dtype_warnings=True).save_pretrained(arguments.out)


if __name__ == "__main__":
    main()
