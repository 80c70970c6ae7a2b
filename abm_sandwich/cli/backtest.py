"""The command `abm-sandwich backtest`."""

from pathlib import Path
from typing import Any

import click

import abm_sandwich as sw
from abm_sandwich.cli import forecasting, outputs
from abm_sandwich.cli.calibrating import calibration_options, usable_curves
from abm_sandwich.cli.reading import CaseReader, reading_options
from abm_sandwich.files import write_csv
from abm_sandwich.model.age_groups import ALL_AGES

SCORES = {
    "scores.csv": (),
    "scores_by_horizon.csv": "horizon",
    "scores_by_location.csv": "location",
    "scores_by_age_group.csv": "age_group",
}


@click.command()
@click.argument("cases", type=click.Path(path_type=Path))
@outputs.horizon_option
@outputs.out_option
@click.option(
    "--from", "start", metavar="DATE", help="The first forecast date.  [default: twelve dates back]"
)
@click.option("--to", "end", metavar="DATE", help="The last forecast date.")
@click.option("--every", type=int, help="Days or weeks between the dates.  [default: a week]")
@forecasting.history_option
@forecasting.history_column_option
@forecasting.corrector_option
@forecasting.adapt_option
@forecasting.snapshots_option
@calibration_options
@reading_options
def command(
    cases: Path,
    horizon: int | None,
    out: Path,
    history: Path | None,
    history_column: str | None,
    corrector: Path | None,
    adapt: bool | None,
    snapshots: Path | None,
    settings: dict[str, Any],
    reader: CaseReader,
    **dates: Any,
) -> None:
    """Forecast from past dates with the counts up to each, and score against CASES.

    If it is cut off, the same command goes on where it stopped.
    """
    with outputs.staging(out, ("forecasts.csv", "report.html", *SCORES)) as folder:
        curves, vintages, _ = forecasting.read_vintages(cases, snapshots, reader)
        curves = usable_curves(curves, reader, settings)
        result = sw.backtest(
            curves,
            outputs.horizon_for(curves[0], horizon),
            snapshots=vintages,
            corrector=corrector,
            adapt=adapt,
            history=forecasting.read_history(history, history_column, reader),
            resume_in=out / "dates",
            progress=True,
            **dates,
            **settings,
        )

        def write_scores() -> Any:
            for name, by in SCORES.items():
                if not by or by in result.forecasts:
                    write_csv(result.scores(by), folder / name)
            sw.write_report(result, folder / "report.html", command=outputs.command_line())
            # As the page does, since the groups beside their total would count each case twice.
            totals = result.scores("age_group").query(f"age_group == {ALL_AGES!r}")
            return totals if len(totals) else result.scores()

        scores, _ = outputs.write_side_by_side(
            [write_scores, lambda: write_csv(result.to_frame(), folder / "forecasts.csv")],
            len(curves) * result.forecasts["origin"].nunique(),
        )
        outputs.show_scores(scores)
        for note in result.notes:
            click.echo(f"Note: {note}")
