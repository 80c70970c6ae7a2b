"""The command `abm-sandwich inspect`."""

from pathlib import Path

import click

from abm_sandwich.cli.reading import CaseReader, reading_options
from abm_sandwich.files import csv_text

_CURVES_AT_ONCE = 200


@click.command()
@click.argument("cases", type=click.Path(path_type=Path))
@reading_options
def command(cases: Path, reader: CaseReader) -> None:
    """Show how the file CASES is read.

    Prints location,date,count as CSV, with an empty count where one is missing. Notes on each
    repair go to standard error.
    """
    import pandas as pd

    curves = reader.read(cases, brief=False)
    for first in range(0, len(curves), _CURVES_AT_ONCE):
        frames = [curve.to_frame() for curve in curves[first : first + _CURVES_AT_ONCE]]
        text = csv_text(pd.concat(frames, ignore_index=True))
        click.echo((text.partition("\n")[2] if first else text).encode(), nl=False)
