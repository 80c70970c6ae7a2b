"""Hold what a user can say about a case file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from abm_sandwich.data.readers.populations import Populations, read_populations
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import Day, as_day


@dataclass(frozen=True, kw_only=True)
class Options:
    """Holds the arguments of `read_epicurves`. Numbers that `may_rise` are not taken for totals."""

    population: Populations = field(default_factory=Populations)
    date_column: str | None = None
    count_column: Sequence[str] = ()
    location_column: Sequence[str] = ()
    stream_column: str | None = None
    age_column: str | None = None
    imported_column: str | None = None
    reported_column: str | None = None
    as_of_column: str | None = None
    companions: Mapping[str, str] = field(default_factory=dict)
    covariates: Sequence[str] = ()
    where: Mapping[str, Sequence[object]] = field(default_factory=dict)
    cumulative: bool | None = None
    line_list: bool = False
    wide: bool = False
    until: Day | None = None
    as_of: Day | None = None
    locations: Sequence[str] = ()
    date_order: str | None = None
    weeks: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    on_error: Callable[[str, str], object] | None = None
    may_rise: bool = False
    # The series of a user's model, whose columns are the counts unless others are named.
    observed: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("count_column", "location_column", "covariates", "locations"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        if self.line_list and (self.cumulative or self.wide):
            raise InputError("A line list has one row a case; it cannot be cumulative or wide too.")

    @classmethod
    def of(cls, **arguments: Any) -> Options:
        """Take arguments that may be None, or a day as text."""
        given = {name: value for name, value in arguments.items() if value is not None}
        given |= {name: as_day(given[name]) for name in given.keys() & {"until", "as_of"}}
        given["population"] = read_populations(given.get("population"))
        given["where"] = {
            name: list(values) if isinstance(values, list | tuple | set) else [values]
            for name, values in given.get("where", {}).items()
        }
        return cls(**given)
