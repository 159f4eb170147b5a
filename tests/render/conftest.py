import numpy as np
import pytest

from occtext.render.cutter import Cutter
from occtext.render.matting import matte


@pytest.fixture
def disc_cutter(monkeypatch):
    """It cuts a disc out of the mask. Its list `refusals` says for each try whether nothing formed."""
    refusals = []

    def cut_out(self, image, name, mask):
        if refusals and refusals.pop(0):
            return None
        points = np.argwhere(mask)
        distances = np.linalg.norm(np.indices(mask.shape).T - points.mean(0), axis=-1).T
        return matte(image, distances < np.ptp(points, axis=0).min() / 3)

    monkeypatch.setattr(Cutter, "load", lambda self: None)
    monkeypatch.setattr(Cutter, "cut_out", cut_out)
    return refusals
