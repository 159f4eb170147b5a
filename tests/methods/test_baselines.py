"""Tiny random checkpoints of each baseline's real pipeline class, saved to disk and loaded by the real loader."""

import json
import math
from dataclasses import replace

import pytest
import torch
from helpers import NARROW, QUICK, REQUEST, ROOT, largest_difference, needs_gpu
from in_process import occtext_here

from occtext.bench import checkpoints
from occtext.core.errors import InputError, SetupError
from occtext.core.needs import Machine
from occtext.core.records import Runtime, Sample
from occtext.core.scenarios import make_scenario
from occtext.core.trees import merge
from occtext.experiment.cluster.shards import ShardItem
from occtext.experiment.cluster.worker import Worker
from occtext.methods import larender, method_named, stock

BASELINES = ["sdxl", "hidream", "qwen-image", "larender-gligen"]


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    root, hidream = tmp_path_factory.mktemp("baselines"), checkpoints.hidream(False)
    hidream.text_encoder_4.save_pretrained(root / "llama")
    hidream.tokenizer_4.save_pretrained(root / "llama")
    hidream.text_encoder_4 = hidream.tokenizer_4 = None
    pipelines = (checkpoints.sdxl(False), hidream, checkpoints.qwen_image(False), checkpoints.sdxl(False, gated=True))
    for name, pipeline in zip(BASELINES, pipelines, strict=True):
        pipeline.save_pretrained(root / name)
    # As on the hub, the GLIGEN repository names a pipeline of its own, which must never be run.
    index = root / "larender-gligen/model_index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"_class_name": ["remote", "Pipeline"]}))
    index.with_name("remote.py").write_text("raise SystemExit('remote code was run')")
    small = {"size": "64x64", "steps": 5, "precision": "fp32"}
    chosen = {name: small | {"model": str(root / name)} for name in BASELINES}
    chosen["hidream"] |= {"llama": str(root / "llama"), "steps": 1}  # it always works at about 1024²
    return chosen


class Loaded:
    def __init__(self, name, options):
        self.name, self.method, self.options = name, method_named(name), options[name]
        self.model = self.method.load(self.method.recipe(self.options), Runtime())

    def sample(self, seed=0, **changes):
        return Sample(
            self.name, make_scenario({"id": "s", **REQUEST}), seed, self.method.recipe(self.options | changes)
        )

    def image(self, seed=0, **changes):
        return self.method.render(self.model, self.sample(seed, **changes), False).image


@pytest.mark.parametrize("name", BASELINES)
def test_seeds_repeat_and_differ(options, name):
    loaded = Loaded(name, options)
    first, other, again = loaded.image(1), loaded.image(2), loaded.image(1)
    assert largest_difference(first, again) == 0 < largest_difference(first, other)


def test_qwens_guidance_is_on(options):
    loaded, calls = Loaded("qwen-image", options), []
    loaded.model.pipeline.transformer.register_forward_hook(lambda *_: calls.append(1))
    loaded.image()
    assert len(calls) == 2 * 5


def test_grounding_stops_at_two_fifths_and_is_back_for_the_next_picture(options):
    loaded, enabled = Loaded("larender-gligen", options), []
    unet = loaded.model.pipeline.unet
    unet.mid_block.attentions[0].transformer_blocks[0].fuser.register_forward_hook(
        lambda g, *_: enabled.append(g.enabled)
    )
    grounded = loaded.image()
    loaded.image()
    assert enabled == [True, True, False, False, False] * 2
    assert largest_difference(grounded, loaded.image(grounding=0)) > 0


def test_the_unconditional_half_is_not_grounded(options):
    loaded = Loaded("larender-gligen", options)
    slots = loaded.method.arguments(loaded.model.pipeline, loaded.sample())["cross_attention_kwargs"]["gligen"]
    assert slots["masks"].sum(1).tolist() == [0, 3]
    assert slots["boxes"][1, 2].tolist() == pytest.approx([0.352, 0.3, 0.648, 0.7])


def test_the_front_object_wins_the_overlap_by_its_transmittance():
    """Pixels: only the first object, both, only the second."""
    outputs = torch.tensor([0.0, 1.0]).view(2, 1, 1, 1).expand(2, 1, 3, 1)
    masks, density = torch.tensor([[1.0, 1, 0], [0, 1, 1]]), -math.log(1 - 0.8)
    assert larender.composite(outputs, masks, density).flatten().tolist() == pytest.approx([0, 1 / 1.2, 1])
    assert larender.composite(outputs.flip(0), masks.flip(0), density).flatten().tolist() == pytest.approx(
        [0, 0.2 / 1.2, 1]
    )


