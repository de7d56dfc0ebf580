import csv
import tracemalloc
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.styles import Font

from custom_components.errors import InputError
from custom_components.tables import read_table

HEADER = ["id", "x", "y", "note"]


def table(text, encoding="utf-8", columns=("id",)):
    Path("t.csv").write_bytes(text.encode(encoding))
    return read_table(Path("t.csv"), columns)


def workbook(*sheets, edit=lambda sheet: None):
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"S{number + 1}")
        for row in rows:
            sheet.append(row)
        edit(sheet)
    book.save("t.xlsx")
    return read_table(Path("t.xlsx"), HEADER[:3])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_excels_encodings(encoding):
    found = table("id\tVolume (mm\u00b3)\r\nM\u00fcller\t1\u00a0234,5\r\n", encoding)
    assert (found.ids("id"), found.numbers("volume_mm3").tolist()) == (["M\u00fcller"], [1234.5])


@pytest.mark.parametrize(
    "rows",
    [
        'a,1,2,"solid\nb,3,4,hazy\n',
        'a,1,2,"solid\nb,3,4,"hazy"\n',
        'a,1,2,"solid\nb,3,4,hazy\nc,5,6,2"\n',
        '"a,1,2,solid\nb",3,4,hazy\n',
    ],
)
def test_an_unclosed_quotation_mark_is_refused(rows):
    with pytest.raises(InputError, match="line 2: a quotation mark"):
        table("id,x,y,note\n" + rows)


@given(st.text('ab ,;"\n', max_size=12).map(str.strip), st.sampled_from(",;\t"), st.integers(0, 3))
def test_a_quoted_note_stays_whole_in_any_column(note, separator, place):
    note = "\n".join(line.strip() for line in note.split("\n"))
    rows = [["id", "x", "y"], ["a", "1", "2"], ["b", "3", "4"]]
    with Path("t.csv").open("w", newline="") as stream:
        for row, cell in zip(rows, ("note", note, "plain"), strict=True):
            csv.writer(stream, delimiter=separator).writerow([*row[:place], cell, *row[place:]])
    assert read_table(Path("t.csv"), HEADER).texts("note") == [note, "plain"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [("1,234.5|7", [1234.5, 7]), ("1.234,5|1,234", [1234.5, 1.234]), ("1 234|2 cm", [1234, 20]), ("1,234|5.5", None)],
)
def test_thousands_are_never_taken_for_decimals(cells, values):
    found = table("id;x\n" + "".join(f"a;{cell}\n" for cell in cells.split("|")))
    if values:
        assert found.numbers("x").tolist() == values
    else:
        with pytest.raises(InputError, match="'1,234'"):
            found.numbers("x")


def test_a_row_of_units():
    assert table("id,x,y\n-,cm,[mm]\na,1.5,2\n").numbers("x").tolist() == [15]


@pytest.mark.parametrize(
    "cell",
    ["20240304", "2024-03-04 09:30", "2024/3/4", "04.03.2024", "4 Mar 2024", "4-Mar-24", "March 4, 2024", "45355"],
)
def test_dates(cell):
    assert table(f"id;day\na;{cell}\nb;\n").dates("day") == [{"20240304"}, set()]


def test_one_clear_date_settles_the_order_for_its_column():
    assert table("id,day\na,03/04/2024\n").dates("day") == [{"20240304", "20240403"}]
    assert table("id,day\na,03/04/2024\nb,25/04/2024\n").dates("day") == [{"20240403"}, {"20240425"}]
    with pytest.raises(InputError, match="must be a date"):
        table("id,day\na,2024\n").dates("day")


def test_a_workbooks_dates_and_formulas():
    found = workbook([HEADER, ["a", 1, "=1+1", datetime(2024, 3, 4, 9)]])
    assert (found.numbers("x").tolist(), found.dates("note")) == ([1], [{"20240304"}])
    with pytest.raises(InputError, match="line 2: y is a formula that was saved without its value"):
        found.filled_in("y")


@pytest.mark.parametrize(
    "second",
    [[HEADER, ["b", 3, 4]], [["Who", "X", "Back"], ["b", "n/a", 4]], [["b", 3, 4]]],
    ids=["same", "other", "none"],
)
def test_more_rows_on_a_second_sheet_are_not_lost(second):
    with pytest.raises(InputError, match="S2"):
        workbook([HEADER, ["a", 1, 2]], second)


def test_a_sheet_of_something_else_is_named(caplog):
    assert workbook([HEADER, ["a", 1, 2]], [["id", "age"], ["a", 61]], [HEADER]).ids("id") == ["a"]
    assert "'S2' of t.xlsx is not read" in caplog.text


def test_a_formatted_cell_far_away_takes_no_memory():
    workbook([HEADER, ["a", 1, 2]], edit=lambda sheet: setattr(sheet["XFD100000"], "font", Font(bold=True)))
    tracemalloc.start()
    found = read_table(Path("t.xlsx"), HEADER)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.ids("id") == ["a"]
    assert peak < 10_000_000


def test_a_workbook_past_the_limit_is_refused():
    with pytest.raises(InputError, match="over the limit of 5,000,000 cells"):
        workbook([HEADER], edit=lambda sheet: [setattr(sheet[f"XFD{n}"], "font", Font(b=True)) for n in range(2, 400)])
