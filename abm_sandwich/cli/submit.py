"""The command `abm-sandwich submit`."""

from pathlib import Path
from typing import Any

import click

import abm_sandwich as sw
from abm_sandwich.cli import forecasting, outputs
from abm_sandwich.cli.calibrating import calibration_options
from abm_sandwich.cli.reading import CaseReader, tell

_PATH = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("hub", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model-id", required=True, metavar="TEAM-MODEL", help="Your name at the hub.")
@click.option(
    "--reference-date",
    metavar="DATE",
    help="The round's date.  [default: the first that may use the newest data]",
)
@outputs.out_option
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="NAME",
    help="Submit only this target. Repeatable.",
)
@click.option("--tasks", type=_PATH, help="Another season's tasks.json.")
@click.option(
    "--samples/--no-samples",
    default=True,
    help="Send sample trajectories where they are optional.  [default: samples]",
)
@click.option(
    "--signals/--no-signals",
    default=True,
    help="Read the hub's other series of the disease beside each target.  [default: signals]",
)
@click.option(
    "--horizon-offset",
    type=int,
    metavar="DAYS",
    help="Days from the round to the date of horizon 0.  [default: as in the hub's files, or 0]",
)
@forecasting.history_option
@forecasting.history_column_option
@forecasting.snapshots_option
@calibration_options
def command(
    hub: Path,
    model_id: str,
    out: Path,
    history: Path | None,
    history_column: str | None,
    settings: dict[str, Any],
    **choices: Any,
) -> None:
    """Write one checked file with every target that a round of the hub in the folder HUB takes."""
    from abm_sandwich.hubs import metadata
    from abm_sandwich.hubs.config import Hub

    schema = Hub(hub, choices["tasks"]).setting(metadata.SCHEMA)
    metadata.check_model_id(model_id, schema)
    reader = CaseReader(dict.fromkeys(("date_order", "weeks", "decimal")))
    past = forecasting.read_history(history, history_column, reader)
    submission = sw.submit(hub, history=past, **choices, **settings)
    tell("Note", submission.notes, brief=False)
    with outputs.staging(out, []) as folder:
        written = submission.write(folder, model_id).relative_to(folder)
        described = [Path("model-metadata", f"{model_id}.{end}") for end in ("yml", "yaml")]
        if not any((root / path).exists() for root in (hub, out) for path in described):
            (folder / described[0]).parent.mkdir()
            (folder / described[0]).write_text(metadata.template(model_id, schema), "utf-8")
            tell("Note", [f"The hub needs the model's metadata. Fill in {out / described[0]}."])
    click.echo(f"{out / written} has {len(submission.table):,} rows, and passes the hub's checks.")
