"""What the check of one calibration found."""

from __future__ import annotations

from dataclasses import dataclass, replace

_SEVERITY = ("", "short", "no_cases", "outlier", "incomplete", "misfit")
_WIDENED = "The results are widened towards the prior, and are no basis for a decision."


@dataclass(frozen=True)
class FitCheck:
    """The result of checking one curve against the model.

    `flag` is empty, or the first that applies of "misfit", "incomplete", "outlier", "no_cases" and
    "short". A posterior that is not trusted has been widened towards the prior.
    """

    flag: str = ""
    warnings: tuple[str, ...] = ()
    is_trusted: bool = True

    def with_warning(self, flag: str, warning: str) -> FitCheck:
        """Add a warning, and raise the flag if the new one is more severe."""
        worst = max(self.flag, flag, key=_SEVERITY.index)
        return replace(self, flag=worst, warnings=(*self.warnings, warning))

    def untrusted(self, reason: str) -> FitCheck:
        """Mark the fit as a misfit that cannot be trusted. Only the first reason is kept."""
        if not self.is_trusted:
            return self
        return replace(self.with_warning("misfit", f"{reason} {_WIDENED}"), is_trusted=False)
