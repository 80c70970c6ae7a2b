"""The report's sentences agree with each other and with the forecast, on awkward series."""

import datetime as dt
from pathlib import Path

import pytest

import abm_sandwich as sw
from abm_sandwich.report.answer import Answer


def answer_for(curves, **options):
    result = sw.run_sandwich(curves, 14 if curves[0].step_days == 1 else 4, **options)
    return Answer(result.posteriors[0], result.forecasts[0])


def read(name, population):
    return sw.read_epicurves(
        Path(__file__).parent / "faults" / f"{name}.csv", population=population
    )


def test_a_second_wave_is_not_told_that_its_peak_has_passed():
    answer = answer_for(read("second_wave", 5_000_000))
    found = answer.findings["baseline"]
    assert answer.trend == "growing"
    assert "The peak has" not in dict(answer.replies())["When is the peak, and the end?"]
    assert found["final_size"].median is None
    # The first wave had over 50,000 cases, and the second has had about 800.
    assert found["size_at_horizon"].median < 3_000


@pytest.mark.parametrize("count", [3, 100, 4_000])
@pytest.mark.parametrize(("step", "points"), [(7, 6), (7, 30), (1, 40)])
def test_steady_counts_are_steady(count, step, points):
    curve = sw.Epicurve([count] * points, "2025-01-04", step, population=1_000_000 + 5_000 * count)
    assert answer_for([curve]).verdict == "Steady"


def test_six_flat_weeks_are_steady():
    assert answer_for(read("flat6", 1_000_000)).verdict == "Steady"


def test_a_forecast_that_triples_has_a_trend():
    curve = sw.Epicurve([34, 62, 99, 167, 195], "2024-11-02", 7, population=5_000_000)
    assert answer_for([curve]).trend == "growing"


def test_a_backlog_is_not_the_peak():
    answer = answer_for(read("backlog_is_peak", 2_000_000), disease="flu")
    found = answer.findings["baseline"]
    peak = found["peak_date"].median
    assert (found["peak_size"].median, peak) == (381, dt.date(peak.year, 3, 3))


def test_nothing_slowing_it_never_gives_fewer_cases():
    answer = answer_for(read("season_start", 4_000_000))
    assert answer.trend == "growing"
    assert min(total.median for total in answer.totals.values()) == answer.expected.median
    is_told = "What if nothing slows it?" in dict(answer.replies())
    assert is_told == ("unchanged_contacts" in answer.totals)
