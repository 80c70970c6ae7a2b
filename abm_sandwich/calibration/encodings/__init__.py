"""How each kind of model is put to the network: its inputs, and the coordinates of its density."""

from abm_sandwich.calibration.encodings.curves import CurveEncoding, FunctionEncoding
from abm_sandwich.calibration.encodings.encoding import Encoding
from abm_sandwich.calibration.encodings.exact import ExactEncoding
from abm_sandwich.calibration.encodings.nearby import NearbyEncoding
from abm_sandwich.calibration.encodings.partial_curves import PartialFunctionEncoding
from abm_sandwich.calibration.encodings.reports import ReportEncoding
from abm_sandwich.model.functions import FunctionModel
from abm_sandwich.model.kinds import CurveModel, PartialCurveModel, SurveillanceModel
from abm_sandwich.model.model import Model


def encoding_for(model: Model) -> Encoding:
    """Choose the encoding for this kind of model."""
    if isinstance(model, SurveillanceModel):
        return ReportEncoding(model)
    if isinstance(model, PartialCurveModel):
        return ExactEncoding(model)
    if isinstance(model, CurveModel):
        return CurveEncoding(model)
    assert isinstance(model, FunctionModel)
    if model.near:
        return NearbyEncoding(model, model.near)
    is_whole = model.least_points == model.points
    return FunctionEncoding(model) if is_whole else PartialFunctionEncoding(model)