def test_swapping_the_order_changes_only_the_overlap(options):
    loaded = Loaded("larender-gligen", options)
    layer, settings = (
        loaded.model.pipeline.unet.mid_block.attentions[0].transformer_blocks[0].attn2,
        loaded.sample().recipe.settings,
    )
    layer.cpu()
    torch.manual_seed(0)
    hidden, contexts, boxes = (
        torch.randn(2, 64, 32),
        list(torch.randn(2, 2, 77, 64)),
        [(0, 0, 0.625, 1), (0.375, 0, 1, 1)],
    )
    one, other = (
        larender.LatentRenderer(boxes[::way], [[1], [1]], settings)(layer, hidden, torch.cat(contexts[::way], 1))
        for way in (1, -1)
    )
    changed = (one - other).abs().amax((0, 2)).view(8, 8).amax(0) > 1e-5
    assert changed.tolist() == [False] * 3 + [True] * 2 + [False] * 3


def test_a_prompt_that_sdxl_would_cut_short_is_refused(options):
    method, scenario = method_named("sdxl"), make_scenario({"id": "s", **REQUEST})
    method.check(scenario, recipe := method.recipe(options["sdxl"]))
    with pytest.raises(InputError, match="occluder 'umbrella' ends at token"):
        method.check(replace(scenario, edit_prompt=f'"COFFEE" {"red " * 80} umbrella'), recipe)


@pytest.mark.parametrize(("card", "plan"), [(80, "none"), (48, "idle models"), (24, "every layer")])
def test_hidreams_plan_follows_the_card(card, plan):
    assert stock.offload_plan([34.2e9, 16.1e9, 9.5e9, 1.9e9], (card - method_named("hidream").working_gb) * 1e9) == plan


@needs_gpu
@pytest.mark.parametrize("name", BASELINES)
def test_every_offload_plan_gives_the_same_picture(options, name, monkeypatch):
    whole = Loaded(name, options).image()
    for plan in ("idle models", "every layer"):
        monkeypatch.setattr(stock, "offload_plan", lambda *_, plan=plan: plan)
        assert largest_difference(Loaded(name, options).image(), whole) <= 1, plan


@needs_gpu
def test_six_methods_take_turns_on_a_gpu_and_inherit_no_peak(options, narrow):
    everything = options | dict.fromkeys(["flux", "dual-stream"], NARROW | QUICK | {"model": narrow})
    scenario, worker, peaks = make_scenario({"id": "s", **REQUEST}), Worker(Runtime()), []
    for name in ["hidream", *everything]:
        recipe = method_named(name).recipe(merge(everything[name]))
        (outcome,) = worker.generate([ShardItem(Sample(name, scenario, 0, recipe), False)])
        assert outcome.status == "ok", outcome.facts
        assert outcome.facts["device"] == torch.cuda.get_device_name()
        assert outcome.facts["offload"] in ("none", "text encoders, modulation")
        assert 0 < outcome.facts["peak_allocated_gb"] <= outcome.facts["peak_vram_gb"]
        peaks.append(outcome.facts["peak_vram_gb"])
    assert peaks[1] < peaks[0]  # HiDream works at 1024², the others at 64²


def test_too_small_a_card_is_refused_before_loading(options, monkeypatch):
    monkeypatch.setattr(stock, "this_machine", lambda _: Machine(device="card", gpu_bytes=2e9))
    method = method_named("hidream")
    needs = method.needs(method.recipe(options["hidream"] | {"size": "1024x1024", "precision": "bf16"}))
    with pytest.raises(SetupError, match=r"hidream needs 4\.0 GB"):
        stock.StockPipeline(pytest.fail, needs, Runtime())


@pytest.mark.parametrize("name", BASELINES)
def test_noise_in_a_narrow_precision_is_the_rounded_noise_of_fp32(options, name):
    """PyTorch's own bf16 noise differs from version to version."""

    def first_latents(precision):
        loaded, seen = Loaded(name, {name: options[name] | {"precision": precision}}), []
        prepare = loaded.model.pipeline.prepare_latents

        def stop_after(*arguments, **named):
            seen.append(prepare(*arguments, **named))
            raise InterruptedError

        loaded.model.pipeline.prepare_latents = stop_after
        with pytest.raises(InterruptedError):
            loaded.image(size="48x48")
        return seen[0].float()

    torch.testing.assert_close(first_latents("bf16"), first_latents("fp32"), rtol=0.02, atol=0)


def test_the_paper_profile_lists_its_work_without_the_weights():
    listing = occtext_here("run", "--profile", "paper", "--dry-run", HF_HUB_OFFLINE="1", HF_HOME=str(ROOT / "none"))
    assert listing.count("64 images") == 9
    assert "576 images" in listing
