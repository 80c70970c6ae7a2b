"""The command `abm-sandwich correct`."""

from functools import partial
from pathlib import Path

import click

import abm_sandwich as sw
from abm_sandwich.cli import forecasting, outputs
from abm_sandwich.cli.calibrating import seed_option
from abm_sandwich.cli.reading import CaseReader, reading_options
from abm_sandwich.cli.score import observed_option, read_both, target_option
from abm_sandwich.errors import InputError
from abm_sandwich.files import write_csv


@click.command()
@click.argument("forecasts", type=click.Path(path_type=Path))
@observed_option
@outputs.out_option
@click.option("--model-id", metavar="NAME", help="The model to correct, if there are several.")
@target_option
@forecasting.corrector_option
@click.option("--disease", metavar="NAME", help="The disease, as for `forecast`.")
@forecasting.snapshots_option
@seed_option
@reading_options
def command(
    forecasts: Path,
    cases: Path,
    out: Path,
    model_id: str | None,
    target: str | None,
    corrector: Path | None,
    disease: str | None,
    snapshots: Path | None,
    seed: int,
    reader: CaseReader,
) -> None:
    """Correct another model's latest FORECASTS, and learn from its past ones.

    FORECASTS is a file or a folder of points, sample runs or quantiles. The options for columns
    describe CASES.
    """
    if out.resolve().is_relative_to(forecasts.resolve()):
        raise InputError(f"{out} lies among the forecasts. Choose another --out.")
    names = ("forecast.csv", "backtest.csv", "scores.csv", "samples.csv", "report.html")
    with outputs.staging(out, names) as folder:
        table, curves, versions = read_both(
            forecasts, cases, snapshots, target, reader, keep_samples=True
        )
        if model_id is not None:
            if model_id not in (models := list(table["model"].unique())):
                raise InputError(f"There is no model {model_id!r}; there are {models}.")
            table = table[table["model"] == model_id]
        result = sw.correct(
            table,
            curves,
            snapshots=versions,
            corrector=corrector,
            disease=disease,
            seed=seed,
            progress=True,
        )
        tables = {"forecast.csv": result.forecasts}
        if not result.samples.empty:
            tables["samples.csv"] = result.samples
        if not result.scores.empty:
            tables |= {"backtest.csv": result.backtest, "scores.csv": result.scores}
        report = partial(sw.write_report, result, folder / "report.html")
        writers = [partial(write_csv, table, folder / name) for name, table in tables.items()]
        outputs.write_side_by_side(
            [partial(report, command=outputs.command_line()), *writers],
            len(curves) * table["origin"].nunique(),
        )
        if not result.scores.empty:
            outputs.show_scores(result.scores)
        click.echo(result.verdict)
