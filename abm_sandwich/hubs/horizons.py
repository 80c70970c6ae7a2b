"""Find the date from which a hub counts its horizons, which its configuration does not state."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from abm_sandwich.errors import InputError
from abm_sandwich.hubs.config import DATE_COLUMNS, Hub, Round, Target
from abm_sandwich.hubs.model_files import FileName, read_cells
from abm_sandwich.hubs.settings import output_folder

_MODELS_ASKED = 3


def horizon_offsets(hub: Hub, round_: Round) -> dict[str, int]:
    """Return, by target, the days from the round to horizon 0 that the hub's own files show.

    A few models' files are read, from the nearest round. The hub's baseline settles a tie.
    """
    votes: dict[str, Counter[int]] = {}
    for name, path in _nearest_files(hub, round_):
        # One team's broken file must not stop another's submission.
        with suppress(InputError):
            cells = read_cells(path)
            for target in round_.targets:
                shown = shown_offsets(target_rows(cells, target), target, pd.Timestamp(name.date))
                for offset in shown.mode():
                    votes.setdefault(target.name, Counter())[int(offset)] += 1
    return {name: counted.most_common(1)[0][0] for name, counted in votes.items()}


def target_rows(cells: pd.DataFrame, target: Target) -> pd.DataFrame:
    """Return the rows of a model's file that have this target's keys."""
    keys = pd.Series({name: str(value) for name, value in target.keys.items()}, dtype=object)
    return cells[cells.reindex(columns=keys.index).eq(keys).all(axis=1)]


def shown_offsets(cells: pd.DataFrame, target: Target, round_day: pd.Timestamp) -> pd.Series:
    """Return each row's days from the round to horizon 0, or NaN if the row does not tell."""
    column = next((name for name in DATE_COLUMNS if name in cells), None)
    if column is None or "horizon" not in cells or target.step_days is None:
        return pd.Series(index=cells.index, dtype=float)
    dates = pd.to_datetime(cells[column], format="%Y-%m-%d", errors="coerce")
    horizons = pd.to_numeric(cells["horizon"], errors="coerce").astype(float)
    return (dates - round_day).dt.days - target.step_days * horizons


def _nearest_files(hub: Hub, round_: Round) -> Iterator[tuple[FileName, Path]]:
    paths = sorted((hub.folder / output_folder(hub.folder)).glob("*/*"))
    named = [(name, path) for path in paths if (name := FileName.of(path))]
    # A hub may change its convention from one season's set of rounds to the next.
    named = [(n, p) for n, p in named if hub.rounds.get(n.date) is hub.rounds[round_.date]]
    named.sort(
        key=lambda n: ("baseline" not in n[0].model_id.lower(), abs(n[0].date - round_.date))
    )
    by_model: dict[str, tuple[FileName, Path]] = {}
    for name, path in named:
        by_model.setdefault(name.model_id, (name, path))
    yield from list(by_model.values())[:_MODELS_ASKED]
