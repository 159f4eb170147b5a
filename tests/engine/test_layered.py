"""`layered`: its oracle, where it puts the object, and what another object on the same base costs."""

import warnings
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from diffusers import FluxPipeline
from helpers import NARROW, QUICK, REQUEST, SMALL_AND_QUICK, fresh_noises, largest_difference
from PIL import Image

from occtext import OcctextError, Renderer
from occtext.bench.layered_reference import PlainLayered
from occtext.bench.reference import inputs_for
from occtext.cli import main
from occtext.core import raster
from occtext.core.prompts import object_prompt
from occtext.core.settings import FluxSettings, LayerSettings
from occtext.core.strides import layer_steps
from occtext.engine.backbone.autoencoder import pack, unpack
from occtext.engine.sampling.lettering import find_lettering
from occtext.engine.sampling.placement import in_box, on_lettering
from occtext.render import layering
from occtext.render.request import Request
from occtext.weights.pinning import local_path

BOX = (0.5, 0.1, 0.95, 0.6)


@pytest.mark.parametrize("model", ["mini", "narrow"])
@torch.inference_mode()
def test_it_equals_the_plain_implementation(model, narrow, monkeypatch):
    """The miniature's settings have the pull and fresh noise, and FLUX.1-dev's the steps alone."""
    renderer = Renderer("mini", SMALL_AND_QUICK) if model == "mini" else Renderer(narrow, NARROW | QUICK)
    sample = renderer.sample(REQUEST, 3, "layered", {"layer.steps": 7, "layer.size": 0.7, "layer.guidance": 2.5})
    settings = sample.recipe.settings
    spy = Mock(wraps=layering.draw_layer)
    monkeypatch.setattr(layering, "draw_layer", spy)
    ours = renderer.load().prepare(Request(sample))()
    place = spy.call_args.args[3]
    assert place.held[place.mask].any()

    pipeline = FluxPipeline.from_pretrained(local_path(renderer.options["model"]), dtype=torch.float32)
    given = inputs_for(renderer.load(), pipeline, sample)
    alone = pipeline.encode_prompt(object_prompt("umbrella"), max_sequence_length=settings.text_tokens)
    plain = PlainLayered(pipeline, settings).into(ours.base, given, alone, place, fresh_noises(renderer, given.grid, 3))
    assert (ours.latents - plain).norm() < 1e-4 * plain[place.mask].norm()
    assert torch.equal(ours.latents[~place.mask], ours.base[~place.mask])
    assert (ours.latents - ours.base).norm() > 1e-2 * plain[place.mask].norm()


@pytest.mark.parametrize("precision", ["bf16", "fast"])
@pytest.mark.parametrize("steps", [1, 4, 28, 50])
def test_the_objects_steps_reach_the_end_and_never_lack_the_base(steps, precision):
    taken = layer_steps(FluxSettings(steps=steps, precision=precision))
    assert [step.stride.start for step in taken] == [0, *(step.stride.end for step in taken[:-1])]
    assert taken[-1].stride.end == steps
    assert next(step for step in taken if not step.is_alone).refresh is not None
    assert sum(step.refresh is not None for step in taken) <= LayerSettings.refreshes


@pytest.mark.parametrize(
    ("region", "side", "ground"), [((0.2, 0.3, 0.8, 0.5), 256, -0.8), ((0.3, 0.5, 0.9, 0.7), 1024, 0.8)]
)
@torch.inference_mode()
def test_the_lettering_is_found_where_it_is_and_not_where_its_raster_is(quick, region, side, ground):
    model = quick.load()
    real = np.asarray(raster.rasterise(REQUEST["text"], region, (side, side), raster.read_font(None))) > 0
    latents = pack(
        model.backbone.autoencoder.encode(torch.from_numpy(ground * (1 - 2 * real)).float().expand(3, -1, -1))
    )
    with warnings.catch_warnings(action="ignore"):  # that the miniature cannot fill so large a picture
        prior = model.prior(quick.sample(REQUEST, settings={"size": [side, side]}))
    found = find_lettering(latents, prior, lines=1)
    assert Image.fromarray(found.ink).getbbox() == pytest.approx(Image.fromarray(real).getbbox(), abs=side / 64)

    blank = pack(model.backbone.autoencoder.encode(torch.full((3, side, side), 0.8)))
    assert not find_lettering(blank, prior, lines=1).is_found


@pytest.mark.parametrize("height", [30, 120])
def test_it_reaches_in_by_a_share_of_a_letter_whatever_their_size(height):
    ink = np.zeros((1024, 1024), bool)
    ink[500 : 500 + height, 200 : 200 + 5 * height] = True

    def free_letters(reach):
        place = on_lettering(ink, "HELLO", "right", LayerSettings(size=0.4, reach=reach), (64, 64))
        held = unpack(place.held, (64, 64))[0].numpy().repeat(8, 0).repeat(8, 1)
        mask = place.mask.view(64, 64).numpy().repeat(16, 0).repeat(16, 1)
        return 5 * (mask & ~held)[ink].mean()

    assert [free_letters(reach) for reach in (0.5, 1.5)] == pytest.approx([0.5, 1.5], abs=0.15)


def test_a_thin_box_keeps_its_shape():
    mask = in_box((0.5, 0.1, 0.51, 0.9), (256, 256), (16, 16), 16).mask.view(16, 16)
    assert (mask.any(0).sum(), mask.any(1).sum()) == (1, 14)


@pytest.mark.parametrize("change", [{"at": BOX}, {"settings": {"layer.seed": 1}}, {"occluder": "cup"}])
def test_another_object_on_a_base_costs_only_the_object_and_from_makes_it_again(small, change):
    first = small.render(**REQUEST, method="layered", seed=5)
    progress = []
    again = small.render(**REQUEST | change, method="layered", seed=5, progress=lambda *at: progress.append(at))
    assert again.rendering.details["passes"] == 10 + 3
    assert progress[-1] == (13, 13)
    assert largest_difference(first.image, again.image) > 30

    again.save("again.png")
    assert main(["render", "--from", "again.png"]) == 0
    assert largest_difference(Image.open("out.png"), again.image) == 0


def test_a_box_is_for_layered_alone_and_excludes_a_mask(small):
    with pytest.raises(OcctextError, match="only layered takes a box"):
        small.render(**REQUEST, at=BOX, method="dual-stream")
    with pytest.raises(OcctextError, match="give one of them"):
        small.render(**REQUEST, at=BOX, mask=Image.new("L", (128, 96), 255))
    with pytest.raises(OcctextError, match="at must be fractions"):
        small.render(**REQUEST, at="0,0,300,200")
