"""The `abm-sandwich` command."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from abm_sandwich.cli.jobs import jobs_option
from abm_sandwich.cores import reuse_freed_memory
from abm_sandwich.errors import InputError

# Each command lives in the module of its name, which is imported only when it runs.
SUMMARIES = {
    "forecast": "Take case counts to parameters, forecasts, scenarios and a report.",
    "nowcast": "Estimate what the recent counts will become once late reports are in.",
    "submit": "Write a whole submission for a forecast hub.",
    "calibrate": "Estimate the model's parameters from case counts.",
    "inspect": "Show how a case file is read.",
    "backtest": "Replay past forecast dates and score them.",
    "correct": "Correct another model's forecasts.",
    "score": "Score a forecast file against what was observed.",
    "simulate": "Fill a bank with simulated epicurves.",
    "import": "Make a bank of runs that were simulated elsewhere.",
    "train": "Train a calibrator on a bank.",
    "rounds": "Calibrate a slow function to one series, on a budget of runs.",
    "dinn": "Fit a disease-informed neural network to a table.",
    "demo": "Run the whole sandwich on a synthetic outbreak.",
}
_OBJECTS_A_COLLECTION = 200_000


class BadInput(click.ClickException):
    """Ends a command with a message and status 2."""

    exit_code = 2


@contextmanager
def _thrifty_memory() -> Iterator[None]:
    """Spare a command page faults, and the garbage collector's passes over all that it imports."""
    reuse_freed_memory()
    before = gc.get_threshold()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*before)


class Commands(click.Group):
    """Imports each command only when it runs, so that the program starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the commands' names, in the order in which `--help` lists them."""
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import the command of this name, if there is one."""
        if cmd_name not in SUMMARIES:
            return None
        module = "import_runs" if cmd_name == "import" else cmd_name  # which is a keyword
        command = import_module(f"abm_sandwich.cli.{module}").command
        if all(parameter.name != "jobs" for parameter in command.params):
            jobs_option(expose_value=False)(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands for `--help` without importing them."""
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, and show bad input as a message in place of a traceback."""
        try:
            with _thrifty_memory():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader, such as `head`, has had enough
        except (InputError, OSError) as error:
            raise BadInput(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="abm-sandwich")
def main() -> None:
    """Calibrate an agent-based epidemic model, forecast with it, and correct its forecasts."""
