"""The choice between the tries of `dual-stream-plus`."""

from itertools import permutations

import pytest
import torch
from helpers import REQUEST, SMALL_AND_QUICK, largest_difference

from occtext import Renderer
from occtext.engine.sampling.steering import AUTOMATIC, Place, Try

GRID = (8, 12)


def miss(attention):
    """For an object wanted at row 3 and column 5, and allowed two tokens from there."""
    mask = torch.zeros(GRID, dtype=torch.bool)
    mask[1:6, 3:8] = True
    pull = -torch.ones(GRID)
    pull[3, 5] = 1
    weights = torch.zeros(GRID)
    for token, weight in attention.items():
        weights[token] = weight
    place = Place(mask.flatten(), pull.flatten())
    return Try(place, fusion=None, latents=None, attention=weights.flatten()).miss(GRID)


@pytest.mark.parametrize(
    ("attention", "tokens"),
    [
        pytest.param({(3, 5): 1}, 0, id="on its mark"),
        pytest.param({(5, 4): 1}, 5**0.5, id="beside it"),
        pytest.param({(3, 5): 1, (7, 11): 9}, 0, id="outside the mask nothing counts"),
        pytest.param({(3, 5): 2, (3, 7): 1}, 0.4, id="faint attention counts by its square"),
    ],
)
def test_a_miss_is_the_distance_from_the_attention_to_the_mark(attention, tokens):
    assert miss(attention) == pytest.approx(tokens, abs=1e-6)


def test_the_try_that_misses_least_makes_the_picture_whenever_it_comes(monkeypatch):
    renderer = Renderer("mini", SMALL_AND_QUICK)

    def picture(settings):
        return renderer.render(**REQUEST, method="dual-stream-plus", settings=settings)

    alone = [picture({"object.place": place}) for place in AUTOMATIC[:2]]
    assert largest_difference(alone[0].image, alone[1].image) > 0
    for misses in permutations([1, 2]):
        remaining = iter(misses)
        monkeypatch.setattr(Try, "miss", lambda *_, remaining=remaining: next(remaining))
        chosen = picture({"object.tries": 2})
        nearest = alone[misses.index(1)]
        assert (chosen.mask == nearest.mask).all()
        assert largest_difference(chosen.image, nearest.image) == 0
