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

    Prints location,date,count as CSV, with age_group and stream where there are several, and an
    empty count where one is missing. Notes on each repair go to standard error.
    """
    from abm_sandwich.data.keys import key_columns, with_keys

    curves = reader.read(cases, brief=False)
    keys = key_columns(curves)
    further = dict.fromkeys(name for c in curves for name in (*c.companions, *c.covariates))
    for first in range(0, len(curves), _CURVES_AT_ONCE):
        part = curves[first : first + _CURVES_AT_ONCE]
        table = with_keys((curve.to_frame() for curve in part), part, keys)
        text = csv_text(table.reindex(columns=[*keys, "date", "count", *further]))
        click.echo((text.partition("\n")[2] if first else text).encode(), nl=False)
