import pytest

from abm_sandwich import InputError, read_epicurves


@pytest.mark.parametrize(
    ("name", "column", "value", "line_list", "counts"),
    [
        ("age_strata", "age_group", "all", True, [10, 18, 25]),
        ("measure_rows", "measure", "positive", False, [5, 12, 20]),
        ("measure_rows", "measure", "positive", True, [5, 12, 20]),
    ],
)
def test_strata_are_named_and_the_advice_works(files, name, column, value, line_list, counts):
    path = files / f"{name}.csv"
    with pytest.raises(InputError, match=f"'{column}': '{value}'.*--where {column}={value}") as e:
        read_epicurves(path, line_list=line_list)
    assert "--line-list" not in str(e.value)
    assert list(read_epicurves(path, where={column: value.upper()})[0].counts) == counts


def test_chosen_strata_can_be_added_up(files):
    where = {"age_group": ["under 18", "18 and over"], "region": "Hill"}
    path = files / "age_strata.csv"
    [curve] = read_epicurves(path, where=where, line_list=True, count_column="cases")
    assert list(curve.counts) == [10, 18, 25]


def test_a_chosen_measure_keeps_its_meaning(files):
    [curve] = read_epicurves(files / "measure_rows.csv", where={"measure": "percent positive"})
    assert curve.measure == "percentage"


def test_an_unknown_value_lists_the_known(files):
    with pytest.raises(InputError, match=r"'adults' in column 'age_group', only 'all', 'under 18'"):
        read_epicurves(files / "age_strata.csv", where={"age_group": "adults"})


@pytest.mark.parametrize("header", ["data,nuovi_casi,ricoveri", "data,zakazenia,zgony"])
def test_measures_in_another_language_are_not_locations(read, header):
    with pytest.raises(InputError, match=r"--count-column.*--wide"):
        read(f"{header} / 2026-01-05,30,4")


@pytest.mark.parametrize("name", ["Northmark", "91"])
def test_a_location_by_its_name_or_its_code(files, name):
    path = files / "name_beside_code.csv"
    [curve] = read_epicurves(path, locations=[name], population={"Northmark": 500})
    assert (list(curve.counts), curve.population) == ([6, 4, 5], 500)


def test_a_row_without_a_location_names_the_column(files):
    with pytest.raises(InputError, match="line 6: the empty cell in column 'country'"):
        read_epicurves(files / "region_and_blank.csv")


def test_numbered_strata(read):
    with pytest.raises(InputError, match="--where serotype=1"):
        read("day,serotype,cases / 1,1,4 / 1,2,5 / 2,1,6 / 2,2,7")
