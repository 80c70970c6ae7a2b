"""Reading a panel at any origins: by the trunk, or by the features of a stored format."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from abm_sandwich.arrays import NUMPY, Weights
from abm_sandwich.calibration.windows import forward_filled, latest_reports
from abm_sandwich.data.keys import rows_by
from abm_sandwich.data.panel import Array, Panel, Positions
from abm_sandwich.heads.inputs import HISTORY_WEEKS, Inputs
from abm_sandwich.heads.tasks import Mechanistic, Reading
from abm_sandwich.heads.trunk import WARM_UP_WEEKS, summaries
from abm_sandwich.heads.weeks import Weeks
from abm_sandwich.stored import corrector_counts, corrector_features
from abm_sandwich.workers import in_parallel

# Each covariate's mean and spread.
Scales = Mapping[str, tuple[float, float]]

# Where the last points of all series are of no use, reading ends up to so many points early.
MOST_POINTS_EARLY = 7
# One pass reads about so many series, and dates so many weeks apart, which bounds its memory. To a
# series, some hundreds of other places tell as much as thousands.
_SERIES_AT_ONCE = 400
_WEEKS_AT_ONCE = 52


def read_by_trunk(
    trunk: Weights, panel: Panel, mechanistic: Mechanistic, by_week: bool = False
) -> Reading:
    """Sum up the panel at the origins of a mechanistic model's forecasts.

    One causal pass serves many dates. No series is read past its last usable report. `by_week`
    reads daily counts as their weekly sums, and takes the steps for weeks.
    """
    rows, origins = mechanistic.origins.rows, mechanistic.origins.positions
    dates, date = np.unique(origins, return_inverse=True)
    early = np.full(len(dates), 0 if by_week else MOST_POINTS_EARLY)
    np.minimum.at(early, date, mechanistic.lags)
    positions, steps = np.maximum(origins - early[date], 0), mechanistic.steps + early[date, None]

    # A date at which some counts are to be ignored needs a pass of its own.
    usable = origins - mechanistic.lags
    has_unusable = latest_reports(panel.counts)[rows, positions] > usable
    is_apart = np.isin(origins, origins[has_unusable])
    stretch = (positions.max() - positions) // (_WEEKS_AT_ONCE * panel.week)
    times = np.where(is_apart, -1 - origins, stretch * panel.week + positions % panel.week)
    blocks = _blocks(panel)
    passes = times * (blocks.max() + 1) + blocks[rows]

    def read(own: Positions) -> Reading:
        shown, last = np.flatnonzero(blocks == blocks[rows[own[0]]]), positions[own].max()
        asked, ago = np.searchsorted(shown, rows[own]), (last - positions[own]) // panel.week
        length = min(ago.max() + WARM_UP_WEEKS, last // panel.week) + 1
        weeks = Weeks.of(panel, last, length + HISTORY_WEEKS, shown)
        for row, end in np.column_stack([asked, usable[own]])[has_unusable[own]]:
            weeks.counts[row].flat[end - last :] = np.nan
        inputs = Inputs(weeks.summed() if by_week else weeks, length)
        return reading_of(trunk, inputs, asked, length - 1 - ago, steps[own])

    numbers = [np.flatnonzero(passes == one) for one in np.unique(passes)]
    return Reading.in_order(list(in_parallel(read, numbers)), numbers)


def _blocks(panel: Panel) -> Positions:
    """Deal the locations out to blocks in the order of their names, so each is a fair sample."""
    locations = np.unique([curve.location for curve in panel], return_inverse=True)[1]
    return locations % -(-len(panel) // _SERIES_AT_ONCE)


def reading_of(
    trunk: Weights, inputs: Inputs, rows: Positions, weeks: Positions, steps: Positions
) -> Reading:
    """Run the trunk on `inputs`, and pick out the forecasts from some `rows` and `weeks`."""
    table, first, is_current = inputs.table(), weeks.min(), inputs.is_current[..., None]
    found = summaries(NUMPY, trunk, table, is_current, inputs.peers, inputs.length - first)
    level, highest = (np.nan_to_num(v[rows, weeks]) for v in (inputs.level, inputs.highest))
    return Reading(found[rows, weeks - first], inputs.of_steps(rows, weeks, steps), level, highest)


def covariate_features(panel: Panel, mechanistic: Mechanistic, scales: Scales) -> list[Array]:
    """Compute each covariate's last value and its change over a week, both standardised."""
    features = []
    for name, (mean, spread) in scales.items():
        # A series of the history may lack it.
        table = panel.covariates.get(name, panel.counts * np.nan)
        values = panel.before(mechanistic.origins, 8 * panel.week, table)
        last, before = forward_filled((values - mean) / spread)[:, [-1, -1 - panel.week]].T
        features += [np.nan_to_num(v).clip(-4, 4) for v in (last, last - before)]
    return features


def with_covariate_streams(panel: Panel, scales: Scales) -> Panel:
    """Append these covariates as streams, in units in which their highs are about a thousand."""
    added = {}
    for curve in panel:
        for name in scales.keys() & curve.covariates.keys():
            mean, spread = scales[name]
            counts = (curve.covariates[name] * 1_000 / (mean + 3 * spread)).clip(min=0)
            added[name, curve.location, curve.age_group] = replace(
                curve, counts=counts, stream=f"covariate {name}", covariates={}, companions={}
            )
    return Panel.of([*panel, *(added[key] for key in sorted(added))]) if added else panel


def read_as_format_1(
    panel: Panel,
    mechanistic: Mechanistic,
    names: Sequence[Sequence[str]],
    disease: str | None,
    scales: Scales,
) -> Reading:
    """Compute the features and the step features with these `names`, stream by stream."""
    origins, lags, parts, numbers = mechanistic.origins, mechanistic.lags, [], []
    for rows in rows_by(panel, "stream").values():
        if not len(own := np.flatnonzero(np.isin(origins.rows, rows))):
            continue
        covariates = {name: table[rows] for name, table in panel.covariates.items()}
        counts = corrector_counts.Counts(
            panel.counts[rows],
            covariates,
            panel.populations[rows],
            panel.days,
            panel.step_days,
            panel.is_dated,
        )
        builder = corrector_features.FeatureBuilder(
            counts, np.searchsorted(rows, origins.rows[own]), (origins.positions - lags)[own]
        )
        features = builder.at_origin(disease) | builder.covariates(scales)
        step_features = builder.at_steps(mechanistic.steps[own] + lags[own, None])
        tables = map(corrector_features.as_table, (features, step_features), names)
        parts.append(Reading(next(tables), next(tables), builder.level, builder.highest))
        numbers.append(own)
    return Reading.in_order(parts, numbers)
