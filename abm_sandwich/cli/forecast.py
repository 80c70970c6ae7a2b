"""`abm-sandwich forecast`."""

import re
from pathlib import Path
from typing import Any

import click

import abm_sandwich as sw
from abm_sandwich.cli import outputs, replaying
from abm_sandwich.cli.calibrating import calibration_options, tell_warnings, usable_curves
from abm_sandwich.cli.reading import MOST_LINES, CaseReader, reading_options
from abm_sandwich.errors import InputError
from abm_sandwich.model.intervention import Intervention


def parse_intervention(text: str) -> Intervention:
    *days, scale = re.split(r"[,:]", text)
    try:
        contact_scale = float(scale)
        start, end = days if len(days) != 1 else (*days, "")
    except ValueError:
        raise InputError(
            f"--intervention takes START,SCALE or START,END,SCALE, as 2026-02-01,0.3; got {text!r}."
        ) from None
    return Intervention(start=start, end=end.strip() or None, contact_scale=contact_scale)


@click.command()
@click.argument("cases", type=click.Path(path_type=Path))
@outputs.horizon_option
@outputs.out_option
@click.option(
    "--intervention",
    "interventions",
    metavar="START[,END],SCALE",
    multiple=True,
    help="Multiply contacts by SCALE over these days. Repeatable.",
)
@replaying.history_option
@replaying.history_column_option
@replaying.corrector_option
@replaying.adapt_option
@replaying.snapshots_option
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["csv", "hubverse"]),
    default="csv",
    help="hubverse also writes the sandwich's forecast as a hub's file.",
)
@click.option("--target", default="wk inc flu hosp", show_default=True, help="The hub's target.")
@click.option(
    "--model-id", default="abm-sandwich", show_default=True, help="TEAM-MODEL at the hub."
)
@calibration_options
@reading_options
def command(
    cases: Path,
    horizon: int | None,
    out: Path,
    interventions: tuple[str, ...],
    history: Path | None,
    history_column: str | None,
    corrector: Path | None,
    adapt: bool,
    snapshots: Path | None,
    file_format: str,
    target: str,
    model_id: str,
    settings: dict[str, Any],
    reader: CaseReader,
) -> None:
    """Take the counts in CASES to parameters, forecasts, scenarios and a report."""
    from abm_sandwich.data.readers.targets import names_counts

    planned = [parse_intervention(text) for text in interventions]
    with outputs.staging(out, outputs.SANDWICH_FILES) as folder:
        curves, _, earlier = replaying.read_vintages(cases, snapshots, reader)
        curves = usable_curves(curves, reader, settings)
        if file_format == "hubverse" and names_counts(target) != (curves[0].measure == "count"):
            raise InputError(
                f"The series is a {curves[0].measure}, and {target!r} is not. Give its --target."
            )
        result = sw.run_sandwich(
            curves,
            outputs.horizon_for(curves[0], horizon),
            interventions=planned,
            corrector=corrector,
            adapt=adapt,
            history=replaying.read_history(history, history_column, reader),
            earlier=earlier,
            progress=True,
            **settings,
        )
        if file_format == "hubverse":
            table = result.to_table().query("model == 'sandwich'").assign(model=model_id)
            sw.write_hubverse(table, folder, target=target)
        outputs.write_sandwich_tables(result, folder)
        sw.write_report(result, folder / "report.html", command=outputs.command_line())
        tell_warnings(result.posteriors)
        for line in (*result.notes, *map(_summary, result.forecasts[:MOST_LINES])):
            click.echo(line)
        if len(result.forecasts) > MOST_LINES:
            click.echo(
                f"{len(result.forecasts) - MOST_LINES:,} more locations are in forecast.csv."
            )


def _summary(forecast: "sw.Forecast") -> str:
    if forecast.scale is not None:
        from abm_sandwich.report.shares_page import last_step

        ahead = f"{forecast.curve.measure} in {forecast.horizon} {forecast.curve.unit}(s)"
        line = "{location}, {ahead}, with its 90% interval: {median} ({lower} to {upper})"
        return line.format(ahead=ahead, **last_step(forecast))
    parts = [
        f"{total} {median:,.0f} ({lower:,.0f} to {upper:,.0f})"
        for total, (median, lower, upper) in forecast.view("sandwich").totals.items()
    ]
    return (
        f"{forecast.curve.location}, cases in the next {forecast.horizon} "
        f"{forecast.curve.unit}(s), with 90% intervals: {'; '.join(parts)}"
    )
