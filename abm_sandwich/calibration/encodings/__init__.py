"""How each kind of model is put to the network: its inputs, and the coordinates of its density."""

from abm_sandwich.calibration.encodings.curves import CurveEncoding, FunctionEncoding
from abm_sandwich.calibration.encodings.encoding import Encoding
from abm_sandwich.calibration.encodings.exact import ExactEncoding
from abm_sandwich.calibration.encodings.format_1 import FirstReportEncoding
from abm_sandwich.calibration.encodings.nearby import NearbyEncoding
from abm_sandwich.calibration.encodings.partial_curves import PartialFunctionEncoding
from abm_sandwich.calibration.encodings.reports import ReportEncoding
from abm_sandwich.model.functions import FunctionModel
from abm_sandwich.model.kinds import CurveModel, PartialCurveModel, SurveillanceModel
from abm_sandwich.model.model import Model

# The meaning of the inputs and coordinates is part of a calibrator's format.
FORMAT_VERSION = 2


def encoding_for(model: Model, version: int = FORMAT_VERSION) -> Encoding:
    """Choose the encoding for this kind of model, in a calibrator of this format version."""
    if isinstance(model, SurveillanceModel):
        return FirstReportEncoding(model) if version == 1 else ReportEncoding(model)
    if isinstance(model, PartialCurveModel):
        return ExactEncoding(model)
    if isinstance(model, CurveModel):
        return CurveEncoding(model)
    assert isinstance(model, FunctionModel)
    if model.near:
        return NearbyEncoding(model, model.near)
    is_whole = model.least_points == model.points
    return FunctionEncoding(model) if is_whole else PartialFunctionEncoding(model)
