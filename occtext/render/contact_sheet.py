"""Several seeds of one picture side by side, best first."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from PIL import Image

from occtext.core.errors import OcctextError, note, say
from occtext.core.progress import activity

from .figures import sheet
from .picture import Picture

JUDGES_NEED = ("rapidocr", "rapidfuzz", "timm")
LONGEST_SIDE = 1024


def thumbnail_of(picture: Picture, text: str | None) -> Picture:
    """All that the judges and the sheet need. Many seeds of a large artwork would not fit in memory."""
    if not picture.layers:
        return picture
    image = picture.layers.flattened.whole_view(min(LONGEST_SIDE, max(picture.layers.base.size)))
    sample = replace(picture.sample, scenario=replace(picture.sample.scenario, text=text or ""))
    return Picture(sample, replace(picture.rendering, image=image))


def contact_sheet(pictures: Mapping[Path, Picture], rank: bool) -> Image.Image:
    """The ranking is printed too."""
    panels = {f"seed {picture.sample.seed}": picture.image for picture in pictures.values()}
    if rank and all(map(find_spec, JUDGES_NEED)):
        from .ranking import ranked

        try:
            with activity("ranking"):
                ranking = ranked(list(pictures.values()))
        except OcctextError as error:
            note(f"the sheet is in the order of the seeds, because {error}")
        else:
            paths = {picture.sample.seed: path for path, picture in pictures.items()}
            panels = {f"seed {picture.sample.seed}: {caption}": picture.image for picture, caption in ranking}
            for place, (picture, caption) in enumerate(ranking, 1):
                say(f"{place}. {paths[picture.sample.seed]}: {caption}")
    return sheet(panels, columns=min(4, len(panels)))
