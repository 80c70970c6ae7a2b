"""The colours and lines of all figures. Colours are Okabe and Ito's, for colour-blind readers."""

import numpy as np

BLUE, VERMILION, GREEN, ORANGE, PURPLE = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7"
INK, GREY, SILVER, PALE = "#1F2933", "#7B8794", "#BFC5CC", "#E4E7EB"
# Colours and dashes. No two scenarios have both alike.
SCENARIO_LINES = [(c, d) for d in ("-", "-.", ":", "--") for c in (GREEN, ORANGE, PURPLE, INK)]
SEASON_DASHES = ("-", "--", ":")
UNCHANGED_LINE = VERMILION, "--"
STREAM_COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, INK, GREY)
_YOUNG_TO_OLD = (ORANGE, GREEN, BLUE, PURPLE, INK)


def age_colours(groups: int) -> list[str]:
    """Return colours that run in order from the youngest group to the oldest."""
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in _YOUNG_TO_OLD]).T
    along = np.linspace(0, len(_YOUNG_TO_OLD) - 1, groups)
    mixed = np.array([np.interp(along, np.arange(len(c)), c) for c in channels], np.uint8)
    return [f"#{colour.tobytes().hex()}" for colour in mixed.T]
