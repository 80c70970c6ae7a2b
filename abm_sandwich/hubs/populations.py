"""Find the populations of a hub's locations, which a hub need not list."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from abm_sandwich.data.readers.locations import location_key
from abm_sandwich.data.readers.populations import population_column, scan_populations
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.errors import InputError

_FOLDERS = ("auxiliary-data", "supporting-files")
_USUAL_FILE = "locations.csv"


def hub_populations(folder: Path, locations: Collection[str]) -> dict[str, int]:
    """Return the population of each of these locations that a table beside the hub's data gives."""
    paths = [path for name in _FOLDERS for path in sorted((folder / name).glob("*.csv"))]
    found: dict[str, int] = {}
    for path in paths:
        if path.name == _USUAL_FILE:
            found |= _listed(path, locations)
        elif "pop" in path.stem.lower() or "location" in path.stem.lower():
            with suppress(InputError):
                found = _listed(path, locations) | found
    return found


def _listed(path: Path, locations: Collection[str]) -> dict[str, int]:
    table = read_table(path)
    if (column := population_column(table)) is None:
        return {}
    sizes = scan_populations(table[column]).exact()
    names = {location_key(name): name for name in locations}
    # Other columns may name locations too, as that of each city's state does.
    keys = max(
        (cells.map(location_key) for _, cells in table.items()),
        key=lambda cells: len(names.keys() & set(cells)),
    )
    is_usable = keys.isin(names) & ~keys.duplicated(keep=False) & (sizes >= 1)
    return {names[k]: round(n) for k, n in zip(keys[is_usable], sizes[is_usable], strict=True)}
