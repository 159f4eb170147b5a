"""A method and three judges that take milliseconds, and that fail on request. They come in as any plug-in does."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from occtext.evaluation.boxes import in_pixels
from occtext.evaluation.findings import Detection, Fragment
from occtext.spec import Recipe, Rendering, Weights


class Painter:
    """`journal` is a folder. It gets a line for every picture begun, and its `faults.json` names what goes wrong."""

    has_occluder = True
    section = "Painter"

    def __init__(self, name):
        pass

    def recipe(self, options):
        settings = Settings(**options)
        return Recipe(version=1, weights=(Weights("stand-in", "1"),), precision="fp32", settings=settings)

    def check(self, scenario, recipe):
        pass

    def fetch(self, recipe, download=True):
        pass

    def least_memory(self, recipe):
        return recipe.settings.needs_gb * 1e9

    def load(self, recipe, runtime):
        return None

    def render(self, model, sample, share):
        settings, name = sample.recipe.settings, f"{sample.scenario.id}/{sample.seed}"
        if settings.journal:
            with Path(settings.journal, "begun").open("a") as journal:
                journal.write(f"{name} {os.getpid()} {os.environ.get('NODE_NAME', '-')} {time.time()}\n")
            misbehave(Path(settings.journal, "faults.json"), name)
        time.sleep(settings.seconds)
        colour = (sample.seed % 256, int(sample.scenario.id[1:]) % 256, settings.blue)
        return Rendering(Image.new("RGB", (32, 32), colour))


@dataclass(frozen=True)
class Settings:
    blue: int = 0
    seconds: float = 0
    journal: str = ""
    needs_gb: float = 0


def misbehave(path, name):
    faults = json.loads(path.read_text()) if path.exists() else {}
    fault, _, once = faults.get(name, "").partition(" ")
    if once:
        path.write_text(json.dumps(faults | {name: ""}))
    if fault == "crash":
        os._exit(1)
    while fault == "hang" or (fault == "wait" and path.exists()):
        time.sleep(0.1)
    if fault == "out-of-memory":
        import torch

        raise torch.OutOfMemoryError("CUDA out of memory")


class Weightless:
    def identity(self):
        return ()

    def fetch(self, download=True):
        pass


@dataclass(frozen=True)
class Reader(Weightless):
    says: str = "COFFEE"
    raises_on: tuple[int, int] = (-1, -1)
    """A seed and a scenario's number."""

    def load(self, device):
        def read(images):
            if any(image.getpixel((0, 0))[:2] == self.raises_on for image in images):
                raise RuntimeError("the reader fell over")
            return [[Fragment(self.says, [(4, 13), (28, 13), (28, 19), (4, 19)])] for _ in images]

        return read


@dataclass(frozen=True)
class Detector(Weightless):
    """Sure of even seeds, and half sure of odd ones."""

    box: tuple[float, float, float, float] = (0.4, 0.3, 0.6, 0.7)

    def load(self, device):
        return lambda images, name: [[Detection(self.box, 0.5 if i.getpixel((0, 0))[0] % 2 else 0.9)] for i in images]


@dataclass(frozen=True)
class Segmenter(Weightless):
    def load(self, device):
        def segment(image, box):
            mask = Image.new("1", image.size)
            mask.paste(1, in_pixels(box, image.size))
            return mask

        return segment
