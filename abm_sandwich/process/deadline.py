"""A limit on the time that one run may take."""

import faulthandler
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NoReturn

# Compiled code ignores the alarm, so this long after it a worker process is ended.
GRACE_SECONDS = 1.0


class TimeLimitExceeded(BaseException):
    """A run took too long. It is no `Exception`, since a user's function might catch those."""


@contextmanager
def deadline(seconds: float | None) -> Iterator[None]:
    """Interrupt the block after `seconds` where the system can, and else raise once it ends."""
    if seconds is None:
        yield
        return

    def expire(*_: object) -> NoReturn:
        raise TimeLimitExceeded(f"the run took over {seconds:g} s")

    started = time.monotonic()
    with ExitStack() as stack:
        if multiprocessing.current_process().name.startswith("LokyProcess"):
            nowhere = stack.enter_context(Path(os.devnull).open("w"))
            faulthandler.dump_traceback_later(seconds + GRACE_SECONDS, file=nowhere, exit=True)
            stack.callback(faulthandler.cancel_dump_traceback_later)
        if hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, expire))
            stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    if time.monotonic() - started > seconds:
        expire()
