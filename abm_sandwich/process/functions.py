"""Models that are a Python function `(parameters, seed) -> curves`."""

from __future__ import annotations

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import decode_source
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.model.model import Model

Function = Callable[[dict[str, float], int], Any]
Outcome = tuple[NDArray[np.float32], str]

# Every library takes a seed that fits a signed 32-bit integer.
SEED_LIMIT = 2**31
CRASHED = "The process died, as by a segmentation fault or for lack of memory."


@dataclass(frozen=True)
class Script:
    """A function in a file. It carries the file's text, so workers need no shared disk."""

    path: Path
    name: str
    text: str

    def __call__(self, parameters: dict[str, float], seed: int) -> Any:
        function = _loaded(self)
        with _importing_from(self.path.parent):
            return function(parameters, seed)


def load_function(model: Model) -> Function:
    """Import the model's function, which runs the code of its module."""
    if callable(model.dynamics):
        return model.dynamics
    file, _, name = model.dynamics.rpartition(":")
    try:
        if file.endswith(".py"):
            function = Script(Path(file).resolve(), name, decode_source(Path(file).read_bytes()))
        else:
            function = resolve_name(model.dynamics)
        inspect.signature(_unwrapped(function)).bind({}, 0)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Could not load {model.dynamics} as a function (parameters, seed): {_described(error)}"
        ) from error
    return function


def source_checksum(function: Function) -> str | None:
    """A hash of the function's own lines, or None where it has none to itself."""
    if getattr(function, "__name__", None) == "<lambda>":
        return None
    try:
        source = inspect.getsource(_unwrapped(function))
    except (OSError, TypeError):
        return None
    return hashlib.sha256(source.encode()).hexdigest()


def run_function(
    function: Function, model: Model, parameters: dict[str, float], seed: int
) -> Outcome:
    """One run's curves (series, days) and no text, or the outcome of a failure."""
    try:
        return _as_curves(function(parameters, seed), model), ""
    except (Exception, SystemExit) as error:
        return failure(model, _described(error))


def failure(model: Model, error: str) -> Outcome:
    return np.full((len(model.observe), model.days), np.nan, np.float32), error


def _as_curves(result: Any, model: Model) -> NDArray[np.float32]:
    if isinstance(result, Mapping) or hasattr(result, "columns"):
        if missing := [name for name in model.observe if name not in result]:
            raise ValueError(f"the result has no series {missing[0]!r}, only {list(result)}")
        result = [result[name] for name in model.observe]
    if result is None:
        raise ValueError("the function returned nothing")
    with np.errstate(over="ignore"):
        curves = np.array(result, np.float32, ndmin=2)
    if curves.shape != (shape := (len(model.observe), model.days)):
        raise ValueError(f"the result has shape {np.shape(result)}, not (series, days) = {shape}")
    if np.isinf(curves).any() or np.isnan(curves).all():
        raise ValueError("the result has an infinite value, or nothing but NaN")
    return curves


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _unwrapped(function: Function) -> Function:
    return _loaded(function) if isinstance(function, Script) else function


@lru_cache(maxsize=8)
def _loaded(script: Script) -> Function:
    module = ModuleType(f"_model_{hashlib.sha256(script.text.encode()).hexdigest()[:16]}")
    module.__file__ = str(script.path)
    sys.modules[module.__name__] = module  # dataclasses and pickle look their module up
    with _importing_from(script.path.parent):
        exec(compile(script.text, script.path, "exec"), vars(module))
    return getattr(module, script.name)


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Let a file import its neighbours, as it can when it is run as a script."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
