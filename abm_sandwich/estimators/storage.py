"""Fitted heads as one safetensors file: arrays, and JSON that describes them. No pickle."""

from __future__ import annotations

import json
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from abm_sandwich.errors import InputError
from abm_sandwich.estimators.error_correction import ErrorCorrection
from abm_sandwich.estimators.mechanistic_penalty import MechanisticPenalty
from abm_sandwich.estimators.network import NetworkRegressor
from abm_sandwich.estimators.perceptron import Perceptron, Scaling
from abm_sandwich.estimators.predictions_as_feature import PredictionsAsFeature
from abm_sandwich.files import PathLike
from abm_sandwich.weight_files import check_version, read_arrays, write_arrays

FORMAT = "abm-sandwich head"
VERSION = 2

_CLASSES: dict[str, type[BaseEstimator]] = {
    kind.__name__: kind
    for kind in (ErrorCorrection, PredictionsAsFeature, MechanisticPenalty, NetworkRegressor)
}
_FITTED = ("n_features_in_", "feature_names_in_", "penalty_", "estimator_")


def save_head(head: BaseEstimator, path: PathLike) -> None:
    """Save a fitted head, or a `NetworkRegressor`. A learner from elsewhere is refused."""
    description = json.dumps(head, default=_describe)
    check_is_fitted(head)
    network = _network_owner(head).network_
    arrays = {**asdict(network.scaling), "readout": network.readout}
    arrays |= {f"layer.{index}": layer for index, layer in enumerate(network.layers)}
    write_arrays(arrays, {"format": FORMAT, "version": str(VERSION), "head": description}, path)


def load_head(path: PathLike) -> Any:
    """Read the fitted estimator that `save_head` wrote. This runs no code from the file."""
    remedy = "Give a file that save_head wrote."
    arrays, metadata = read_arrays(path, remedy)
    if metadata.get("format") != FORMAT:
        raise InputError(f"{path} holds no head. {remedy}")
    try:
        check_version(path, int(metadata["version"]), VERSION, metadata)
        head = json.loads(metadata["head"], object_hook=_rebuild)
        _network_owner(head).network_ = _perceptron(arrays)
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or save_head did not write it: {error}") from error
    return head


def _network_owner(head: Any) -> NetworkRegressor:
    return head if isinstance(head, NetworkRegressor) else _network_owner(head.estimator_)


def _describe(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if type(value) not in _CLASSES.values():
        raise InputError(
            f"A {type(value).__name__} cannot be saved without pickle. Use NetworkRegressor as "
            "the learner, or store the head with your learner's own tools."
        )
    fitted = {name: getattr(value, name) for name in _FITTED if hasattr(value, name)}
    return {"class": type(value).__name__, **value.get_params(deep=False), **fitted}


def _rebuild(description: dict[str, Any]) -> BaseEstimator:
    kind = _CLASSES[description.pop("class")]
    fitted = {name: description.pop(name) for name in _FITTED if name in description}
    estimator = kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in description.items()})
    for name, value in fitted.items():
        setattr(estimator, name, np.array(value, object) if isinstance(value, list) else value)
    return estimator


def _perceptron(arrays: dict[str, NDArray[Any]]) -> Perceptron:
    scaling = Scaling(**{field.name: arrays.pop(field.name) for field in fields(Scaling)})
    readout = arrays.pop("readout")
    return Perceptron(scaling, tuple(arrays[f"layer.{i}"] for i in range(len(arrays))), readout)
