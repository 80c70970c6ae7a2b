import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import abm_sandwich as sw
from abm_sandwich.forecasting.table import quantile_table
from abm_sandwich.report import forecast_page
from abm_sandwich.report.outlook import Outlook
from abm_sandwich.report.wording import roughly

pytestmark = pytest.mark.filterwarnings("error")

HOSTILE = '"><script>alert(1)</script>{{ 7 * 7 }} $x^$ 東京'


class Page(HTMLParser):
    def __init__(self, result, folder, **options):
        super().__init__()
        self.elements, self.text = [], ""
        sw.write_report(result, folder / "report.html", **options)
        self.source = (folder / "report.html").read_text(encoding="utf-8")
        self.feed(self.source[self.source.index("<body") :])
        self.text = " ".join(self.text.split())
        self.headline = " ".join(re.search("<h1.*?>(.*)</h1>", self.source, re.S)[1].split())

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, **dict(attributes)})

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [element[attribute] for element in self.elements if attribute in element]

    def stands_alone(self):
        targets = {f"#{name}" for name in self.values("id")}
        return (
            "script" not in self.values("tag")
            and set(self.values("href")) <= targets
            and all(source.startswith("data:") for source in self.values("src"))
            and not re.search(r"\b(nan|inf|None)\b", self.text)
        )


def result_of(posteriors, forecasts):
    return sw.SandwichResult(tuple(posteriors), tuple(forecasts), {"abm": 1}, pd.DataFrame(), (), 7)


def renamed(part, location):
    return replace(part, curve=replace(part.curve, location=location, notes=(HOSTILE,)))


def past_forecasts(curve, model, error):
    """Three days ahead from each day, off by `error` and without spread."""
    tables = [
        quantile_table(
            model,
            curve.until(curve.day_at(end - 1)),
            np.tile(curve.counts[end : end + 3, None] + error, 23),
        )
        for end in range(10, 30)
    ]
    return pd.concat(tables, ignore_index=True)


def test_one_location_gets_every_part_in_one_file(posterior, forecast, rising, tmp_path):
    result = result_of([renamed(posterior, HOSTILE)], [renamed(forecast, HOSTILE)])
    later = replace(rising, location=HOSTILE, counts=np.r_[rising.counts, np.full(14, 150)])
    scores = sw.score(result.to_table(), [later])
    page = Page(result, tmp_path, command=f"run {HOSTILE}", held_out=[later], scores=scores)

    assert page.stands_alone()
    assert page.headline == "Very likely growing"
    assert {"scenario", "growth", "fit", "scores", "warnings"} <= set(page.values("id"))
    assert page.text.count(HOSTILE) == 3
    for words in ("would avert about", "Against the counts that followed", "Seed7", "torch 2."):
        assert words in page.text


def test_every_location_is_listed_and_the_largest_are_drawn(
    posterior, forecast, misfit, tmp_path, monkeypatch
):
    monkeypatch.setattr(forecast_page, "MAX_DRAWN", 2)
    empty = sw.calibrate(sw.Epicurve(np.zeros(35), "2026-01-05", location="Dale", population=900))
    others = [renamed(misfit, HOSTILE), *(renamed(posterior, name) for name in "ABC")]
    posteriors = [empty, *others]
    page = Page(result_of(posteriors, [sw.forecast(p, 14) for p in posteriors]), tmp_path)

    assert page.stands_alone()
    assert page.headline == "Probably growing in 3 of 5 locations"
    assert re.search(r"C Very likely growing.*Dale No recent cases", page.text)
    assert "the 2 of 5 locations with the most recent cases" in page.text
    assert re.search(r"The forecast is highest for [ABC]: about \d", page.text)
    assert page.values("tag").count("article") == 5
    assert not any("Dale" in text for text in page.values("alt"))
    assert "more cases (" in page.text


def test_a_country_is_not_added_to_its_regions(posterior, tmp_path):
    posteriors = [renamed(posterior, name) for name in ("Country", "Its only region")]
    forecasts = [sw.forecast(p, 14) for p in posteriors]
    page = Page(result_of(posteriors, forecasts), tmp_path)
    first_figure = re.search(r"about ([\d,]+) reported cases", page.text)[1].replace(",", "")
    assert int(first_figure) == pytest.approx(forecasts[0].totals()["median"][0], rel=0.1)


def test_the_opening_names_where_cases_are_averted(posterior, tmp_path):
    cut = sw.Intervention(start=posterior.curve.day_at(len(posterior.curve)), contact_scale=0.5)
    posteriors = [renamed(posterior, HOSTILE + name) for name in "AB"]
    forecasts = [sw.forecast(p, 14, interventions=[cut]) for p in posteriors]
    page = Page(result_of(posteriors, forecasts), tmp_path)
    assert page.stands_alone()
    assert re.search(
        rf"would avert about [\d,]+ reported cases in {re.escape(HOSTILE)}[AB]", page.text
    )


