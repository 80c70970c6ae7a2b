"""The command `abm-sandwich import`."""

import warnings
from pathlib import Path

import click

import abm_sandwich as sw
from abm_sandwich.cli.simulate import bank_option


@click.command("import")
@click.argument("runs", type=click.Path(path_type=Path))
@click.option(
    "--parameters",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A table with the column run, and one for each parameter.",
)
@click.option(
    "--model",
    required=True,
    metavar="TOML",
    help="The days, the observed series, and the priors from which the parameters were drawn.",
)
@bank_option
def command(runs: Path, parameters: Path, model: str, out: Path) -> None:
    """Make a bank of RUNS that were simulated elsewhere.

    RUNS is a CSV or Parquet file, or a folder of them, with the columns run, day, and one for each
    observed series.
    """
    from abm_sandwich.bank.importing import ImportedRunsWarning

    with warnings.catch_warnings(
        record=True, action="always", category=ImportedRunsWarning
    ) as told:
        bank = sw.import_bank(runs, parameters, model, out)
    for warning in told or ():
        click.echo(f"Warning: {warning.message}", err=True)
    click.echo(f"{out}: {len(bank):,} imported runs of {bank.model.name}")
