"""What the two miniatures' training shares: the autoencoder, the encoded scenes and the noise levels."""

import torch
from diffusers import AutoencoderKL
from einops import rearrange
from torch import Tensor, nn

from .optimise import Trainer
from .scenes import Batch, Briefs, Painter

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
# The sizes for a CPU only show that the recipe runs.
DRAWN_AT_ONCE, AUTOENCODER_DRAWS = (500, 40) if GPU else (4, 1)
AUTOENCODER_BATCH, TRANSFORMER_BATCH = (24, 256) if GPU else (1, 4)
LATENT_CHANNELS = 8


def train_autoencoder(vae: AutoencoderKL, briefs: Briefs, paint: Painter, seconds: float) -> None:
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
def encode_dataset(vae: AutoencoderKL, briefs: Briefs, paint: Painter, draws: int) -> Batch:
    parts = []
    for batch in briefs.stream(range(AUTOENCODER_DRAWS, AUTOENCODER_DRAWS + (draws if GPU else 2)), DEVICE):
        pictures, _ = paint(batch)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=GPU):
            latents = vae.encoder(pictures)[:, :LATENT_CHANNELS].half()
        parts.append({"latents": latents} | {name: batch[name] for name in briefs.tokenizers})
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


def noised_batch(data: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Which scenes, their noise levels, their noised latents, and the velocity towards the noise."""
    index = torch.randint(len(data["latents"]), (TRANSFORMER_BATCH,), device=DEVICE)
    clean = data["latents"][index].float()
    sigma = noise_levels(TRANSFORMER_BATCH)
    noise = torch.randn_like(clean)
    return index, sigma, clean.lerp(noise, sigma[:, None, None]), noise - clean


def ignore_fast_features(layer: nn.Linear, above: float) -> None:
    """Hold the weights on fast sinusoids at zero: bf16 and fp32 round their phase differently."""
    half = layer.in_features // 2
    slow = (10_000 ** -(torch.arange(half) / half) <= above).repeat(2)
    layer.register_buffer("slow", slow, persistent=False)
    layer.weight.mul_(slow)
    layer.weight.register_hook(lambda gradient: gradient * layer.slow)
