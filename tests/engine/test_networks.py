import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abm_sandwich import InputError
from abm_sandwich.engine.networks import read_edges, small_world


@given(reach=st.integers(1, 6), spare=st.integers(1, 30), rewiring=st.floats(0, 1))
def test_a_small_world_keeps_its_edges_and_has_no_loop_or_repeat(reach, spare, rewiring):
    population = 2 * reach + spare
    edges = small_world(population, 2 * reach, rewiring, seed=1)
    assert len(np.unique(np.sort(edges), axis=0)) == len(edges) == population * reach
    assert (edges[:, 0] != edges[:, 1]).all()
    assert set(edges.ravel()) == set(range(population))


@pytest.mark.parametrize("rewiring", [0, 0.2, 1])
def test_rewiring_is_the_share_of_edges_that_leave_the_ring(rewiring):
    edges = small_world(10_000, 4, rewiring, seed=1)
    distance = (edges[:, 1] - edges[:, 0]) % 10_000
    assert (distance > 2).mean() == pytest.approx(rewiring, abs=0.01)
    assert (edges == small_world(10_000, 4, rewiring, seed=1)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((10, 3, 0), "even"), ((10, 10, 0), "neighbours .* not 10"), ((10, 2, np.nan), "rewiring")],
)
def test_an_impossible_small_world_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        small_world(*arguments)


@pytest.mark.parametrize(
    "text",
    [
        "ann,bob\nbob,NA\nNA,ann\n",
        "Source;Target\r\nann lee;bob\r\n;\r\nbob; NA\r\nNA;ann lee",
        'Ward 3, March\n\nfrom\tto\n"Lee, Ann"\tbob\nbob\tzoë\nzoë\t"Lee, Ann"\n',
        "target,source\nzoë,bob\nbob,josé\njosé,zoe\u0308\n",
        "Contacts in ward three\nann,bob\nbob,cy\ncy,ann\n",
        "\ufeffpatient,contact\n70,3\n3,900\n900,70\n",
        "# a triangle\n70  3\n3 900\n900 70\n",
    ],
)
def test_an_edge_list_reads_the_same_however_it_is_saved(tmp_path, text):
    path = tmp_path / "edges.csv"
    path.write_bytes(text.encode())
    edges, agents = read_edges(path)
    assert (edges.tolist(), agents) == ([[0, 1], [1, 2], [2, 0]], 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no edges"),
        ("source,target\n", "holds no edges"),
        ("a,b\nb,\nb,c\n", "line 2: an edge is two labels"),
        ("source,target,weight\n1,2,0.5\n", "line 1: an edge is two labels"),
        ("ann lee,bob,0.5\nann lee,cy,2\n", "line 1: an edge is two labels"),
        ("ann,bob\nBob,cy\n", "'bob' and 'Bob' could be one agent or two"),
        ("patient,contact\nann,bob\nbob,cy\n", "could be a header or an edge"),
    ],
)
def test_an_unclear_edge_list_is_refused(tmp_path, text, message):
    path = tmp_path / "edges.csv"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_edges(path)


def test_a_missing_edge_list_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv cannot be read"):
        read_edges(tmp_path / "absent.csv")
