"""The command `abm-sandwich train`."""

from pathlib import Path

import click

import abm_sandwich as sw
from abm_sandwich.cli.calibrating import seed_option
from abm_sandwich.cli.outputs import out_file_option, show


@click.command()
@click.argument("bank", type=click.Path(path_type=Path))
@out_file_option(required=True, help="The safetensors file to write.")
@seed_option
@click.option("--steps", type=int, help="Gradient steps.  [default: by the bank's size]")
@click.option("--device", help="Such as cpu or cuda.  [default: a GPU if it is faster]")
def command(bank: Path, out: Path, seed: int, steps: int | None, device: str | None) -> None:
    """Train a calibrator on BANK. If it is cut off, the same command goes on from there."""
    calibrator = sw.train_calibrator(
        sw.Bank.open(bank),
        seed=seed,
        steps=steps,
        device=device,
        checkpoint=out.with_name(f"{out.name}.checkpoint"),
        progress=True,
    )
    calibrator.save(out)
    click.echo("Mean absolute error and coverage on held-out runs:")
    show(calibrator.to_frame(), "{:.4g}")
    click.echo(f"Wrote {out}")
