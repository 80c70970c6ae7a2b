"""A progress bar on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_REDRAW_SECONDS = 0.1


@contextmanager
def progress_bar(description: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that moves the bar on by a number of units."""
    if not shown:
        yield lambda units: None
        return

    from rich.console import Console
    from rich.progress import Progress

    # A thread that redrew the bar would keep workers from being forked.
    with Progress(console=Console(stderr=True), auto_refresh=False) as bar:
        task, drawn_at = bar.add_task(description, total=total), time.monotonic()

        def advance(units: int) -> None:
            nonlocal drawn_at
            bar.advance(task, units)
            if time.monotonic() - drawn_at > _REDRAW_SECONDS:
                bar.refresh()
                drawn_at = time.monotonic()

        yield advance