def test_a_share_that_the_model_cannot_follow_gets_no_number(tmp_path):
    shares = {"Steady": np.full(20, 0.02), "Leap": np.r_[np.full(19, 0.0002), 0.02]}
    curves = [sw.Epicurve(s, step_days=7, location=n, measure="share") for n, s in shares.items()]
    result = sw.run_sandwich(curves, 2, adapt=False, draws=50)
    sw.write_report(result, tmp_path / "report.html", threshold=0.03)
    page = (tmp_path / "report.html").read_text()
    leap, steady = re.findall(r"<article.*?</article>", page, re.S)
    assert "No reliable answer" in leap
    assert "Expect about" not in leap
    assert re.search(r"Expect about 0\.0\d+ on day 148, against 0\.02 at", steady)
    assert "Will we pass 0.03?" in steady


def test_a_whole_curve_model_needs_no_rt(whole_curve, tmp_path):
    calibrator, bank = whole_curve
    curve = sw.Epicurve(bank.read(0, 1).curves[0, 0])
    page = Page(sw.run_sandwich(curve, 5, calibrator=calibrator), tmp_path)
    assert page.stands_alone()
    assert "Rt" not in page.text
    assert "infectious at the start" in page.text


@pytest.mark.parametrize(("error", "headline"), [(5, "Better than"), (20, "Worse than")])
def test_a_backtest_opens_with_its_verdict(rising, tmp_path, error, headline):
    errors = {"baseline": 10, "abm": 8, "sandwich": error}
    table = pd.concat([past_forecasts(rising, *pair) for pair in errors.items()])
    page = Page(sw.Backtest(table, [rising]), tmp_path)
    assert page.stands_alone()
    assert page.headline.startswith(headline)
    assert f"error was {error / 10:.2f} times" in page.text
    assert "held 0% of 60 counts, so they were too narrow" in page.text


def test_a_correction_of_point_forecasts_shows_past_and_latest(rising, tmp_path):
    pair = [past_forecasts(rising, HOSTILE, 10), past_forecasts(rising, f"{HOSTILE}-corrected", 4)]
    both = pd.concat(pair, ignore_index=True).query("quantile == 0.5").assign(quantile=np.nan)
    latest = both.tail(3).assign(model=HOSTILE)
    scores = sw.score(both, [rising], baseline=HOSTILE)
    page = Page(sw.Correction(latest, both, scores, True, "It helped.", [rising]), tmp_path)
    assert page.stands_alone()
    assert page.headline == "The forecasts are corrected"
    assert f"{HOSTILE}, corrected 0.40" in page.text
    assert {"Past forecasts for Hill", "The latest forecast for Hill"} <= set(page.values("alt"))


def test_a_correction_without_outcomes_says_so(rising, tmp_path):
    latest = past_forecasts(rising, "mine", 10).query("origin == origin.max()")
    page = Page(sw.correct(latest, [rising.until(latest["origin"].iloc[0])]), tmp_path)
    assert page.stands_alone()
    assert page.headline == "The forecasts are corrected"
    assert "No outcome is known yet, so nothing is scored" in page.text


