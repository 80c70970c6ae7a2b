"""The command `abm-sandwich score`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import abm_sandwich as sw
from abm_sandwich.cli.forecasting import read_vintages
from abm_sandwich.cli.outputs import out_file_option
from abm_sandwich.cli.reading import CaseReader, reading_options, tell
from abm_sandwich.errors import InputError
from abm_sandwich.files import csv_text, write_csv

if TYPE_CHECKING:
    import pandas as pd

observed_option = click.option(
    "--observed",
    "cases",
    required=True,
    metavar="CASES",
    type=click.Path(path_type=Path),
    help="The counts to score against.",
)
target_option = click.option(
    "--target", metavar="NAME", help="The hub's target, if the files hold several."
)


def read_both(
    forecasts: Path,
    observed: Path,
    folder: Path | None,
    target: str | None,
    reader: CaseReader,
    **options: Any,
) -> "tuple[pd.DataFrame, list[sw.Epicurve], sw.Snapshots | None]":
    """Read the forecasts, the observed curves, and their vintages: `folder`'s or their own."""
    where = _where(_hub_table(observed), target, reader)
    curves, vintages, _ = read_vintages(observed, folder, reader, where=where)
    table = sw.read_forecasts(forecasts, target=target, **_spelling(curves, reader), **options)
    return table, curves, vintages


def _hub_table(observed: Path) -> "pd.DataFrame | None":
    """The observed file, if it is a hub's, with a column of targets."""
    from abm_sandwich.data.readers.tables import read_table

    if observed.suffix not in (".csv", ".parquet") or not observed.is_file():
        return None
    table = read_table(observed, categorical=True)
    return table if "target" in table and {"observation", "oracle_value"} & set(table) else None


def _where(hub: "pd.DataFrame | None", target: str | None, reader: CaseReader) -> dict[str, Any]:
    """The rows of `target`, where a hub's file holds several."""
    chosen = {} if hub is None or target is None else {"target": target}
    return chosen | reader.options["where"]


def _spelling(curves: "list[sw.Epicurve]", reader: CaseReader) -> dict[str, Any]:
    shared = {name: reader.options[name] for name in ("date_order", "decimal")}
    streams = list(dict.fromkeys(curve.stream for curve in curves))
    return {"step_days": curves[0].step_days, "streams": streams, **shared}


@click.command()
@click.argument("forecasts", type=click.Path(path_type=Path))
@observed_option
@click.option(
    "--by",
    multiple=True,
    type=click.Choice(
        ["horizon", "location", "age_group", "stream", "origin", "date"], case_sensitive=False
    ),
    help="Give a row for each of these. Repeatable.",
)
@click.option("--baseline", metavar="MODEL", help="The model that relative WIS compares with.")
@target_option
@out_file_option(metavar="CSV", help="Write the scores here, unrounded.")
@reading_options
def command(
    forecasts: Path,
    cases: Path,
    by: tuple[str, ...],
    baseline: str | None,
    target: str | None,
    out: Path | None,
    reader: CaseReader,
) -> None:
    """Score FORECASTS, a file or a folder of points, sample runs or quantiles.

    Prints WIS, MAE, coverage and relative skill as CSV, or for a hub's categories the ranked
    probability score. The options for columns describe CASES.
    """
    from abm_sandwich.data.readers.options import Options
    from abm_sandwich.data.readers.releases import split_releases
    from abm_sandwich.evaluation.events import is_event
    from abm_sandwich.evaluation.skill import baseline_model
    from abm_sandwich.hubs.events import THRESHOLDS_NOTE

    table = _hub_table(cases)
    if target is not None and is_event(forecasts, target):
        oracle = None
        if table is not None and {"oracle_value", "output_type"} <= set(table):
            oracle, _ = split_releases(table, Options.of(**reader.options))
        is_told = (
            oracle is not None and oracle["output_type"][oracle["target"] == target].eq("pmf").any()
        )
        curves = [] if is_told else reader.read(cases)
        scores = sw.score_events(
            forecasts, curves, target=target, oracle=oracle, by=by, baseline=baseline
        )
        if "rps" in scores and "peak" not in target and not is_told:
            tell("Note", [THRESHOLDS_NOTE])
        otherwise = "equal probabilities" if "rps" in scores else "no baseline"
    else:
        curves = reader.read(cases, where=_where(table, target, reader))
        tables = sw.forecasts_by_model(forecasts, target=target, **_spelling(curves, reader))
        scores = sw.score(_checked(tables, curves, table), curves, by=by, baseline=baseline)
        otherwise = "a flat forecast of the last count"
    if out:
        write_csv(scores, out)
    rounded = scores.round({name: _decimals(scores[name]) for name in scores.select_dtypes(float)})
    click.echo(csv_text(rounded).encode(), nl=False)
    compared = baseline or baseline_model(scores["model"]) or otherwise
    tell("Note", [*scores.attrs.get("notes", ()), f"Relative scores compare with {compared}."])


def _checked(
    tables: "Iterable[pd.DataFrame]", curves: "list[sw.Epicurve]", hub: "pd.DataFrame | None"
) -> "Iterator[pd.DataFrame]":
    """Refuse forecasts of another target than the curves'."""
    from abm_sandwich.data.readers.meaning import named_measure

    for table in tables:
        target, measure = table.attrs["target"], curves[0].measure
        is_count = named_measure(target) == "count"
        if target and "stream" not in table and is_count != (measure == "count"):
            raise InputError(
                f"The units differ: the forecasts of {target!r} are a {named_measure(target)}, and "
                f"the observed values a {measure}. Choose the target of both with --target."
            )
        if target and hub is not None and not (hub["target"] == target).any():
            raise InputError(f"The observed file has no target {target!r}, which is forecast.")
        yield table


def _decimals(scores: "pd.Series") -> int:
    """Scores of shares are small."""
    return 3 if not 0 < scores.abs().max() < 0.1 else 7
