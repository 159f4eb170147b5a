"""One loaded model serves any request, and lets go of its memory."""

import gc
import weakref
from threading import Event

import pytest
from helpers import QUICK, REQUEST, largest_difference
from PIL import Image

from occtext import Renderer
from occtext.errors import CancelledError, InputError

SMALL = {"size": "64x64"}


def test_a_pictures_own_settings_give_what_a_new_renderer_would_and_do_not_stay(quick):
    changes = {"size": "96x64", "object.place": "left", "glyph.strength": 0.1}
    loaded = quick.load()
    own = quick.render(**REQUEST, method="dual-stream-plus", settings=changes)
    fresh = Renderer("mini", QUICK | changes)
    expected = fresh.render(**REQUEST, method="dual-stream-plus")
    assert largest_difference(own.image, expected.image) == 0
    assert largest_difference(quick.base(own).image, fresh.base(expected).image) == 0
    assert quick.load() is loaded
    assert quick.sample(REQUEST).recipe.settings.size == (256, 256)


@pytest.mark.parametrize("setting", ["precision", "model", "loras"])
def test_what_is_loaded_cannot_change_for_one_picture(quick, setting):
    with pytest.raises(InputError, match=f"{setting} cannot change"):
        quick.render(**REQUEST, settings={setting: "bf16"})


@pytest.mark.parametrize("method", ["dual-stream", "dual-stream-plus"])
@pytest.mark.parametrize(
    "options", [{}, {"preview": True}, {"mask": Image.new("L", (8, 8), 255)}], ids=["whole", "preview", "masked"]
)
def test_progress_counts_up_to_the_total_that_it_announced(quick, method, options):
    told = []
    quick.render(**REQUEST, method=method, settings=SMALL, progress=lambda *step: told.append(step), **options)
    assert told == [(done + 1, len(told)) for done in range(len(told))]


def test_a_cancelled_picture_ends_before_its_next_pass(quick):
    cancel = Event()
    told = []

    def progress(done, total):
        told.append(done)
        if done == 3:
            cancel.set()

    with pytest.raises(CancelledError):
        quick.render(**REQUEST, settings=SMALL, progress=progress, cancel=cancel)
    assert told == [1, 2, 3]


def test_the_model_is_freed_by_closing_or_by_the_last_reference():
    with Renderer("mini", QUICK | SMALL) as renderer:
        first = renderer.render(**REQUEST)
        model = weakref.ref(renderer.load().backbone.transformer)
    assert model() is None

    assert largest_difference(renderer.render(**REQUEST).image, first.image) == 0
    model = weakref.ref(renderer.load().backbone.transformer)
    gc.disable()
    try:
        del renderer
        assert model() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "options",
    [{"seed": 1.5}, {"mask": Image.new("L", (8, 8))}, {"mask": Image.new("F", (8, 8), 255)}],
    ids=["fractional seed", "black mask", "mask of unknown range"],
)
def test_bad_input_is_refused_before_the_model_is_loaded(options):
    renderer = Renderer("mini")
    with pytest.raises(InputError):
        renderer.render(**REQUEST, **options)
    assert not renderer.loaded
