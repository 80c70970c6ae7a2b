"""The next 13 weeks' total of new outbreaks, and of daily counts beside their weekly sums.

Each outbreak is forecast by itself, 4 and 8 weeks after its tenth case. Its rival is the last
fortnight's rate, with the errors that this rule makes on outbreaks of other diseases.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from real_rounds import SETS, data_folder

import abm_sandwich as sw

WEEKS = 13
# Roughly the people in a district, where a file does not say.
PEOPLE = 300_000
SCORED = "scoring-only/ebola_guinea_liberia"
OTHER_DISEASES = ("more/colombia_zika_chik", "more/copenhagen_cholera_1853")


def outbreaks(file: str) -> Iterator[tuple[sw.Epicurve, float]]:
    """Each outbreak from its first case to a forecast date, and the total that followed."""
    rows = pd.read_parquet(data_folder() / f"{file}.parquet")
    for _, own in rows.groupby(["disease", "location"], observed=True):
        counts, people = own["count"].fillna(0).to_numpy(), own["population"].fillna(PEOPLE).max()
        curve = sw.Epicurve(counts, pd.Timestamp(own["date"].min()), 7, population=int(people))
        first, tenth = np.searchsorted(counts.cumsum(), (1, 10))
        for stop in (tenth + 5, tenth + 9):
            if stop + WEEKS <= len(counts):
                yield curve.between(first, stop), counts[stop : stop + WEEKS].sum()


def totals(curve: sw.Epicurve) -> np.ndarray:
    return sw.run_sandwich(curve, 7 * WEEKS // curve.step_days).forecasts[0].samples.sum(axis=1)


def at_last_rate(curve: sw.Epicurve) -> float:
    return float(np.log1p(WEEKS * curve.counts[-2:].mean()))


def main() -> None:
    errors = [np.log1p(y) - at_last_rate(c) for f in OTHER_DISEASES for c, y in outbreaks(f)]
    curves, totals_then = zip(*outbreaks(SCORED), strict=True)
    truth, spread = np.log1p(totals_then), np.quantile(errors, sw.LEVELS) - np.median(errors)
    ours = np.log1p([np.quantile(totals(curve), sw.LEVELS) for curve in curves])
    rival = np.array([at_last_rate(curve) + spread for curve in curves]).clip(min=0)
    lower, median, upper = (ours[:, list(sw.LEVELS).index(level)] for level in (0.05, 0.5, 0.95))
    scores = [sw.weighted_interval_score(truth, quantiles).mean() for quantiles in (ours, rival)]
    print(
        f"{len(truth)} forecasts of Ebola: median ÷ truth {np.exp(np.median(median - truth)):.2f}, "
        f"upper bound ÷ truth {np.exp(np.median(upper - truth)):.1f}, 90% coverage "
        f"{np.mean((lower <= truth) & (truth <= upper)):.0%}, log WIS {scores[0]:.2f}, which is "
        f"{scores[0] / scores[1]:.2f} of the last fortnight's rate's"
    )

    days = [done.curves[number % 21] for number, done in enumerate(SETS["italy"]())][:36]
    medians = [[np.median(totals(c)) for c in (day, day.by_week(day.end))] for day in days]
    apart = np.expm1(np.median(np.abs(np.diff(np.log1p(medians)))))
    print(f"Italy's daily counts and their weekly sums give totals typically {apart:.0%} apart")


if __name__ == "__main__":
    main()
