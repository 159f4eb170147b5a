"""A sheet of pictures: every row is checked first, and only what is missing is made."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from occtext.core.errors import InputError, NoObjectError, note, say
from occtext.core.progress import activity
from occtext.core.readers.columns import MAX_LISTED, listed
from occtext.core.readers.table_reader import Row, read_table

from .commission import Commission, Renderers
from .delivery import Delivery
from .options import Options
from .renderer import Renderer
from .sheet_rows import COLUMNS, PATHS, id_of, options_of

MAX_ROWS = 5000


@dataclass(frozen=True)
class Due:
    """What a row still lacks. It holds no pictures: a sheet's artworks would not fit in memory together."""

    options: Options
    out: Path
    wanted: list[Path]
    renderer: Renderer


class Batch:
    """`shared` options apply where a row has none. With `force`, files from other options are replaced."""

    def __init__(self, sheet: Path, folder: Path, shared: Options, force: bool = False) -> None:
        if folder.is_file() or (folder.suffix.lower() == ".png" and not folder.is_dir()):
            raise InputError(f"{folder} must name a folder for the sheet's pictures")
        self.rows = list(islice(read_table(sheet, COLUMNS), MAX_ROWS + 1))
        if not 0 < len(self.rows) <= MAX_ROWS:
            raise InputError(f"{sheet} must have from 1 to {MAX_ROWS} rows below its header")
        self.sheet = sheet
        self.folder = folder
        self.shared = shared
        self.force = force
        self.renderers = Renderers()
        self.lines: dict[str, int] = {}
        """Of the row that each file belongs to, by its name in lower case."""
        self.notes: dict[str, list[int]] = {}
        self.inputs: set[Path] = set()
        self.paths: list[Path] = []
        self.due = self.checked()

    def checked(self) -> list[Due]:
        """All faults are reported together, so that a sheet is mended in one go."""
        due = []
        faults: dict[str, list[int]] = {}
        with activity("checking", "rows") as progress:
            for done, row in enumerate(self.rows):
                progress(done, len(self.rows))
                try:
                    due.append(self.check(row))
                except InputError as error:
                    faults.setdefault(str(error), []).append(row.line)
                if len(faults) == MAX_LISTED:
                    break
        for path in self.paths:
            if path.resolve() in self.inputs:
                faults[f"{path} would replace a row's own file"] = [self.lines[path.name.casefold()]]
        if faults:
            raise InputError("\n  ".join([f"nothing was made, because of {self.rows[0].source}:", *by_line(faults)]))
        for remark in by_line(self.notes):
            note(remark)
        return [each for each in due if each.wanted]

    def check(self, row: Row) -> Due:
        options = options_of(row, self.shared, self.sheet.parent)
        commission = Commission(options, self.renderers)
        delivery = Delivery(commission, self.folder / f"{id_of(row, options)}.png")
        for path in delivery.records:
            if (line := self.lines.setdefault(path.name.casefold(), row.line)) != row.line:
                raise InputError(f"{path.name} is also the file of line {line}: give this row another id")
        self.paths += delivery.records
        self.inputs |= {path.resolve() for path in commission.inputs}

        foreign = delivery.foreign()
        if foreign and not self.force:
            raise InputError(
                f"{foreign[0]} was not made from this row as it is now: move it, or replace it with --force"
            )
        if wanted := [*delivery.missing(), *foreign]:
            commission.renderer.lettering(commission.briefs[0])
            for remark in commission.notes:
                self.notes.setdefault(remark, []).append(row.line)
        return Due(options, delivery.out, wanted, commission.renderer)

    def delivery(self, due: Due) -> Delivery:
        return Delivery(Commission(due.options, self.renderers), due.out)

    def deliver(self) -> Iterator[Path]:
        """Each file as soon as it is written. Rows of one model are made together, from one load."""
        say(f"{len(self.due)} to make, {len(self.rows) - len(self.due)} there already")
        failed = []
        begun = 0
        for renderer in self.renderers.by_choice.values():
            with renderer:
                for due in (each for each in self.due if each.renderer is renderer):
                    begun += 1
                    try:
                        yield from self.delivery(due).deliver(
                            due.wanted, f"{begun} of {len(self.due)}: {due.out.stem}, "
                        )
                    except NoObjectError as error:
                        note(f"{due.out}: {error}")
                        failed.append(due.out.stem)
        if failed:
            raise NoObjectError(f"no object formed for {listed(failed)}: give those rows another seed or place")


def by_line(messages: dict[str, list[int]]) -> list[str]:
    return [f"line{'s' * (len(lines) > 1)} {listed(lines)}: {message}" for message, lines in messages.items()]


def render_batch(sheet: str | Path, folder: str | Path, *, force: bool = False, **options: Any) -> list[Path]:
    """`occtext render --batch`. The `options`, such as `model` or `settings`, apply where a row has none.

    It returns all the sheet's files, whether they were made now or before.
    """
    options |= {name: Path(options[name]) for name in PATHS if isinstance(options.get(name), str)}
    batch = Batch(Path(sheet).expanduser(), Path(folder).expanduser(), Options(**options), force)
    list(batch.deliver())
    return batch.paths