def test_a_refused_report_leaves_the_old_one(posterior, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(sw.InputError, match="got a Posterior"):
        sw.write_report(posterior, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def streams_and_ages(location):
    """Cases, and deaths a week later, in two age groups of which the old die far more often."""
    wave = np.random.default_rng(0).poisson(200 * np.exp(0.15 * np.arange(13)))
    shares = {
        ("cases", "0-64"): 4,
        ("cases", "65+"): 1,
        ("deaths", "0-64"): 0.01,
        ("deaths", "65+"): 0.1,
    }
    tables = [
        pd.DataFrame(
            {
                "location": location,
                "date": pd.date_range("2025-09-06", periods=12, freq="7D"),
                "stream": stream,
                "age": ages,
                "count": (share * (wave[1:] if stream == "cases" else wave[:-1])).round(),
                "population": 4_000_000 if ages == "0-64" else 1_000_000,
            }
        )
        for (stream, ages), share in shares.items()
    ]
    return pd.concat(tables)


@pytest.mark.parametrize("locations", [["Hill"], ["Hill", HOSTILE]])
def test_streams_ages_and_plans_are_shown_side_by_side(locations, tmp_path):
    curves = sw.read_epicurves(pd.concat(map(streams_and_ages, locations)))
    plans = {"Old": [sw.Vaccination(start="2025-11-24", doses=10_000, ages="65+")]}
    result = sw.run_sandwich(curves, 8, scenarios=plans, adapt=False, draws=100)
    signals = {"signal": ["deaths"], "lead_days": -7.2, "relative_wis": 0.88, "used": True}
    page = Page(replace(result, signals=pd.DataFrame(signals)), tmp_path)

    assert page.stands_alone()
    assert "Forecast of cases for" in page.text
    assert "it has followed cases by about 7 days" in page.text
    assert "erred 12% less with it" in page.text
    assert all(sentence in page.text for sentence in result.assumptions)
    for figure in ("The streams together", "Rates by age", "What each plan averts by age"):
        assert f"{figure} for Hill" in page.values("alt")

    totals = result.totals().query("model == 'sandwich' and total == 'averted by Old'")
    averted = totals.query("location == 'Hill' and stream == 'deaths'")
    averted = averted.set_index("age_group")["median"]
    deaths = "model == 'sandwich' and stream == 'deaths' and age_group == 'all'"
    per_1000 = result.totals().query(deaths + " and total.str.contains('doses')")["median"].iloc[0]
    assert per_1000 == pytest.approx(1000 * averted["all"] / (10_000 * 55), rel=0.05)
    old = roughly(averted["65+"])
    rows = rf"Deaths, all ages.*?65\+{old} .*?Per 1,000 doses, all ages{per_1000:.3g} "
    assert averted["65+"] > averted["0-64"]
    assert re.search(rows, page.text)


def test_a_backtest_leads_with_the_first_stream_and_lists_the_others(rising, tmp_path):
    curves = [replace(rising, stream=name) for name in ("deaths", "cases")]
    errors = {"deaths": 5, "cases": 20}
    tables = [
        past_forecasts(rising, model, error).assign(stream=stream)
        for stream in sorted(errors)
        for model, error in {"baseline": 10, "abm": 8, "sandwich": errors[stream]}.items()
    ]
    page = Page(sw.Backtest(pd.concat(tables, ignore_index=True), curves), tmp_path)
    assert page.stands_alone()
    assert page.headline.startswith("Better than")
    assert re.search(r"Backtest of deaths .* Deaths0.50 .* Cases2.00", page.text)


def test_a_forecasts_report_does_not_import_matplotlib(tmp_path):
    code = (
        "import sys, abm_sandwich as sw\n"
        "result = sw.run_sandwich(sw.Epicurve([5, 9, 14], population=9000), 2, draws=50)\n"
        f"sw.write_report(result, {str(tmp_path / 'report.html')!r})\n"
        "sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_plan_is_told_of_a_location_that_it_reaches(posterior, tmp_path):
    start = posterior.curve.day_at(len(posterior.curve))
    cut = sw.Intervention(start=start, contact_scale=0.5, locations="Small")
    large = replace(posterior.curve, location="Large", counts=10 * posterior.curve.counts)
    curves = [large, replace(posterior.curve, location="Small")]
    page = Page(sw.run_sandwich(curves, 14, interventions=[cut], draws=100), tmp_path)
    assert "The forecast is highest for Large" in page.text
    assert re.search(r"would avert about [\d,]+ reported cases in Small", page.text)


@pytest.mark.parametrize(
    ("chances", "headline", "tally"),
    [
        ([0.95, 0.65], "Probably growing in 1 of 2 locations", "1 growing 1 possibly growing"),
        ([0.65, 0.65], "Possibly growing in 2 of 2 locations", "2 possibly growing"),
    ],
)
def test_the_headline_calls_probable_only_what_is(
    posterior, tmp_path, monkeypatch, chances, headline, tally
):
    def heading(outlook):
        chance = chances["AB".index(outlook.location)]
        return outlook.findings.heading._replace(trend="growing", chance_of_rise=chance)

    monkeypatch.setattr(Outlook, "heading", property(heading))
    posteriors = [renamed(posterior, name) for name in "AB"]
    page = Page(result_of(posteriors, [sw.forecast(p, 14) for p in posteriors]), tmp_path)
    assert page.headline == headline
    assert tally in page.text


def test_only_what_the_user_gave_is_called_given(rising, tmp_path):
    widespread = replace(rising, counts=50 * rising.counts, population=200_000)
    result = sw.run_sandwich(widespread, 7, latent_days=2, draws=200)
    page = Page(result, tmp_path)
    assert np.quantile(result.posteriors[0].draws["community"], 0.05) == 1
    assert re.findall(r"<bdi>(\w+)</bdi> <small>.*\n.*\n.*\n.*Given", page.source) == [
        "latent_days"
    ]


def test_the_page_names_each_stream_that_was_calibrated(rising, tmp_path):
    streams = [replace(rising, stream=name) for name in ("rsv_cases", "flu_cases")]
    page = Page(sw.run_sandwich(streams, 7, draws=100), tmp_path)
    assert "The model is calibrated on RSV cases and flu cases separately." in page.text


def test_a_backtest_calls_a_location_by_its_name(rising, tmp_path):
    curves = [replace(rising, location="49", label="Utah"), replace(rising, location="56")]
    tables = [past_forecasts(c, model, 1) for c in curves for model in ("sandwich", "abm")]
    page = Page(sw.Backtest(pd.concat(tables, ignore_index=True), curves), tmp_path)
    assert re.findall("<h3><bdi>(.*)</bdi>", page.source) == ["Utah", "56"]
