"""The option `--jobs`, which every command has."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import click

from abm_sandwich.cores import MAX_JOBS, THREAD_VARIABLES, core_count, limit_cores


def _limit(context: click.Context, _: click.Parameter, jobs: int | None) -> int | None:
    if jobs is not None and jobs != -1:
        if not 1 <= jobs <= MAX_JOBS:
            raise click.BadParameter(f"give 1 to {MAX_JOBS:,} cores, or -1 for all; got {jobs}.")
        context.with_resource(limit_cores(jobs))
        context.with_resource(_limiting_later_imports(jobs))
    return jobs


@contextmanager
def _limiting_later_imports(jobs: int) -> Iterator[None]:
    before = {name: os.environ[name] for name in THREAD_VARIABLES if name in os.environ}
    lower = [int(value) for value in before.values() if value.isdecimal() and int(value)]
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(min(jobs, core_count(), *lower))))
    try:
        yield
    finally:
        for name in THREAD_VARIABLES:
            del os.environ[name]
        os.environ.update(before)


jobs_option = partial(
    click.option, "--jobs", type=int, callback=_limit, help="Cores to use.  [default: all]"
)
