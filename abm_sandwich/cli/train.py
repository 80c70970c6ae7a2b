"""`abm-sandwich train`."""

from pathlib import Path

import click

from abm_sandwich.calibration.training import train_calibrator
from abm_sandwich.simulation.bank import Bank


@click.command()
@click.argument("bank", type=click.Path(path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The safetensors file to write.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option("--steps", type=int, help="Gradient steps.  [default: by the bank's size]")
@click.option("--device", help="Such as cpu or cuda.  [default: a GPU where there is one]")
def command(bank: Path, out: Path, seed: int, steps: int | None, device: str | None) -> None:
    """Train a calibrator on BANK. If it is cut off, the same command goes on from there."""
    calibrator = train_calibrator(
        Bank.open(bank),
        seed=seed,
        steps=steps,
        device=device,
        checkpoint=out.with_name(f"{out.name}.checkpoint"),
        progress=True,
    )
    calibrator.save(out)
    click.echo("Mean absolute error and coverage on held-out runs:")
    click.echo(calibrator.to_frame().to_string(index=False, float_format="{:.4g}".format))
    click.echo(f"Wrote {out}")
