"""The command `abm-sandwich forecast`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import abm_sandwich as sw
from abm_sandwich.cli import forecasting, outputs
from abm_sandwich.cli.calibrating import calibration_options, tell_warnings, usable_curves
from abm_sandwich.cli.reading import MOST_LINES, CaseReader, reading_options
from abm_sandwich.errors import InputError
from abm_sandwich.model.intervention import Action
from abm_sandwich.model.scenarios import KINDS


def parse_action(option: str, kind: str, text: str) -> Action:
    """Parse an intervention of one of the `KINDS` from START,SIZE or START,END,SIZE."""
    action, name, argument = KINDS[kind]
    *days, size = re.split(r"[,:]", text.strip())
    try:
        value = float(size.removesuffix("%")) / (100 if size.endswith("%") else 1)
        start, end = days if len(days) != 1 else (*days, "")
    except ValueError:
        raise InputError(
            f"{option} takes START,{name.upper()} or START,END,{name.upper()}, as 2026-02-01,0.3; "
            f"got {text!r}."
        ) from None
    try:
        return action(start=start, end=end.strip() or None, **{argument: value})
    except InputError as error:
        raise InputError(f"{option} {text}: {error}") from None


def parse_thresholds(texts: Sequence[str]) -> float | dict[str, float] | None:
    """Parse `--threshold` into one level for all places, or a level for each."""
    try:
        levels = {place: float(level) for place, _, level in (t.rpartition("=") for t in texts)}
    except ValueError:
        raise InputError(
            f"--threshold takes LEVEL or PLACE=LEVEL, as 1500; got {', '.join(texts)!r}."
        ) from None
    if len(levels) < len(texts) or ("" in levels and len(levels) > 1):
        raise InputError(
            "Give one --threshold LEVEL, or one --threshold PLACE=LEVEL for each place."
        )
    return levels.get("", levels or None)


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
@click.option(
    "--vaccinate",
    metavar="START[,END],SHARE",
    multiple=True,
    help="This share of the susceptible become immune. Repeatable.",
)
@click.option(
    "--isolate",
    metavar="START[,END],SHARE",
    multiple=True,
    help="This share of new cases stop transmitting. Repeatable.",
)
@click.option(
    "--scenarios",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A TOML file of named scenarios to compare.",
)
@click.option(
    "--threshold",
    metavar="[PLACE=]LEVEL",
    multiple=True,
    help="Give the chance of a count above this, or with --stay-days of more beds than this.",
)
@click.option(
    "--stay-days", type=float, help="The mean stay in hospital, to turn admissions into beds."
)
@click.option(
    "--since",
    metavar="DATE",
    help="The peak and the final size count from here.  [default: the latest season's start]",
)
@click.option(
    "--samples",
    type=click.IntRange(min=1),
    metavar="N",
    help="Write N trajectories to samples.csv.",
)
@click.option("--title", help="The report's heading.")
@click.option("--unit", help='What the report calls the counts, as "hospital admissions".')
@forecasting.history_option
@forecasting.history_column_option
@forecasting.corrector_option
@forecasting.adapt_option
@forecasting.snapshots_option
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["csv", "hubverse"]),
    default="csv",
    help="hubverse also writes the sandwich's forecast as a hub's file.",
)
@click.option(
    "--target",
    default="wk inc flu hosp",
    show_default=True,
    help="With --format hubverse, the hub's target.",
)
@click.option(
    "--model-id",
    default="abm-sandwich",
    show_default=True,
    help="With --format hubverse, your TEAM-MODEL at the hub.",
)
@calibration_options
@reading_options
def command(
    cases: Path,
    horizon: int | None,
    out: Path,
    interventions: tuple[str, ...],
    vaccinate: tuple[str, ...],
    isolate: tuple[str, ...],
    scenarios: Path | None,
    threshold: tuple[str, ...],
    stay_days: float | None,
    since: str | None,
    samples: int | None,
    title: str | None,
    unit: str | None,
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
    from abm_sandwich.data.readers.targets import is_count_target
    from abm_sandwich.forecasting.summary import Questions

    planned = [parse_action("--intervention", "contacts", text) for text in interventions]
    planned += [parse_action("--vaccinate", "vaccinate", text) for text in vaccinate]
    planned += [parse_action("--isolate", "isolate", text) for text in isolate]
    named = sw.read_scenarios(scenarios) if scenarios else None
    questions = Questions(threshold=parse_thresholds(threshold), stay_days=stay_days, since=since)
    with outputs.staging(out, outputs.SANDWICH_FILES) as folder:
        curves, _, earlier = forecasting.read_vintages(cases, snapshots, reader)
        curves = usable_curves(curves, reader, settings)
        if file_format == "hubverse" and is_count_target(target) != (curves[0].measure == "count"):
            raise InputError(
                f"The series is a {curves[0].measure}, and {target!r} is not. Give its --target."
            )
        questions.check(curves)
        result = sw.run_sandwich(
            curves,
            outputs.horizon_for(curves[0], horizon),
            interventions=planned,
            scenarios=named,
            corrector=corrector,
            adapt=adapt,
            history=forecasting.read_history(history, history_column, reader),
            earlier=earlier,
            progress=True,
            **settings,
        )
        if file_format == "hubverse":
            table = result.to_table().query("model == 'sandwich'").assign(model=model_id)
            sw.write_hubverse(table, folder, target=target)
        outputs.write_sandwich_tables(result, folder, samples, **vars(questions))
        sw.write_report(
            result,
            folder / "report.html",
            command=outputs.command_line(),
            title=title,
            unit=unit,
            **vars(questions),
        )
        tell_warnings(result.posteriors)
        for note in result.notes:
            click.echo(f"Note: {note}")
        for forecast in result.forecasts[:MOST_LINES]:
            click.echo(_summary(forecast, unit, is_alone=len(result.forecasts) == 1))
        if len(result.forecasts) > MOST_LINES:
            click.echo(
                f"{len(result.forecasts) - MOST_LINES:,} more locations are in forecast.csv."
            )


def _summary(forecast: "sw.Forecast", unit: str | None, is_alone: bool) -> str:
    from abm_sandwich.data.readers.messages import counted
    from abm_sandwich.report.shares_page import last_step

    curve = forecast.curve
    ahead = counted(forecast.horizon, curve.unit)
    if forecast.scale is not None:
        heading = f"{curve.measure} in {ahead}, with its 90% interval:"
        parts = ["{median} ({lower} to {upper})".format(**last_step(forecast))]
    else:
        heading = f"{unit or 'cases'} in the next {ahead}, with 90% intervals:"
        parts = [
            f"{total} {median:,.0f} ({lower:,.0f} to {upper:,.0f})"
            for total, (median, lower, upper) in forecast.view("sandwich").totals.items()
        ]
    is_named = curve.name != "all" or not is_alone
    heading = f"{curve.name}, {heading}" if is_named else heading[0].upper() + heading[1:]
    if is_alone and len(parts) > 1:
        return "\n  ".join([heading, *parts])
    return f"{heading} {'; '.join(parts)}"
