"""The command `abm-sandwich calibrate`."""

import sys
from pathlib import Path
from typing import Any

import click

import abm_sandwich as sw
from abm_sandwich.cli.calibrating import calibration_options, tell_warnings, usable_curves
from abm_sandwich.cli.forecasting import read_vintages
from abm_sandwich.cli.outputs import out_file_option
from abm_sandwich.cli.reading import MOST_LINES, CaseReader, reading_options, tell
from abm_sandwich.files import csv_text, write_csv


@click.command()
@click.argument("cases", type=click.Path(path_type=Path))
@out_file_option(also=("draws_out",), help="The CSV file to write.  [default: standard output]")
@click.option(
    "--draws-out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the posterior's draws to this CSV file, a row for each run of your simulator.",
)
@calibration_options
@reading_options
def command(
    cases: Path,
    out: Path | None,
    draws_out: Path | None,
    settings: dict[str, Any],
    reader: CaseReader,
) -> None:
    """Estimate each location's parameters from CASES: medians and 90% intervals."""
    from abm_sandwich.forecasting.epiworld import epiworld_code, has_epiworld_form
    from abm_sandwich.forecasting.posterior import parameter_table

    curves, _, earlier = read_vintages(cases, None, reader)
    curves = usable_curves(curves, reader, settings)
    if earlier:
        from abm_sandwich.data.expected import Expected
        from abm_sandwich.data.origin import share_origin
        from abm_sandwich.forecasting.calibration import DRAWS

        current, notes = share_origin(curves)
        expected = Expected.of(sw.Panel.of(current), earlier, DRAWS, settings["seed"])
        curves = list(expected.panel)
        tell("Note", [*notes, *expected.notes])
    posteriors = sw.calibrate(curves, progress=True, **settings)
    table = parameter_table(posteriors)
    tell_warnings(posteriors)
    if draws_out is not None:
        write_csv(sw.draws_table(posteriors), draws_out)
    if out is None:
        if sys.stdout.isatty():  # a person reads it
            table = table.map(lambda x: float(f"{x:.4g}") if isinstance(x, float) else x)
        click.echo(csv_text(table), nl=False)
    else:
        write_csv(table, out)
    for posterior in posteriors[:MOST_LINES]:
        if has_epiworld_form(posterior.model) and posterior.check.is_trusted:
            code = epiworld_code(posterior.to_epiworld(), len(posterior.curve))
            # Where the table is on standard output, nothing else may be.
            click.echo(f"\n{code}", err=out is None)
