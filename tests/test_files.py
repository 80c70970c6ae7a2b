import csv
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abm_sandwich.files import csv_text, replacing, scratch_folder, write_csv


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(RuntimeError), replacing(path) as scratch:
        scratch.write_text("half")
        raise RuntimeError
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_write_makes_its_folder(tmp_path):
    path = tmp_path / "new" / "table.csv"
    write_csv(pd.DataFrame({"Süd": [1.5]}), path)
    assert path.read_bytes() == "Süd\n1.5\n".encode()


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_are_guarded_and_numbers_are_not(dtype):
    names = pd.Series(["=A1", "+1", "-x", "@y", "a=b", None], dtype=dtype)
    text = csv_text(pd.DataFrame({"=name": names, "value": -2.5}))
    assert text.splitlines() == [
        "'=name,value",
        *(f"{name},-2.5" for name in ("'=A1", "'+1", "'-x", "'@y", "a=b", "")),
    ]


@settings(deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.text('ab ,"\n\rü'), st.floats(), st.integers(-9, 2**40)), min_size=1))
def test_cells_read_back_with_ten_digits(rows):
    table = pd.DataFrame([(f"x{text}", *numbers) for text, *numbers in rows], columns=[*"abc"])
    _, *read = csv.reader(io.StringIO(csv_text(table), newline=""))
    assert [(text, int(whole)) for text, _, whole in read] == list(
        zip(table.a, table.c, strict=True)
    )
    numbers = [float(number or "nan") for _, number, _ in read]
    assert numbers == pytest.approx([float(f"{b:.10g}") for b in table.b], 1e-9, 0, nan_ok=True)


def test_parts_make_one_table(tmp_path):
    part = pd.DataFrame({"date": pd.to_datetime(["2025-01-04", None]), "value": [1 / 3, 250.0]})
    write_csv(iter([part, part[:0], part]), tmp_path / "table.csv")
    expected = "date,value\n" + "2025-01-04,0.3333333333\n,250\n" * 2
    assert (tmp_path / "table.csv").read_text() == expected


def test_a_scratch_folder_has_ordinary_permissions(tmp_path):
    (tmp_path / "ordinary").mkdir()
    with scratch_folder(tmp_path / "out") as scratch:
        modes = {folder.stat().st_mode for folder in (scratch, scratch.parent)}
    assert modes == {(tmp_path / "ordinary").stat().st_mode}
    assert not scratch.parent.exists()
