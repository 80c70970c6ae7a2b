"""The command `abm-sandwich nowcast`."""

from pathlib import Path

import click

import abm_sandwich as sw
from abm_sandwich.cli import outputs
from abm_sandwich.cli.calibrating import seed_option
from abm_sandwich.cli.reading import MOST_LINES, CaseReader, reading_options, tell
from abm_sandwich.files import write_csv


@click.command()
@click.argument("cases", type=click.Path(path_type=Path))
@outputs.out_option
@seed_option
@reading_options
def command(cases: Path, out: Path, seed: int, reader: CaseReader) -> None:
    """Estimate what the recent counts in CASES will become once late reports are in.

    CASES is a table with an as_of or report-date column, a line list with onset and report dates,
    or a folder of snapshots.
    """
    import numpy as np

    from abm_sandwich.data.keys import key_columns, series_name
    from abm_sandwich.report.nowcast_figure import save_nowcast

    with outputs.staging(out, ["nowcast.csv", "nowcast.png"]) as folder:
        result = sw.nowcast(reader.cases(cases).snapshots(), seed=seed)
        tell("Warning", result.notes)
        write_csv(result.to_frame(), folder / "nowcast.csv")
        save_nowcast(result, folder / "nowcast.png")
        keys = key_columns(result.curves)
        for row, curve in enumerate(result.curves[:MOST_LINES]):
            known = np.flatnonzero(~np.isnan(result.reported[row]))
            if not known.size:
                continue
            is_count, last = curve.measure == "count", known[-1]
            steps = slice(max(last + 1 - (7 // curve.step_days if is_count else 1), 0), last + 1)
            number = "{:,.0f}".format if is_count else "{:.4g}".format
            sums = np.nansum(result.draws[:, row, steps], axis=1)
            low, median, high = map(number, np.quantile(sums, [0.05, 0.5, 0.95]))
            click.echo(
                f"{series_name(curve, keys)}, "
                f"{'the week to ' * is_count}{str(result.dates[last]).removesuffix(' 00:00:00')}: "
                f"{number(np.nansum(result.reported[row, steps]))} reported so far, "
                f"{median} expected (90% interval {low} to {high})"
            )
        if len(result.curves) > MOST_LINES:
            click.echo(f"{len(result.curves) - MOST_LINES:,} more series are in nowcast.csv.")
