"""What a user can say about a case file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from abm_sandwich.model.days import Day


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `read_epicurves` that its stages share."""

    date_column: str | None
    count_column: str | None
    location_column: str | None
    reported_column: str | None
    companions: Mapping[str, str]
    covariates: Sequence[str]
    where: Mapping[str, object]
    cumulative: bool | None
    line_list: bool
    wide: bool
    until: Day | None
    date_order: str | None
    weeks: str | None
    decimal: str | None
