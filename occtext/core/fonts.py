"""Installed fonts by family and weight, as `Inter Bold`, `Inter 600 italic` or `Inter:600`. Fontconfig lists them."""

import io
import re
import subprocess
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

from fontTools.ttLib import TTFont

from .errors import InputError

FILE_SUFFIXES = (".ttf", ".otf", ".ttc", ".otc", ".woff", ".woff2")
WEIGHTS = {
    0: ("100", "thin"),
    40: ("200", "extralight"),
    50: ("300", "light"),
    80: ("400", "regular", "normal", ""),
    100: ("500", "medium"),
    180: ("600", "semibold", "demibold"),
    200: ("700", "bold"),
    205: ("800", "extrabold"),
    210: ("900", "black", "heavy"),
}
"""The usual names, by Fontconfig's numbers."""
REGULAR = 80
NORMAL_WIDTH = 100
LISTING = r"%{family}\t%{style}\t%{weight}\t%{slant}\t%{width}\t%{index}\t%{file}\n"


@dataclass(frozen=True)
class Face:
    family: str
    style: str
    weight: float
    is_slanted: bool
    width: float
    file: Path
    number: int
    """Within a collection."""
    instance: int
    """Of a variable font, counted from 1."""

    def answers_to(self, style: str) -> bool:
        weights = WEIGHTS.get(round(self.weight), ())
        slants = ("italic", "oblique") if self.is_slanted else ("",)
        return style in {squeezed(self.style), *(weight + slant for weight in weights for slant in slants)}


def names_a_file(font: str | Path) -> bool:
    path = Path(font)
    return len(path.parts) > 1 or path.suffix.lower() in FILE_SUFFIXES or path.is_file()


def squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def installed_faces() -> list[Face]:
    try:
        listing = subprocess.run(["fc-list", "--format", LISTING, ":variable=false"], capture_output=True, text=True)
    except FileNotFoundError:
        raise InputError("a font's name needs Fontconfig's `fc-list`: install that, or give the font's file") from None
    faces = []
    for line in sorted(listing.stdout.splitlines()):
        families, styles, weight, slant, width, index, file = line.split("\t", 6)
        instance, number = divmod(int(index), 2**16)
        style = styles.partition(",")[0]
        shape = float(weight or REGULAR), slant != "0", float(width or NORMAL_WIDTH)
        faces += [Face(family, style, *shape, Path(file), number, instance) for family in families.split(",")]
    return faces


def find_face(name: str) -> Face:
    wanted = squeezed(name)
    faces = installed_faces()
    kin = [face for face in faces if squeezed(face.family) and wanted.startswith(squeezed(face.family))]
    if not kin:
        nearest = get_close_matches(name, {face.family for face in faces}, n=1, cutoff=0.5)
        hint = f"did you mean {nearest[0]!r}?" if nearest else "`fc-list : family` lists them"
        raise InputError(f"the font {name!r} is neither a file nor an installed family: {hint}")

    family = max((face.family for face in kin), key=len)
    members = [face for face in kin if face.family == family]
    matches = [face for face in kin if face.answers_to(wanted.removeprefix(squeezed(face.family)))]
    if not matches and wanted == squeezed(family):  # a family without a regular weight
        matches = [min(members, key=lambda face: (face.is_slanted, abs(face.weight - REGULAR)))]
    if not matches:
        styles = ", ".join(dict.fromkeys(face.style for face in members))
        raise InputError(f"the font {name!r} is not installed; {family} has {styles}")
    return min(matches, key=lambda face: abs(face.width - NORMAL_WIDTH))


@lru_cache(maxsize=8)
def installed_font(name: str) -> bytes:
    """A file that holds that face alone, and is the same each time, since keys hash it."""
    face = find_face(name)
    content = face.file.read_bytes()
    if not face.instance and not content.startswith(b"ttcf"):
        return content
    font = TTFont(io.BytesIO(content), fontNumber=face.number, recalcTimestamp=False)
    if face.instance:
        from fontTools.varLib.instancer import instantiateVariableFont

        font = instantiateVariableFont(font, font["fvar"].instances[face.instance - 1].coordinates, inplace=True)
    alone = io.BytesIO()
    font.save(alone)
    return alone.getvalue()
