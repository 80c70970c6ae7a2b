import pandas as pd
import pytest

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


def test_a_scratch_folder_has_ordinary_permissions(tmp_path):
    (tmp_path / "ordinary").mkdir()
    with scratch_folder(tmp_path / "out") as scratch:
        modes = {folder.stat().st_mode for folder in (scratch, scratch.parent)}
    assert modes == {(tmp_path / "ordinary").stat().st_mode}
    assert not scratch.parent.exists()
