"""A spreadsheet's rows as options: a column for any option or setting, and `id` for the file's name."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, is_dataclass, replace
from pathlib import Path
from typing import Any

from occtext.core.errors import InputError
from occtext.core.readers.columns import Columns, column_name
from occtext.core.readers.table_reader import Row
from occtext.core.scenarios import CORNERS, check_id, region_of
from occtext.core.settings import FluxSettings, FluxSource
from occtext.core.trees import assignments, flatten, merge

from .options import FLAGS, NAMES, SETTING_OF, Options

FIELD_OF = {name: name for name in NAMES if name != "source"} | {flag: name for name, flag in FLAGS.items()}
SWITCHES = ("layers", "base", "explain", "preview")
PATHS = ("source", "image", "mask")
PLACES = ("at", "place", "mask")
TRUTH = dict.fromkeys(["yes", "y", "true", "1", "x"], True) | dict.fromkeys(["no", "n", "false", "0"], False)


def setting_defaults(section: Any, prefix: str = "") -> dict[str, Any]:
    defaults: dict[str, Any] = {}
    for name, value in vars(section).items():
        defaults |= setting_defaults(value, f"{name}.") if is_dataclass(value) else {prefix + name: value}
    return defaults


SETTINGS = setting_defaults(FluxSettings()) | setting_defaults(FluxSource())
FRACTIONS = ("overlap", *(name for name, default in SETTINGS.items() if isinstance(default, float)))


@dataclass(frozen=True, kw_only=True)
class AnyOptions(Columns):
    """The command may give any option for all rows, so no column is required."""

    def are_named_by(self, cells: Iterable[str]) -> bool:
        names = [column_name(cell) for cell in cells if cell]
        known = sum(name in self.known for name in names)
        return known > 1 or (known == len(names) == 1 and names[0] in ("text", "image", "from"))


COLUMNS = AnyOptions(
    known=tuple(dict.fromkeys(["id", "set", *FIELD_OF, *SETTINGS, *CORNERS])),
    identifying=("text", "occluder"),
    numeric=("seed", "seeds", *FRACTIONS, *CORNERS),
)


def options_of(row: Row, shared: Options, folder: Path) -> Options:
    """An empty cell leaves the `shared` value. Files are named from the sheet's `folder`."""
    cells = {name: str(cell) for name, cell in row.values.items() if cell}
    cells |= {name: re.sub(r"^(\d+),(\d+)$", r"\1.\2", cells[name]) for name in FRACTIONS if name in cells}
    if "seed" in cells and "seeds" in cells:
        raise InputError("give either seed or seeds")
    own: dict[str, Any] = {FIELD_OF[name]: cell for name, cell in cells.items() if name in FIELD_OF}
    if "seeds" in own:
        own["seeds"] = seeds_of(own["seeds"])
    own |= {name: truth(name, own[name]) for name in SWITCHES if name in own}
    own |= {name: folder / Path(own[name]).expanduser() for name in PATHS if name in own}
    if "font" in own and (folder / own["font"]).is_file():
        own["font"] = str(folder / own["font"])
    if cells.keys() & CORNERS:
        own["region"] = ",".join(map(str, region_of(cells)))
    if own.keys() & PLACES:
        own = dict.fromkeys(PLACES) | own

    pairs = [f"{name}={cell}" for name, cell in cells.items() if name in SETTINGS and name not in FIELD_OF]
    try:
        settings = assignments(pairs + shlex.split(cells.get("set", "")))
    except ValueError as error:
        raise InputError(f"set: {error}") from None
    overridden = {name: None for name, setting in SETTING_OF.items() if setting in flatten(settings)}
    return replace(shared, **overridden | own, settings=merge(shared.settings, settings))


def seeds_of(cell: str) -> str:
    if re.fullmatch(r"\d{1,3}(,\d{3})+", cell):
        raise InputError(f"the seed {cell} may be one or several: take out the commas, or put a space after each")
    return cell.removesuffix(".0")


def truth(name: str, cell: str) -> bool:
    if cell.casefold() not in TRUTH:
        raise InputError(f"{name} must be yes or no, not {cell!r}")
    return TRUTH[cell.casefold()]


def id_of(row: Row, options: Options) -> str:
    """Without one, from the row's own words: its number would change when another is put above it."""
    if not (name := row.values.get("id", "")):
        files = [path.stem for path in (options.source, options.image) if isinstance(path, Path)]
        words = " ".join(filter(None, [*files, options.text, options.occluder])).replace("\\n", " ")
        name = re.sub(r"\W+", "-", words.casefold())[:60].strip("-")
    name = re.sub(r"\.png$", "", name, flags=re.IGNORECASE)
    check_id(name)
    return name
