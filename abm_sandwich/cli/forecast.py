"""The command `abm-sandwich forecast`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import abm_sandwich as sw
from abm_sandwich.cli import forecasting, outputs
from abm_sandwich.cli.calibrating import calibration_options, tell_warnings, usable_curves
from abm_sandwich.cli.reading import MOST_LINES, CaseReader, reading_options
from abm_sandwich.errors import InputError
from abm_sandwich.files import write_csv
from abm_sandwich.model.intervention import Action
from abm_sandwich.model.scenarios import KINDS
from abm_sandwich.model.streams import CASES, stream_kind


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
    arguments: dict[str, Any] = {"start": start, "end": end.strip() or None, argument: value}
    try:
        return action(**arguments)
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


def _of_kind(curves: "Sequence[sw.Epicurve]", unit: str) -> "list[sw.Epicurve]":
    """Name a lone stream by its `unit`, where that tells its kind and its header does not."""
    is_told = stream_kind(unit) != CASES
    return [replace(c, stream=unit) if is_told and c.kind == CASES else c for c in curves]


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
    help="The peak and the final size count from here.  [default: the present wave's start]",
)
@click.option(
    "--samples",
    type=click.IntRange(min=1),
    metavar="N",
    help="Write N trajectories to samples.csv.",
)
@click.option(
    "--previous",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="An earlier run's --out folder. The report opens with what changed since.",
)
@click.option("--title", help="The report's heading.")
@click.option(
    "--unit",
    help='What the counts are, as "hospital admissions". It tells their delay, if no header does.',
)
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
    help="hubverse also writes the first stream's forecast as a hub's file.",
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
    previous: Path | None,
    title: str | None,
    unit: str | None,
    history: Path | None,
    history_column: str | None,
    corrector: Path | None,
    adapt: bool | None,
    snapshots: Path | None,
    file_format: str,
    target: str,
    model_id: str,
    settings: dict[str, Any],
    reader: CaseReader,
) -> None:
    """Take the counts in CASES to parameters, forecasts, scenarios and a report."""
    from abm_sandwich.data.keys import by_stream
    from abm_sandwich.data.origin import is_stale
    from abm_sandwich.data.readers.targets import is_count_target
    from abm_sandwich.evaluation.earlier_run import COUNTS_FILE, counts_table
    from abm_sandwich.forecasting.summary import Questions, stream_order
    from abm_sandwich.report.printed import summary_lines

    planned = [parse_action("--intervention", "contacts", text) for text in interventions]
    planned += [parse_action("--vaccinate", "vaccinate", text) for text in vaccinate]
    planned += [parse_action("--isolate", "isolate", text) for text in isolate]
    named = sw.read_scenarios(scenarios) if scenarios else None
    asked: dict[str, Any] = {
        "threshold": parse_thresholds(threshold),
        "stay_days": stay_days,
        "since": since,
    }
    questions = Questions(**asked)
    with outputs.staging(out, outputs.SANDWICH_FILES) as folder:
        curves, _, earlier = forecasting.read_vintages(cases, snapshots, reader)
        if unit and len({curve.stream for curve in curves}) == 1:
            curves, *earlier = (_of_kind(vintage, unit) for vintage in (curves, *earlier))
        curves = usable_curves(curves, reader, settings)
        first = by_stream(curves)[stream_order(curves)[0]][0]
        if file_format == "hubverse" and is_count_target(target) != (first.measure == "count"):
            raise InputError(
                f"The series is a {first.measure}, and {target!r} is not. Give its --target."
            )
        if file_format == "hubverse" and is_stale(first.stream, curves):
            raise InputError(
                f"The stream {first.stream} ends too long before the others to be forecast, so "
                "there is nothing to write for the hub. Put another stream first."
            )
        questions.about(curves)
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
            table = table[table["stream"] == first.stream] if "stream" in table else table
            sw.write_hubverse(table, folder, target=target)
        changes = sw.changes_since(result, previous) if previous else None
        if changes:
            write_csv(changes.to_frame(), folder / "changes.csv")
        page = {"command": outputs.command_line(), "title": title, "unit": unit, **asked}
        used = [forecast.curve for forecast in result.forecasts]
        writers = [
            lambda: sw.write_report(result, folder / "report.html", previous=changes, **page),
            lambda: write_csv(counts_table(used), folder / COUNTS_FILE),
        ]
        outputs.write_sandwich_tables(result, folder, samples, writers, **asked)
        tell_warnings(list({p.curve.key: p for p in result.posteriors}.values()))
        for note in result.notes:
            click.echo(f"Note: {note}")
        for line in summary_lines(result, questions, unit, MOST_LINES):
            click.echo(line)
