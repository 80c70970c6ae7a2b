"""What a disease-informed network learned."""

from dataclasses import dataclass

import pandas as pd

from abm_sandwich.compartmental.problem import Problem

MAX_DRIFT = 0.01
MAX_MISFIT = 0.05
MAX_RELATIVE_ERROR = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class DINNFit:
    """The parameters and trajectories that `fit_dinn` learned.

    Attributes:
        parameters: The learned constants.
        relative_errors: Their standard errors as shares of them; for a varying rate, its smallest.
        losses: The mean square of each kind of residual, before they are weighted.
        drift: The largest gap from a numerical solution, as a share of a compartment's peak.
        settled: Whether the parameters had stopped moving.
        misfits: For each observed compartment, the relative error that persists over time.
        trajectories: The compartments, in the table's units, and the varying rates, by day.
    """

    parameters: dict[str, float]
    relative_errors: dict[str, float]
    losses: dict[str, float]
    drift: float
    settled: bool
    misfits: dict[str, float]
    trajectories: pd.DataFrame
    problem: Problem

    def __repr__(self) -> str:
        values = "".join(f"{name}={value:.6g}, " for name, value in self.parameters.items())
        return "\n".join([f"DINNFit({values}converged={self.converged})", *self.warnings])

    @property
    def converged(self) -> bool:
        """Whether the parameters stopped moving, and the trajectories solve the equations."""
        return self.settled and self.drift < MAX_DRIFT

    @property
    def notes(self) -> tuple[str, ...]:
        """How the table was read."""
        return self.problem.observations.notes

    @property
    def warnings(self) -> tuple[str, ...]:
        """Sentences on a fit that did not converge, misses the data, or leaves a rate open."""
        warnings = []
        if not self.converged:
            cause = (
                "the parameters were still moving"
                if self.drift < MAX_DRIFT
                else f"the trajectories stray {self.drift:.1%} from a solution of the equations"
            )
            warnings.append(
                f"The fit did not converge: {cause}. Do not use it; try more steps, a greater "
                "width or another seed."
            )
        if missed := [name for name, misfit in self.misfits.items() if misfit > MAX_MISFIT]:
            warnings.append(
                f"The fit keeps missing {', '.join(missed)}, by up to "
                f"{max(self.misfits.values()):.0%}. Check that the columns count the people in "
                "each compartment, not new cases, or let a rate vary."
            )
        errors = self.relative_errors
        if loose := [name for name, error in errors.items() if not error < MAX_RELATIVE_ERROR]:
            warnings.append(
                f"The data do not determine {', '.join(loose)}. Observe more compartments, or "
                "give initial values or known parameters."
            )
        return tuple(warnings)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each constant's `estimate` and `standard_error`."""
        rows = [
            (name, value, value * self.relative_errors[name], self.converged)
            for name, value in self.parameters.items()
        ]
        return pd.DataFrame(rows, columns=["parameter", "estimate", "standard_error", "converged"])
