"""The one reader of tables: text with any usual separator, and Excel's workbooks. Every value is read as text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from occtext.core.errors import InputError, OcctextError, note

from .columns import Columns, column_name, listed, note_ignored
from .text_reader import read_bytes, read_text

SEPARATORS = ",;\t|"
WORKBOOKS = (".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
MAX_UNPACKED_BYTES = 32_000_000
MAX_CELLS = 2_000_000
MAX_HEADER_LINE = 1_000

Lines = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Row:
    source: str
    """The file, and for a workbook its sheet."""
    line: int
    values: dict[str, Any]
    """By column."""


@dataclass(frozen=True)
class Table:
    source: str
    header_line: int
    headings: list[str]
    lines_above: list[int]
    body: Lines
    separator: str | None


class FormattedNumber(str):
    """A cell's number, which is shown otherwise: 0.5 as 50%."""


class Unusable(str):
    """Describes a cell that is neither text nor a number."""


def read_table(path: Path, columns: Columns) -> Iterator[Row]:
    """The rows below the header. Any sheet, line or column that is left out is named in a note."""
    suffix = path.suffix.lower()
    if suffix in OTHER_SPREADSHEETS:
        raise InputError(f"{path} is in a format that is not read: save it as .xlsx")
    table = sheet_table(path, columns) if suffix in WORKBOOKS else text_table(path, columns)
    if not table:
        raise InputError(f"{path} has no header row with the columns {' and '.join(columns.identifying)}")
    note_ignored(table.source, "lines above the header", table.lines_above)
    return rows_of(table, columns)


def find_header(source: str, lines: Lines, columns: Columns, separator: str | None = None) -> Table | None:
    above: list[int] = []
    for line, cells in lines:
        if line > MAX_HEADER_LINE:
            break
        if columns.are_named_by(cells):
            return Table(source, line, cells, above, lines, separator)
        if any(cells) and not cells[0].startswith("sep="):  # Excel's hint
            above.append(line)
    return None


def rows_of(table: Table, columns: Columns) -> Iterator[Row]:
    names = columns.match(table.headings, f"{table.source}, line {table.header_line}")
    header = list(map(column_name, table.headings))
    last_heading = max(index for index, heading in enumerate(header) if heading)
    ignored: dict[str, None] = {}
    overlong = []
    for line, cells in table.body:
        if not any(cells) or (column_name(cells[0]) == header[0] and list(map(column_name, cells)) == header):
            continue
        where = f"{table.source}, line {line}"
        # An unquoted separator moves every later value one column to the right.
        if table.separator and any(cells[last_heading + 1 :]):
            raise InputError(f"{where}: a value has no heading; quote values with {table.separator!r}")
        if table.separator and len(cells) > len(header) and cells[last_heading]:
            overlong.append(line)
        values = {}
        for index, (name, heading, cell) in enumerate(zip_longest(names, table.headings, cells)):
            if name:
                values[name] = checked(cell or "", name, columns, where)
            elif cell:
                ignored[heading or f"column {index + 1}"] = None
        yield Row(table.source, line, values)
    note_ignored(table.source, "columns", ignored)
    if overlong:
        note(
            f"{table.source}: lines with more cells than the header: {listed(overlong)}; "
            f"if a value there holds {table.separator!r}, quote it"
        )


def checked(cell: str, name: str, columns: Columns, where: str) -> str:
    if isinstance(cell, Unusable) or (isinstance(cell, FormattedNumber) and name not in columns.numeric):
        raise InputError(f"{where}: {name} is stored as {cell}, not as text: format the cell as Text and type it again")
    return cell


def text_table(path: Path, columns: Columns) -> Table | None:
    text = read_text(path)
    fault = None
    for separator in SEPARATORS:
        try:
            if table := find_header(str(path), text_lines(text, separator, path), columns, separator):
                return table
        except InputError as error:  # quotes that are wrong under one separator are right under another
            fault = fault or error
    if fault and all(name in text.casefold() for name in columns.identifying):
        raise fault
    return None


def text_lines(text: str, separator: str, path: Path) -> Lines:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; check its quotation marks") from None


def sheet_table(path: Path, columns: Columns) -> Table | None:
    """From the first visible sheet that has the header."""
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    with reading_workbook(path), warnings.catch_warnings(action="ignore"):  # of styles that saving would lose
        if sum(member.file_size for member in zipfile.ZipFile(content).infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB")
        sheets = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False).worksheets
    for sheet in sheets:
        source = f"{path}, sheet {sheet.title!r}"
        if sheet.sheet_state == "visible" and (table := find_header(source, sheet_lines(sheet, path), columns)):
            note_ignored(path, "sheets", (other.title for other in sheets if other is not sheet))
            return table
    return None


def sheet_lines(sheet: Any, path: Path) -> Lines:
    sheet.reset_dimensions()  # some programs state them wrongly, and rows would be cut off
    cells = 0
    with reading_workbook(path):
        for line, row in enumerate(sheet.iter_rows(), 1):
            cells += len(row) or 1
            if cells > MAX_CELLS:
                raise InputError(f"{path} has more than the limit of {MAX_CELLS} cells in a sheet")
            yield line, [cell_text(cell) for cell in row]


@contextmanager
def reading_workbook(path: Path) -> Iterator[None]:
    try:
        yield
    except OcctextError:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile, zlib and its XML parser raise
        raise InputError(f"{path} is damaged, has a password or is not an .xlsx workbook: {error}") from None


def cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return Unusable(f"the error {value}")
    if isinstance(value, str):
        return value.replace("_x000D_", "\r").strip()  # Excel's spelling of a pasted carriage return
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return Unusable(f"the date or time {value}")
    if value % 1 == 0 and re.fullmatch("0+", cell.number_format):
        return str(int(value)).zfill(len(cell.number_format))
    text = f"{value:.15g}"  # the digits that Excel keeps
    return text if cell.number_format in ("General", "@") else FormattedNumber(text)
