import pytest
from hypothesis import given
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.default_calibrators import PACKAGED as CALIBRATORS
from abm_sandwich.heads.corrector import PACKAGED as HEADS


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    head = tmp_path_factory.mktemp("weights") / "head"
    sw.save_head(sw.NetworkRegressor(steps=2).fit([[0], [1], [2]], [0, 1, 2]), head)
    return [
        (sw.Calibrator.load, (CALIBRATORS / "weekly.safetensors").read_bytes(), head),
        (sw.Corrector.load, (HEADS / "weekly.safetensors").read_bytes(), head),
        (sw.load_head, head.read_bytes(), head),
    ]


@given(st.integers(0, 2), st.floats(0, 0.999), st.booleans(), st.integers(0, 7))
def test_a_file_with_one_wrong_bit_is_refused(files, kind, place, is_in_header, bit):
    load, content, path = files[kind]
    header = len(content[: 8 + int.from_bytes(content[:8], "little")].rstrip())
    damaged = bytearray(content)
    damaged[int(place * (header if is_in_header else len(content)))] ^= 1 << bit
    path.write_bytes(damaged)
    with pytest.raises(sw.InputError):
        load(path)
