"""Choose the series that can be forecast, and give them one forecast origin."""

from collections.abc import Sequence

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import by_stream, key_columns, rows_by, series_name
from abm_sandwich.data.snapshots import last_day
from abm_sandwich.data.vintages import last_report
from abm_sandwich.model.days import day_number

# After this long with no report, a whole wave may have come and gone unseen.
STALE_WEEKS = 8
_EMPTY, _ZERO = "has no reports", "is constant at 0"


def share_origin(curves: Sequence[Epicurve]) -> tuple[list[Epicurve], list[str]]:
    """Extend the curves to the last date of any, and return them with notes on the late ones.

    A late series gets missing counts up to that date, and a note of its own too. A stale one,
    whose last report is more than eight weeks before the latest of all, is left out, and so is a
    stream that says nothing of a location. A location with no report at all is kept, for
    calibration to refuse.
    """
    columns = key_columns(curves)
    curves, notes = without_idle_streams(curves)
    notes = [note for note in notes if note not in curves[0].notes]  # as reading has told them
    origin = last_day(curves)
    lasts = [last_report([curve]) for curve in curves]
    latest = max((day_number(last) for last in lasts if last is not None), default=0)
    stream_lasts = {name: last_report(own) for name, own in by_stream(curves).items()}
    current = []
    for curve, last in zip(curves, lasts, strict=True):
        behind = 0 if last is None else latest - day_number(last)
        # A stream that is late everywhere needs only one note.
        is_whole_stream = len(stream_lasts) > 1 and last == stream_lasts[curve.stream]
        name = f"The stream {curve.stream!r}" if is_whole_stream else series_name(curve, columns)
        if behind > 7 * STALE_WEEKS:
            notes.append(
                f"{name} is stale and gets no forecast: its last report, of {last}, is "
                f"more than {STALE_WEEKS} weeks before the others'."
            )
            continue
        curve = curve.between(0, curve.days_to(origin) // curve.step_days + 1)
        if behind:
            notes.append(
                f"{name} is late: its last report is of {last}. Its forecast starts "
                f"after {curve.end}, with the time since that report treated as missing."
            )
            curve = curve.with_note(notes[-1])
        current.append(curve)
    return current, list(dict.fromkeys(notes))


def is_stale(stream: str, curves: Sequence[Epicurve]) -> bool:
    """Say whether a stream is so far behind the others everywhere that it gets no forecast."""
    own, latest = last_report(by_stream(curves)[stream]), last_report(curves)
    return bool(own and latest and day_number(latest) - day_number(own) > 7 * STALE_WEEKS)


def without_idle_streams(curves: Sequence[Epicurve]) -> tuple[list[Epicurve], list[str]]:
    """Leave out each stream where it is empty or stuck at one value, with a note on each.

    A stream of zeros only gets the note, since deaths may be yet to come. A location whose
    streams are all idle keeps the first that has a report.
    """
    kept, notes = set(), []
    for rows in rows_by(curves, "location").values():
        location = curves[rows[0]].name
        streams = by_stream([curves[row] for row in rows])
        faults = {name: _why_idle(own) for name, own in streams.items() if len(streams) > 1}
        idle = [name for name, fault in faults.items() if fault not in ("", _ZERO)]
        if len(idle) == len(streams):
            idle.remove(min(idle, key=lambda name: faults[name] == _EMPTY))
        kept |= {row for row in rows if curves[row].stream not in idle}
        for name, fault in faults.items():
            outcome = ", and is left out there" if name in idle else ""
            notes += [f"The stream {name!r} {fault} in {location}{outcome}."] if fault else []
    return [curves[row] for row in sorted(kept)], notes


def _why_idle(curves: Sequence[Epicurve]) -> str:
    ranges = np.array([(np.fmin.reduce(c.counts), np.fmax.reduce(c.counts)) for c in curves])
    if (ranges[:, 1] > ranges[:, 0]).any():
        return ""
    return _EMPTY if np.isnan(ranges).all() else "is constant" if np.nansum(ranges) else _ZERO
