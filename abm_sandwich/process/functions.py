"""Models that are a Python function `(parameters, seed) -> curves`."""

from __future__ import annotations

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.model.functions import FunctionModel, NamedFunction
from abm_sandwich.model.parameters import Values
from abm_sandwich.process.deadline import TimeLimitExceeded, deadline

Function = Callable[..., Any]
Outcome = tuple[NDArray[np.float32], str]

# Every library takes a seed that fits a signed 32-bit integer.
SEED_LIMIT = 2**31


@dataclass(frozen=True)
class Script:
    """A function in a file. It carries the file's text, so workers need no shared disk."""

    path: Path
    name: str
    text: str

    def __call__(self, parameters: dict[str, float], seed: int, **options: Any) -> Any:
        function = self.function()
        with _importing_from(self.path.parent):
            return function(parameters, seed, **options)

    def function(self) -> Function:
        """Return the function. Like any module, its file runs only once in each process."""
        key = hashlib.sha256(f"{self.path}\n{self.text}".encode(errors="replace")).hexdigest()
        module_name = f"_model_{key[:16]}"
        if not hasattr(sys.modules.get(module_name), self.name):
            module = sys.modules[module_name] = ModuleType(module_name)
            module.__file__ = str(self.path)
            try:
                with _importing_from(self.path.parent):
                    exec(compile(self.text, self.path, "exec"), vars(module))
            except BaseException:
                del sys.modules[module_name]
                raise
        return getattr(sys.modules[module_name], self.name)


def load_function(model: FunctionModel) -> Function:
    """Import the model's function, which runs the code of its module."""
    if isinstance(model.dynamics, NamedFunction):
        model.dynamics.refuse()
    if callable(model.dynamics):
        return model.dynamics
    file, _, name = model.dynamics.rpartition(":")
    try:
        if file.endswith(".py"):
            function = Script(Path(file).resolve(), name, decode_source(Path(file).read_bytes()))
        else:
            function = resolve_name(model.dynamics)
        inspect.signature(_unwrapped(function)).bind({}, 0, **_options(function, ()))
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Could not load {model.dynamics} as a function (parameters, seed): {_described(error)}"
        ) from error
    return function


def source_checksum(function: Function) -> str | None:
    """Hash the function's source. A lambda or a compiled function gives None."""
    if getattr(function, "__name__", None) == "<lambda>":
        return None
    try:
        source = inspect.getsource(_unwrapped(function))
    except (OSError, TypeError):
        return None
    return hashlib.sha256(source.encode()).hexdigest()


def takes_interventions(function: Function) -> bool:
    """Say whether the function has an argument named `interventions`."""
    try:
        return "interventions" in inspect.signature(_unwrapped(function)).parameters
    except ValueError:  # compiled functions may have no signature
        return False


def run_function(
    function: Function,
    model: FunctionModel,
    values: Values,
    run: int,
    seed: int,
    interventions: tuple[object, ...] = (),
) -> Outcome:
    """Call the function with the values of one `run`.

    Returns:
        The curves (series, days) and "", or else NaN and the error that ended the run.
    """
    parameters = {name: float(values[name][run]) for name in model.arguments}
    options = _options(function, interventions)
    try:
        with deadline(model.time_limit):
            result = function(parameters, seed, **options)
        return _as_curves(result, model), ""
    except (Exception, SystemExit, TimeLimitExceeded) as error:
        return _failure(model, _described(error))


def crash(model: FunctionModel) -> Outcome:
    """Return the outcome of a run that killed its process."""
    late = f", or ran past the time limit of {model.time_limit:g} s" if model.time_limit else ""
    cause = "as by a segmentation fault or for lack of memory"
    return _failure(model, f"The process died, {cause}{late}.")


def _options(function: Function, interventions: tuple[object, ...]) -> dict[str, Any]:
    return {"interventions": interventions} if takes_interventions(function) else {}


def _failure(model: FunctionModel, error: str) -> Outcome:
    return np.full((len(model.observe), model.days), np.nan, np.float32), error


def _as_curves(result: Any, model: FunctionModel) -> NDArray[np.float32]:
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
    if (curves < 0).any():
        raise ValueError("the result has a negative count")
    return curves


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _unwrapped(function: Function) -> Function:
    return function.function() if isinstance(function, Script) else function


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Let a file import its neighbours, as it can when it is run as a script."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
