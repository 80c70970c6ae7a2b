from pathlib import Path

import pytest

from abm_sandwich import read_epicurves


@pytest.fixture
def files():
    return Path(__file__).parent / "files"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "cases.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.fixture
def read(saved):
    """Reads a file whose lines are given apart by " / "."""
    return lambda text, **options: read_epicurves(saved(text.replace(" / ", "\n")), **options)
