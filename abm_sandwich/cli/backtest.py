"""`abm-sandwich backtest`."""

from pathlib import Path
from typing import Any

import click

import abm_sandwich as sw
from abm_sandwich.cli import outputs, replaying
from abm_sandwich.cli.calibrating import calibration_options, usable_curves
from abm_sandwich.cli.reading import CaseReader, reading_options
from abm_sandwich.files import write_csv

SCORES = {
    "scores.csv": (),
    "scores_by_horizon.csv": "horizon",
    "scores_by_location.csv": "location",
}


@click.command()
@click.argument("cases", type=click.Path(path_type=Path))
@outputs.horizon_option
@outputs.out_option
@click.option("--from", "start", metavar="DATE", help="The first date.  [default: the last twelve]")
@click.option("--to", "end", metavar="DATE", help="The last date.")
@click.option("--every", type=int, help="Steps between dates.  [default: a week]")
@replaying.history_option
@replaying.history_column_option
@replaying.corrector_option
@replaying.adapt_option
@replaying.snapshots_option
@calibration_options
@reading_options
def command(
    cases: Path,
    horizon: int | None,
    out: Path,
    history: Path | None,
    history_column: str | None,
    corrector: Path | None,
    adapt: bool,
    snapshots: Path | None,
    settings: dict[str, Any],
    reader: CaseReader,
    **dates: Any,
) -> None:
    """Forecast from past dates with the counts up to each, and score against CASES.

    If it is cut off, the same command goes on where it stopped.
    """
    with outputs.staging(out, ("forecasts.csv", "report.html", *SCORES)) as folder:
        curves, vintages, _ = replaying.read_vintages(cases, snapshots, reader)
        curves = usable_curves(curves, reader, settings)
        result = sw.backtest(
            curves,
            outputs.horizon_for(curves[0], horizon),
            snapshots=vintages,
            corrector=corrector,
            adapt=adapt,
            history=replaying.read_history(history, history_column, reader),
            resume_in=out / "dates",
            progress=True,
            **dates,
            **settings,
        )
        write_csv(result.to_frame(), folder / "forecasts.csv")
        for name, by in SCORES.items():
            write_csv(result.scores(by), folder / name)
        sw.write_report(result, folder / "report.html", command=outputs.command_line())
        outputs.show(result.scores())
        for note in result.notes:
            click.echo(note)
