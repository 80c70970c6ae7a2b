"""Packaged contact matrices, their regrouping, and a user's own."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abm_sandwich import InputError
from abm_sandwich.data.contacts import contacts_from
from abm_sandwich.forecasting.age_groups import bands_between
from abm_sandwich.model.age_groups import AgeBand

SQUARE = "age,0-17,18-64,65+\n0-17,8,4.5,0.25\n18-64,1.5,7,0.5\n65+,0.25,1.5,2\n"
MATRIX = [[8, 4.5, 0.25], [1.5, 7, 0.5], [0.25, 1.5, 2]]
LONG = "Contact age,Age,Contacts\n" + "".join(
    f"{met},{age},{MATRIX[i][g]}\n"
    for g, met in enumerate(["<18", "18 to 64", "65 and over"])
    for i, age in enumerate(["00-17", "18-64", "65+"])
)


def written(tmp_path, text):
    (tmp_path / "contacts.csv").write_text(text, encoding="utf-8")
    return str(tmp_path / "contacts.csv")


def test_the_packaged_matrices_are_the_published_ones(real_data):
    table = pd.read_parquet(real_data / "contacts" / "matrices.parquet")
    for place, own in table.groupby("location"):
        packaged = contacts_from(place).by_setting.ravel()
        assert packaged == pytest.approx(own["contacts"].to_numpy(), rel=1e-3, abs=1e-6)


@pytest.mark.parametrize(
    ("given_name", "name"),
    [("germany", "Germany"), ("UK", "United Kingdom"), (" new york", "New York, USA")],
)
def test_a_place_is_found_however_it_is_spelled(given_name, name):
    assert contacts_from(given_name).name == name


def test_an_unknown_place_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"Is it Germany\?.*Australia, Austria"):
        contacts_from("Germeny")


@given(st.sets(st.integers(1, 99), max_size=12), st.sampled_from(["India", "Utah", None]))
def test_regrouping_keeps_the_contacts_of_the_mean_person(edges, place):
    contacts, bands = contacts_from(place), bands_between(AgeBand(0, edge) for edge in edges)
    shares = contacts.ages.within(bands)
    before = contacts.by_setting.sum(axis=2) @ contacts.ages.shares
    assert contacts.regrouped(bands, shares).sum(axis=2) @ shares == pytest.approx(before)


@given(st.lists(st.floats(0.01, 1), min_size=3, max_size=3))
def test_contacts_are_reciprocal_for_any_population(people):
    shares, bands = np.divide(people, sum(people)), bands_between([AgeBand(18, 82)])
    meetings = shares[:, None] * contacts_from("Italy").regrouped(bands, shares)
    assert meetings == pytest.approx(meetings.swapaxes(1, 2))


def test_rows_are_averaged_and_columns_summed():
    italy, bands = contacts_from("Italy"), [AgeBand(0, 10), AgeBand(10, np.inf)]
    children = np.average(italy.by_setting[1, :2, :2].sum(axis=1), weights=italy.ages.shares[:2])
    assert italy.regrouped(bands, italy.ages.within(bands))[1, 0, 0] == pytest.approx(children)


@pytest.mark.parametrize(
    "text",
    [
        SQUARE,
        LONG,
        SQUARE.replace("age", ""),
        "Contacts a day, from our survey\n\n" + SQUARE.replace(",", ";").replace(".", ","),
        '"","[0,18)","[18,65)","65+"\n"65+",0.25,1.5,2\n"[0,18)",8,4.5,0.25\n"[18,65)",1.5,7,0.5\n',
    ],
)
def test_a_matrix_is_read_in_any_layout(tmp_path, text):
    contacts = contacts_from(written(tmp_path, text))
    assert [band.name for band in contacts.bands] == ["0-17", "18-64", "65+"]
    assert contacts.by_setting.tolist() == [MATRIX]


def test_a_reciprocal_matrix_of_the_files_own_groups_stays_as_it_is():
    names = ["0-17", "18-64", "65+"]
    contacts = contacts_from(pd.DataFrame(MATRIX, names, names))
    assert contacts.regrouped(contacts.bands, np.array([0.2, 0.6, 0.2]))[0] == pytest.approx(
        np.array(MATRIX)
    )


def test_a_matrix_may_be_by_setting(tmp_path):
    text = "setting,age,<20,20+\nSchool,<20,9,1\nSchool,20+,0.3,0\nhome,<20,1,2\nhome,20+,0.6,1\n"
    contacts = contacts_from(written(tmp_path, text))
    assert contacts.settings == ("school", "home")
    assert contacts.by_setting.tolist() == [[[9, 1], [0.3, 0]], [[1, 2], [0.6, 1]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SQUARE.replace("4.5", "-1"), "ages 0-17 with 18-64 need a number of at least 0"),
        (SQUARE.replace("4.5", ""), "ages 0-17 with 18-64 need a number"),
        (SQUARE.replace("4.5", "many"), "many"),
        (SQUARE.replace("18-64", "15-64"), "0-17 and 15-64 overlap"),
        (SQUARE.replace("18-64", "20-64"), "between 0-17 and 20-64"),
        (SQUARE + "65+,1,1,1\n", "given twice"),
        (SQUARE.rsplit("65+", 1)[0], "ages 65\\+ with 0-17 need"),
        ("a,b\n1,2\n3,4\n", "square table"),
        ("<18,18 and over\n1.5,2.5\n3.5,-4\n", "first column"),
        ("1.5,2\n3,4\n", "header"),
        ("setting,age,<20,20+\npub,<20,9,1\npub,20+,1,0\n", "home, school, work or other"),
    ],
)
def test_a_faulty_matrix_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        contacts_from(written(tmp_path, text))
