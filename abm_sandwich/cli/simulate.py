"""The command `abm-sandwich simulate`."""

import sys
from collections import Counter
from pathlib import Path

import click

from abm_sandwich.bank.filling import simulate_bank
from abm_sandwich.cli.jobs import jobs_option
from abm_sandwich.engine.runs import ENGINES
from abm_sandwich.model.definitions import preset_names
from abm_sandwich.model.model import Model

SHOWN_ERRORS = 3

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."
)
time_limit_option = click.option(
    "--time-limit", type=float, metavar="SECONDS", help="A function's longer runs count as failed."
)

bank_option = click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    default="bank",
    show_default=True,
    help="The bank's folder.",
)


@click.command()
@click.option(
    "--model",
    required=True,
    metavar="PRESET_OR_TOML",
    help=f"A TOML file, or one of {', '.join(preset_names())}.",
)
@click.option("-n", "--runs", type=int, default=20_000, show_default=True, help="Runs in the bank.")
@click.option("--seed", type=int, help="By default that of the bank in --out, or a fresh one.")
@jobs_option()
@click.option(
    "--engine", type=click.Choice(ENGINES), help="By default counts, unless the model needs agents."
)
@scheduler_option
@time_limit_option
@bank_option
def command(
    model: str,
    runs: int,
    seed: int | None,
    jobs: int | None,
    engine: str | None,
    scheduler: str | None,
    time_limit: float | None,
    out: Path,
) -> None:
    """Fill a bank with simulated epicurves.

    After an interruption, the same command goes on where it stopped. A larger -n extends the bank.
    """
    try:
        bank = simulate_bank(
            Model.load(model),
            runs,
            seed=seed,
            out=out,
            engine=engine,
            n_jobs=jobs,
            scheduler=scheduler,
            time_limit=time_limit,
            progress=sys.stderr.isatty(),
        )
    except KeyboardInterrupt:
        click.echo(
            "\nStopping after the runs in progress. The same command goes on from here.", err=True
        )
        raise SystemExit(130) from None
    click.echo(
        f"{out}: {len(bank):,} runs of {bank.model.name} (engine {bank.engine}, seed {bank.seed})"
    )
    if bank.failures:
        click.echo(f"Warning: {len(bank.failures):,} of {runs:,} runs failed:", err=True)
        errors = Counter(failure.error for failure in bank.failures)
        for error, count in errors.most_common(SHOWN_ERRORS):
            click.echo(f"  {count:,} × {error}", err=True)
        click.echo("Bank.failures lists them with their parameters.", err=True)
