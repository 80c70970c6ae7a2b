"""Figures of a disease-informed network's fit."""

import math

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from abm_sandwich.compartmental.dinn_fit import DINNFit


def plot_trajectory(fit: DINNFit, name: str, ax: Axes) -> Axes:
    """Draw one learned compartment with its observations, or one varying rate."""
    observations, learned = fit.problem.observations, fit.trajectories[name]
    if name in observations.names:
        ax.plot(observations.to_frame()[name], ".", color="0.55", label="Observed")
    ax.plot(learned, color="#0072B2", label="Learned")

    if name in fit.problem.varying:
        ax.set(title=f"{name}(t)", ylabel="Rate per day", ylim=(0, 1.15 * learned.max()))
    else:
        ax.set_title(name if name in observations.names else f"{name} (not observed)")
        ax.set_ylabel("Share of the population" if observations.unit == 1 else "People")
    ax.set_xlabel(learned.index.name.capitalize())
    if learned.index.name == "date":
        dates = AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(dates)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(dates))
    return ax


def dinn_figure(fit: DINNFit) -> Figure:
    """Draw a figure with a panel for each compartment and each varying rate."""
    names = list(fit.trajectories)
    columns = math.ceil(math.sqrt(len(names)))
    rows = math.ceil(len(names) / columns)
    figure = Figure(figsize=(4.2 * columns, 3 * rows + 0.4), layout="constrained")
    for position, name in enumerate(names, 1):
        plot_trajectory(fit, name, figure.add_subplot(rows, columns, position))
    figure.axes[names.index(fit.problem.observations.names[0])].legend()
    figure.suptitle("Disease-informed network" + ("" if fit.converged else ": did not converge"))
    return figure
