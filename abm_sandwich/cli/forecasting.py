"""The options that the commands which forecast share: history, heads and snapshots."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from abm_sandwich.cli.reading import CaseReader
from abm_sandwich.errors import InputError

if TYPE_CHECKING:
    from abm_sandwich.data.epicurve import Epicurve
    from abm_sandwich.data.snapshots import Snapshots

history_option = click.option(
    "--history",
    type=click.Path(path_type=Path),
    help="A file of past seasons, or of a related signal, for the heads to learn from.",
)
history_column_option = click.option(
    "--history-column", metavar="NAME", help="The history's column of counts."
)
corrector_option = click.option(
    "--corrector",
    type=click.Path(path_type=Path),
    help="Your own heads, the networks that correct the ABM.  [default: the packaged ones]",
)
adapt_option = click.option(
    "--adapt/--no-adapt",
    default=None,
    help="Adapt the heads' weights to how they did on your past counts.  "
    "[default: only for a model of your own]",
)
snapshots_option = click.option(
    "--snapshots",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of the case file as it stood on earlier dates.",
)


def read_history(path: Path | None, column: str | None, reader: CaseReader) -> "list[Epicurve]":
    """Read the file of `--history`, with the case file's options for dates and numbers."""
    if path is None:
        return []
    spelling = {name: reader.options[name] for name in ("date_order", "weeks", "decimal")}
    try:
        return CaseReader(spelling, reader.failures).read(path, count_column=column)
    except InputError as error:
        raise InputError(str(error).replace("--count-column", "--history-column")) from None


def read_vintages(
    path: Path, folder: Path | None, reader: CaseReader, **overrides: Any
) -> "tuple[list[Epicurve], Snapshots | None, Sequence[list[Epicurve]]]":
    """Read a file's newest curves, all its vintages if it has several, and the earlier ones.

    The vintages are those in `folder`, if it is given, and else the file's own.
    """
    from abm_sandwich.data.snapshots import last_day

    if folder is not None:
        snapshots = reader.cases(folder, with_notes=False, until=None).snapshots()
        if reader.options["as_of"] is None:
            curves = reader.read(path, **overrides)
            return curves, snapshots, snapshots.before(last_day(curves))
        path = folder
    cases = reader.cases(path, **overrides)
    snapshots = cases.snapshots()
    return cases.curves, snapshots if len(snapshots) > 1 else None, snapshots[:-1]
