"""The command `abm-sandwich rounds`."""

from pathlib import Path

import click

import abm_sandwich as sw
from abm_sandwich.cli import outputs
from abm_sandwich.cli.calibrating import (
    incomplete_option,
    known_option,
    known_values,
    seed_option,
    tell_warnings,
)
from abm_sandwich.cli.jobs import jobs_option
from abm_sandwich.cli.reading import CaseReader, reading_options
from abm_sandwich.cli.simulate import scheduler_option, time_limit_option
from abm_sandwich.errors import InputError


@click.command()
@click.argument("cases", type=click.Path(path_type=Path))
@click.option("--model", required=True, metavar="TOML", help="A model that names your function.")
@click.option("-n", "--runs", type=int, default=2_000, show_default=True, help="Runs in all.")
@click.option(
    "--rounds", type=int, help="Rounds to spend the runs in.  [default: 4, or fewer under 800 runs]"
)
@click.option(
    "--banks",
    type=click.Path(path_type=Path),
    metavar="DIR",
    default="rounds",
    show_default=True,
    help="The folder that keeps the runs.",
)
@outputs.out_file_option(required=True, help="The calibrator's safetensors file.")
@known_option
@incomplete_option
@seed_option
@jobs_option()
@scheduler_option
@time_limit_option
@reading_options
def command(
    cases: Path,
    model: str,
    runs: int,
    rounds: int | None,
    banks: Path,
    out: Path,
    known: tuple[str, ...],
    incomplete: int | None,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
    time_limit: float | None,
    reader: CaseReader,
) -> None:
    """Calibrate a slow function to the one series in CASES, on a budget of runs.

    After an interruption, the same command goes on where it stopped.
    """
    from abm_sandwich.forecasting.observed import calibrated_rows

    function = sw.Model.load(model)
    panel = sw.Panel.of(reader.read(cases, observed=function.observe))
    panel, origins = calibrated_rows(panel, function)
    if len(origins) > 1:
        raise InputError(
            f"Rounds serve one series, and {cases} has more. Pick one with --location."
        )
    posterior = sw.calibrate_in_rounds(
        panel[origins.rows[0]],
        function,
        runs,
        rounds=rounds,
        known=known_values(known),
        incomplete=incomplete,
        out=banks,
        seed=seed,
        n_jobs=jobs,
        scheduler=scheduler,
        time_limit=time_limit,
        progress=True,
    )
    posterior.calibrator.save(out)
    tell_warnings([posterior])
    outputs.show(posterior.to_frame(), "{:.4g}")
    click.echo(f"Wrote {out}. To forecast, give --calibrator {out} --model {model}.")
