"""`abm-sandwich calibrate`."""

from pathlib import Path
from typing import Any

import click

import abm_sandwich as sw
from abm_sandwich.cli.calibrating import calibration_options, tell_warnings, usable_curves
from abm_sandwich.cli.outputs import out_file_option
from abm_sandwich.cli.reading import CaseReader, reading_options
from abm_sandwich.files import csv_text, write_csv


@click.command()
@click.argument("cases", type=click.Path(path_type=Path))
@out_file_option(help="The CSV file to write.  [default: standard output]")
@calibration_options
@reading_options
def command(cases: Path, out: Path | None, settings: dict[str, Any], reader: CaseReader) -> None:
    """Estimate each location's parameters from CASES: medians and 90% intervals."""
    from abm_sandwich.calibration.posterior import parameter_table

    posteriors = sw.calibrate(usable_curves(cases, reader, settings), progress=True, **settings)
    table = parameter_table(posteriors)
    tell_warnings(posteriors)
    if out is None:
        click.echo(csv_text(table), nl=False)
    else:
        write_csv(table, out)
