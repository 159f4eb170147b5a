import contextlib
import csv
import datetime
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from occtext.core.errors import InputError
from occtext.core.readers.columns import Columns
from occtext.core.readers.table_reader import SEPARATORS, read_table

COLUMNS = Columns(known=("title", "artist", "width"), identifying=("title", "artist"), numeric=("width",))
HEADER = ["title", "artist", "width"]
CELLS = st.text(st.characters(categories=["L", "N", "Zs"]) | st.sampled_from(",;\t|\n\"'"), max_size=8).map(str.strip)
RECORDS = st.lists(st.fixed_dictionaries(dict.fromkeys(HEADER, CELLS)).filter(lambda r: any(r.values())), max_size=4)


def read(name):
    return [row.values for row in read_table(Path(name), COLUMNS)]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


@given(
    RECORDS,
    st.permutations(HEADER),
    st.sampled_from(SEPARATORS),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_text_table_reads_back_however_it_is_saved(records, header, separator, encoding, quoting):
    with open("t.csv", "w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, header, delimiter=separator, quoting=quoting)
        writer.writeheader()
        writer.writerows(records)
    assert read("t.csv") == records


@settings(max_examples=20)
@given(RECORDS, st.permutations(HEADER), st.integers(0, 2))
def test_a_workbook_reads_back_wherever_its_table_lies(records, header, margin):
    rows = [header, *([record[name] for name in header] for record in records)]
    workbook(posters=[[]] * margin + [[None] * margin + row for row in rows]).save("t.xlsx")
    assert read("t.xlsx") == records


@given(st.binary(max_size=20) | st.text(',;"\n\r\0a', max_size=20).map(str.encode))
def test_any_text_is_read_or_refused(content):
    Path("t.csv").write_bytes(b"title,artist\n" + content)
    with contextlib.suppress(InputError):
        read("t.csv")


@given(st.floats(0, 1), st.binary(max_size=8))
def test_a_damaged_workbook_is_read_or_refused(place, damage):
    workbook(posters=[HEADER, ["a", "b", 1]]).save("t.xlsx")
    content = bytearray(Path("t.xlsx").read_bytes())
    start = int(place * len(content))
    content[start : start + len(damage)] = damage
    Path("t.xlsx").write_bytes(content)
    with contextlib.suppress(InputError):
        assert read("t.xlsx") == [{"title": "a", "artist": "b", "width": "1"}]


def test_what_is_left_out_is_named(capsys):
    posters = [["My posters"], [*HEADER, "Notes", "Empty"], ["a", "b", None, "nice", None, "aside"]]
    book = workbook(old=[HEADER, ["x", "y"]], cover=[["Read me"]], posters=posters, more=[HEADER, ["c", "d"]])
    book["old"].sheet_state = "hidden"
    book.active = 2
    book.save("t.xlsx")
    assert read("t.xlsx") == [{"title": "a", "artist": "b", "width": ""}]
    assert capsys.readouterr().err.splitlines() == [
        "note: t.xlsx: ignored sheets: 'old', 'cover', 'more'",
        "note: t.xlsx, sheet 'posters': ignored lines above the header: 1",
        "note: t.xlsx, sheet 'posters': ignored columns: 'Notes', 'column 6'",
    ]


def test_a_comma_that_shifts_values_into_an_empty_last_column_is_named(capsys):
    Path("t.csv").write_text("title,artist,width\na,b,\nYES, WE CAN,b,\n")
    read("t.csv")
    assert "more cells than the header: 3;" in capsys.readouterr().err


def save_cell(place, value, number_format):
    book = workbook(posters=[HEADER, ["a", "b"]])
    book.active[place] = value
    book.active[place].number_format = number_format
    book.save("t.xlsx")


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [(2024, "General", "2024"), (7, "000", "007"), (0.1 + 0.2, "General", "0.3"), (True, "General", "TRUE")],
)
def test_a_cell_reads_as_it_is_shown(value, number_format, shown):
    save_cell("A2", value, number_format)
    assert read("t.xlsx")[0]["title"] == shown


@pytest.mark.parametrize(
    ("value", "number_format"), [(0.5, "0%"), (datetime.date(2024, 3, 1), "d-mmm"), ("#N/A", "General")]
)
def test_a_cell_that_is_shown_otherwise_than_it_is_stored_is_refused(value, number_format):
    save_cell("A2", value, number_format)
    with pytest.raises(InputError, match="sheet 'posters', line 2: title is stored as"):
        read("t.xlsx")


def test_a_numeric_column_takes_any_format():
    save_cell("C2", 0.5, "0%")
    assert read("t.xlsx")[0]["width"] == "0.5"


@pytest.mark.timeout(10)
def test_a_workbook_past_a_limit_is_refused():
    book = workbook(posters=[HEADER])
    for line in range(2, 2000):
        book.active[f"XFD{line}"] = " "
    book.save("t.xlsx")
    with pytest.raises(InputError, match="cells in a sheet"):
        read("t.xlsx")
    with zipfile.ZipFile("t.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(33_000_000))
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read("t.xlsx")


def test_another_spreadsheet_format_is_named():
    with pytest.raises(InputError, match=r"save it as \.xlsx"):
        read("t.ods")
