"""Hold what a user can say about a case file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from abm_sandwich.data.readers.populations import Populations
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import Day, as_day


@dataclass(frozen=True, kw_only=True)
class Options:
    """Holds the arguments of `read_epicurves`.

    If the numbers `may_rise`, they are never refused as running totals.
    """

    population: Populations = field(default_factory=lambda: Populations(None))
    date_column: str | None = None
    count_column: str | None = None
    location_column: str | None = None
    reported_column: str | None = None
    as_of_column: str | None = None
    companions: Mapping[str, str] = field(default_factory=dict)
    covariates: Sequence[str] = ()
    where: Mapping[str, object] = field(default_factory=dict)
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

    @classmethod
    def of(cls, **arguments: Any) -> Options:
        """Take arguments that may be None, a day as text, or one name in place of a list."""
        given = {name: value for name, value in arguments.items() if value is not None}
        for name in given.keys() & {"until", "as_of"}:
            given[name] = as_day(given[name])
        for name in given.keys() & {"covariates", "locations"}:
            given[name] = [given[name]] if isinstance(given[name], str) else given[name]
        given["population"] = Populations(given.get("population"))
        options = cls(**given)
        if options.line_list and (options.cumulative or options.wide):
            raise InputError("A line list has one row a case; it cannot be cumulative or wide too.")
        return options
