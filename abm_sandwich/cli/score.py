"""`abm-sandwich score`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import abm_sandwich as sw
from abm_sandwich.cli.outputs import check_not_input
from abm_sandwich.cli.reading import CaseReader, reading_options
from abm_sandwich.files import csv_text, write_csv

if TYPE_CHECKING:
    import pandas as pd

observed_option = click.option(
    "--observed",
    required=True,
    metavar="CASES",
    type=click.Path(path_type=Path),
    help="The counts to score against.",
)
target_option = click.option(
    "--target", metavar="NAME", help="The hub's target, if the files hold several."
)


def read_both(
    forecasts: Path, observed: Path, target: str | None, reader: CaseReader
) -> "tuple[pd.DataFrame, list[sw.Epicurve]]":
    curves = reader.read(observed)
    table = sw.read_forecasts(
        forecasts,
        target=target,
        step_days=curves[0].step_days,
        date_order=reader.options["date_order"],
        decimal=reader.options["decimal"],
    )
    return table, curves


@click.command("score")
@click.argument("forecasts", type=click.Path(path_type=Path))
@observed_option
@click.option(
    "--by",
    multiple=True,
    type=click.Choice(["horizon", "location", "origin", "date"], case_sensitive=False),
    help="Give a row for each of these. Repeatable.",
)
@click.option("--baseline", metavar="MODEL", help="The model that relative WIS compares with.")
@target_option
@click.option(
    "--out",
    metavar="CSV",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the scores here, unrounded.",
)
@reading_options
def command(
    forecasts: Path,
    observed: Path,
    by: tuple[str, ...],
    baseline: str | None,
    target: str | None,
    out: Path | None,
    reader: CaseReader,
) -> None:
    """Score FORECASTS, a file or a folder of points, sample runs or quantiles.

    Prints WIS, relative WIS, MAE and coverage as CSV. The options for columns describe CASES.
    """
    from abm_sandwich.data.readers.messages import listing
    from abm_sandwich.evaluation.scoring import baseline_model, score
    from abm_sandwich.forecasting.table import matching_curves

    check_not_input([out] if out else [])
    table, curves = read_both(forecasts, observed, target, reader)
    scores = score(table, curves, by=by, baseline=baseline)
    if out:
        write_csv(scores, out)
    rounded = scores.round(dict.fromkeys(scores.select_dtypes(float), 3))
    click.echo(csv_text(rounded).encode(), nl=False)
    locations = table.drop_duplicates("location")
    if unscored := sorted(set(locations["location"]) - set(matching_curves(locations, curves))):
        click.echo(f"Note: There are no counts to score {listing(unscored)} against.", err=True)
    compared = baseline_model(table, baseline) or "a flat forecast of the last count"
    click.echo(f"Note: Relative WIS compares with {compared}.", err=True)
