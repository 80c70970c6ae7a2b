import gzip
import zipfile
from datetime import date

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abm_sandwich import InputError, read_epicurves
from abm_sandwich.data.readers import formats, tables
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.files import write_csv

CLEAN = "date,location,cases\n2026-01-05,São Paulo,7\n2026-01-06,São Paulo,\n"
ROWS = [["2026-01-05", "São Paulo", "7"], ["2026-01-06", "São Paulo", ""]]


def assert_clean(table):
    assert list(table.columns) == ["date", "location", "cases"]
    assert table.to_numpy().tolist() == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|", " , "])
def test_separators_and_encodings(saved, separator, encoding):
    assert_clean(read_table(saved(CLEAN.replace(",", separator), encoding)))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("Paulo,\n", "Paulo"),
        CLEAN.replace("cases\n", "cases\n(day),,people\n"),
        "Cases, by day; all places\n\n" + CLEAN,
        "sep=,\nDate:,2026-01-07\nRows:,2\n" + CLEAN,
        "When,Where,How many\n" + CLEAN,
        CLEAN + "Total,,7\n",
        CLEAN + ",Grand total,7\n\nSource: laboratories, clinics, schools, and others\n",
        CLEAN.replace("7\n", "7\ndate,location,cases\n"),
    ],
)
def test_what_surrounds_the_data_is_left_out(saved, text):
    assert_clean(read_table(saved(text)))


def test_a_location_named_total_is_data(saved):
    assert len(read_table(saved("day,location,cases\n1,Total,4\n2,Total,5\n"))) == 2


def test_rows_are_labelled_by_their_lines(saved):
    table = read_table(saved('Title\n\nday,cases,note\n1,4,"two\nlines"\n\n2,5,\nTotal,9,\n'))
    assert list(table.index) == [4, 7]
    assert table.attrs["notes"] == ("Left out line 8, which is not data: 'Total 9'.",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("date,cases\n", "no rows"),
        ("2026-01-05,4\n2026-01-06,5\n", "no header"),
        ("date,cases\n2026-01-05,4\n2026-01-06,1,013\n", "line 3 has 3 cells"),
        ('date,cases\n2026-01-05,"4\n2026-01-06,5\n', "line 2 .* quotation marks"),
        ("date,cases,cases\n2026-01-05,4,5\n", "two columns named 'cases'"),
        ("PAR1 cut short", "as Parquet"),
        ("PK\x03\x04 cut short", "as a workbook"),
    ],
)
def test_broken_files(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(text))


def test_an_unknown_encoding_is_refused_and_not_garbled(saved):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_table(saved(CLEAN.replace("São Paulo", "Москва"), "cp1251"))


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv cannot be opened"):
        read_table(tmp_path / "absent.csv")


def test_parquet(tmp_path):
    days = pd.date_range("2026-01-05", periods=2, name="date")
    pd.DataFrame({"location": "São Paulo", "cases": [7, None]}, days).to_parquet(tmp_path / "a")
    assert_clean(read_table(tmp_path / "a"))


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet("Daily")
    for row in (
        [],
        ["Title"],
        [None, "date", "location", "cases"],
        [None, date(2026, 1, 5), "São Paulo", 7],
        [None, date(2026, 1, 6), "São Paulo"],
    ):
        sheet.append(row)
    path = tmp_path / "cases.xlsx"
    book.save(path)
    assert_clean(read_table(path))
    assert list(read_table(path).index) == [4, 5]

    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="'Daily', 'Daily Copy'"):
        read_table(path)
    assert_clean(read_table(path, sheet="Daily"))


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (tables, "MAX_FILE_BYTES"),
        (formats, "MAX_ROWS"),
        (formats, "MAX_COLUMNS"),
        (formats, "MAX_CELLS"),
    ],
)
def test_limits(saved, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match="limit of 1 "):
        read_table(saved(CLEAN))


@given(st.text("=+-@\"',;<>aü東0 ", min_size=1).filter(lambda n: n == n.strip() and n[0] != "'"))
def test_a_written_name_reads_back(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    write_csv(pd.DataFrame({"location": name, "day": [1, 2], "count": [3, 4]}), path)
    assert read_epicurves(path)[0].location == name


@given(st.text('0123456789,;\n"-/. <WTdaycse', max_size=60))
def test_any_text_is_read_or_refused_with_a_message(tmp_path_factory, body):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    path.write_text("date,cases\n" + body)
    try:
        assert read_epicurves(path)
    except InputError as error:
        assert "noise.csv" in str(error)


def test_valid_utf8_is_read_as_utf8(files):
    assert "≤5" in list(read_table(files / "utf8_read_as_1252.csv")["cases"])


def test_a_space_before_a_quoted_cell(saved):
    table = read_table(saved('day, place, cases\n1, "Lake", 4\n2, "Lake, Ohio", 5\n'))
    assert table.to_numpy().tolist() == [["1", "Lake", "4"], ["2", "Lake, Ohio", "5"]]


def test_gzip(tmp_path, monkeypatch):
    path = tmp_path / "cases.csv.gz"
    path.write_bytes(gzip.compress(CLEAN.encode() + b"\n" * 1000))
    assert_clean(read_table(path))
    monkeypatch.setattr(tables, "MAX_FILE_BYTES", 500)
    with pytest.raises(InputError, match="limit of 500 bytes"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(InputError, match="cannot be unpacked"):
        read_table(path)


def test_a_zip_with_one_table(tmp_path):
    path = tmp_path / "cases.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("README.txt", "data/cases.csv", "__MACOSX/data/._cases.csv"):
            archive.writestr(name, CLEAN)
    assert_clean(read_table(path))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("deaths.csv", CLEAN)
    with pytest.raises(InputError, match=r"'data/cases\.csv', 'deaths\.csv'"):
        read_table(path)


@given(st.text("≤≥<–±°²µ€ãéñüŁ東5", min_size=1, max_size=4), st.integers(1, 30))
def test_any_signs_in_utf8_read_back(tmp_path_factory, cell, rows):
    path = tmp_path_factory.getbasetemp() / "signs.csv"
    path.write_text("day,note\n" + f"1,{cell}\n" * rows, encoding="utf-8")
    assert set(read_table(path)["note"]) == {cell}
