"""The command `abm-sandwich dinn`."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from abm_sandwich import compartmental
from abm_sandwich.cli import outputs
from abm_sandwich.cli.reading import DECIMAL_MARKS, reading_option, tell
from abm_sandwich.files import write_csv


def _pairs(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict:
    pairs = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals or name in pairs:
            raise click.BadParameter(f"write {option.metavar}, once for each name; got {text!r}.")
        is_text = option.name == "columns"
        pairs[name] = value if is_text else click.FLOAT(value, option, context)
    return pairs


def _pairs_option(*names: str, metavar: str, help: str) -> Any:
    return click.option(
        *names, metavar=metavar, multiple=True, callback=_pairs, help=f"{help} Repeatable."
    )


@click.command()
@click.argument("table", type=click.Path(path_type=Path))
@outputs.out_option
@click.option(
    "--system",
    type=click.Choice(["sir", "sird", "two-region-sird", "multipatch-sis"], case_sensitive=False),
    default="sird",
    show_default=True,
    help="The compartmental model.",
)
@click.option(
    "--patches", type=click.IntRange(1, 100), help="The number of patches of multipatch-sis."
)
@click.option("--population", type=float, help="Needed for counts of only some compartments.")
@_pairs_option("--initial", metavar="COMPARTMENT=VALUE", help="Known exactly on the first day.")
@_pairs_option("--known", metavar="PARAMETER=VALUE", help="A rate per day, not to be learned.")
@click.option("--varying", metavar="PARAMETER", multiple=True, help="Changes in time. Repeatable.")
@_pairs_option("--column", "columns", metavar="COMPARTMENT=NAME", help="A compartment's column.")
@reading_option("--date-column")
@reading_option("--date-order")
@reading_option("--weeks")
@reading_option("--decimal-mark decimal")
@reading_option("--sheet")
@click.option("--width", default=48, show_default=True, help="The network's hidden units.")
@click.option("--steps", default=100, show_default=True, help="The most steps in each stage.")
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=0,
    show_default=True,
    help="The same seed gives the same fit.",
)
def command(
    table: Path, out: Path, system: str, patches: int | None, decimal: str, **options: Any
) -> None:
    """Fit a disease-informed neural network to TABLE.

    TABLE has a column of dates or days, and a column for each observed compartment (S, I, R, D,
    or S1, I1, …) in counts or shares. Writes parameters.csv, trajectories.csv, diagnostics.json
    and fit.png.
    """
    if (system == "multipatch-sis") != (patches is not None):
        raise click.UsageError("--system multipatch-sis and --patches N go together.")
    build = getattr(compartmental, system.replace("-", "_"))
    equations = build(patches) if patches else build()
    with outputs.staging(out, ["parameters.csv"]) as folder:
        fit = compartmental.fit_dinn(
            table,
            equations,
            decimal=DECIMAL_MARKS.get(decimal),
            progress=sys.stderr.isatty(),
            **options,
        )
        compartmental.dinn_figure(fit).savefig(folder / "fit.png", dpi=130)
        write_csv(fit.to_frame(), folder / "parameters.csv")
        write_csv(fit.trajectories.reset_index(), folder / "trajectories.csv")
        diagnostics = {"converged": fit.converged, "warnings": fit.warnings, "losses": fit.losses}
        text = json.dumps(diagnostics, indent=2) + "\n"
        (folder / "diagnostics.json").write_text(text, encoding="utf-8")

    for name, value in fit.parameters.items():
        click.echo(f"{name} = {value:.6g} ± {value * fit.relative_errors[name]:.2g}")
    click.echo("Losses: " + ", ".join(f"{name} {loss:.1e}" for name, loss in fit.losses.items()))
    tell("Note", fit.notes)
    tell("Warning", fit.warnings)
