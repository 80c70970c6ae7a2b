import click
import pytest
from click.testing import CliRunner

from abm_sandwich.cli.main import main
from abm_sandwich.cli.reading import MOST_LINES, reading_options


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cases.csv"


@pytest.fixture
def inspect(path):
    def run(text, *options):
        path.write_text(text, encoding="utf-8")
        return CliRunner().invoke(main, ["inspect", str(path), *options], catch_exceptions=False)

    return run


@click.command()
@click.argument("cases")
@reading_options
def populations(cases, reader):
    click.echo([curve.population for curve in reader.read(cases)])


def test_counts_go_to_stdout_and_notes_to_stderr(inspect):
    result = inspect("date,location,cases\n2026-01-05,=Süd,4\n2026-01-07,=Süd,0\n")
    assert result.exit_code == 0
    assert result.stdout.splitlines() == [
        "location,date,count",
        "'=Süd,2026-01-05,4",
        "'=Süd,2026-01-06,",
        "'=Süd,2026-01-07,0",
    ]
    assert result.stderr == "Note: 1 day (2026-01-06) had no row, read as missing.\n"
    assert inspect(result.stdout).stdout == result.stdout


def test_an_unreadable_series_gives_status_1_after_the_others(inspect):
    result = inspect("location,day,cases\nA,1,ten\nB,1,4\n")
    assert (result.exit_code, result.stdout) == (1, "location,date,count\nB,1,4\n")
    assert "Not read: 'A'" in result.stderr


def test_bad_input_gives_status_2_and_one_message(inspect):
    result = inspect("day,cases\n1,ten\n")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.count("\n") == 1
    assert "line 2: 'ten'" in result.stderr


def test_options_reach_the_reader(inspect):
    result = inspect(
        "when;where;ill;well;rain;open\n"
        "01/02/2026;A;1,000;1;5;1\n02/02/2026;A;2,500;3;6;1\n03/02/2026;A;x;3;6;1\n"
        "01/02/2026;B;1,000;1;5;1\n",
        *("--date-column", "when", "--location-column", "where", "--count-column", "ill"),
        *("--recoveries-column", "well", "--covariate", "rain", "--reported-column", "open"),
        *("--date-order", "day-first", "--decimal-mark", "comma", "--cumulative"),
        *("--until", "2026-02-02", "--location", "A"),
    )
    assert result.stdout.splitlines() == [
        "location,date,count,recoveries,rain",
        "A,2026-02-01,,,5",
        "A,2026-02-02,1.5,2,6",
    ]


@pytest.mark.parametrize("text", ["102225", "102,225", "102.225", "102 225", "1.02225e5"])
def test_population_as_people_type_it(path, text):
    path.write_text("day,cases\n1,4\n")
    assert CliRunner().invoke(populations, [str(path), "--population", text]).stdout == "[102225]\n"


def test_population_from_a_file(path):
    path.write_text("day,location,cases\n1,A,4\n")
    table = path.with_name("sizes.csv")
    table.write_text("location;population\nA;60.000\n")
    result = CliRunner().invoke(populations, [str(path), "--population", str(table)])
    assert result.stdout == "[60000]\n"


@pytest.mark.parametrize("text", ["many", "1.5", "0", "-3", "", "nan"])
def test_impossible_populations(inspect, text):
    result = inspect("day,cases\n1,4\n", "--population", text)
    assert result.exit_code == 2
    assert "population" in result.stderr


def test_inspect_lists_every_note_and_other_commands_are_brief(inspect, path):
    rows = "".join(f"{place},{day},4\n" for place in range(250) for day in (1, 3))
    result = inspect(f"location,day,cases\nclean,1,4\n{rows}")
    assert len(result.stderr.splitlines()) == 250
    assert len(result.stdout.splitlines()) == 1 + 1 + 3 * 250
    brief = CliRunner().invoke(populations, [str(path)]).stderr.splitlines()
    assert len(brief) == MOST_LINES + 1
    assert "230 more" in brief[-1]


def test_where_keeps_some_rows(inspect):
    text = "day,sex,cases\n1,f,4\n1,m,5\n"
    assert inspect(text, "--where", "sex=m").stdout == "location,date,count\nall,1,5\n"
    assert "COLUMN=VALUE" in inspect(text, "--where", "m").stderr


def test_new_cases_overrides_a_name(inspect):
    text = "day,total\n1,4\n"
    assert inspect(text).exit_code == 2
    assert inspect(text, "--new-cases").stdout == "location,date,count\nall,1,4\n"
