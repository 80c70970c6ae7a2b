"""Contact networks, as (edges, 2) arrays of agents numbered from 0."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice
from numbers import Real
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.agents import MAX_AGENTS
from abm_sandwich.engine.batch import checked_seed
from abm_sandwich.errors import InputError, whole_number
from abm_sandwich.files import PathLike

Edges = NDArray[np.int32]
Row = tuple[int, list[str]]  # A line's number and its cells.

MAX_EDGES = 100_000_000
MAX_FILE_BYTES = 500_000_000

_SEPARATORS = "\t;|, "
_OPENING_LINES = 200
_MOST_TITLE_ROWS = 5
_COLUMN_NAME = re.compile(r"(source|target|src|dst|from|to|ego|alter)(.?id)?", re.IGNORECASE)


def small_world(
    population: int, neighbours: int, rewiring: float, seed: int | None = None
) -> Edges:
    """Make the (edges, 2) array of a Watts–Strogatz network, with no loops and no edge twice.

    Each agent on a ring is tied to its `neighbours` nearest, half on either side. Then each edge,
    with probability `rewiring`, moves one end to a random agent, unless those two are tied already.
    """
    population = whole_number("population", population, 3, MAX_AGENTS)
    most = min(population - 1, 2 * MAX_EDGES // population)
    neighbours = whole_number("neighbours", neighbours, 2, most)
    if neighbours % 2:
        raise InputError(f"neighbours must be even, half on either side, not {neighbours}.")
    if not (isinstance(rewiring, Real) and 0 <= float(rewiring) <= 1):
        raise InputError(f"rewiring must be from 0 to 1, not {rewiring!r}.")
    rng = np.random.default_rng(checked_seed(seed))

    reach = neighbours // 2
    source = np.repeat(np.arange(population), reach)
    target = (source + np.tile(np.arange(1, reach + 1), population)) % population
    if neighbours < population - 1:
        moving = np.flatnonzero(rng.random(len(source)) < rewiring)
        beyond_reach = rng.integers(reach + 1, population - reach, len(moving))
        pairs = np.stack([source[moving], (source[moving] + beyond_reach) % population])
        _, first = np.unique(pairs.min(axis=0) * population + pairs.max(axis=0), return_index=True)
        target[moving[first]] = pairs[1, first]
    return np.stack([source, target], axis=1, dtype=np.int32)


def read_edges(path: PathLike) -> tuple[Edges, int]:
    """Read a text table with two labels a row, and return its edges and its number of agents.

    Labels are any text. Agents are numbered in the order in which they first appear. A header,
    a title above it, empty rows and lines that start with `# ` are skipped.
    """
    lines = _lines(Path(path))
    opening = lines[:_OPENING_LINES]
    numbers: dict[str, int] = {}
    ends: list[int] = []
    try:
        separator = max(_SEPARATORS, key=lambda sign: _separator_score(opening, sign))
        header_line = _header_line(islice(_rows(opening, separator), _MOST_TITLE_ROWS + 1))
        for line, cells in _rows(lines, separator):
            is_title = not ends and len(cells) == 1 and len(cells[0].split()) > 2
            if line <= header_line or is_title:
                continue
            if len(cells) != 2:
                raise InputError(
                    f"{path}, line {line}: an edge is two labels, not {lines[line - 1]!r:.80}. "
                    "Keep only the two columns of agents."
                )
            ends += [numbers.setdefault(label, len(numbers)) for label in cells]
    except csv.Error as error:
        raise InputError(f"{path} is not a text table: {error}. Save it as CSV.") from None

    _refuse_twin_labels(path, numbers)
    edges = np.array(ends, np.int32).reshape(-1, 2)
    if not header_line and len(edges) > 1 and _starts_with_header(path, list(numbers), edges):
        return edges[1:] - 2, len(numbers) - 2
    if not len(edges):
        raise InputError(f"{path} holds no edges. Give two agents a row, as in 'ann,bob'.")
    return edges, len(numbers)


def _lines(path: Path) -> list[str]:
    from charset_normalizer import from_path

    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes. Pass an array.")
        text = from_path(path).best()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if text is None:
        raise InputError(f"{path} is not a text table. Save it as CSV.")
    lines = unicodedata.normalize("NFKC", str(text)).splitlines()
    return ["" if line.startswith("# ") else line for line in lines]


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    """The filled cells of each line that has any."""
    reader = csv.reader(lines, delimiter=separator)
    for row in reader:
        if cells := [label for cell in row if (label := cell.strip())]:
            yield reader.line_num, cells


def _separator_score(lines: list[str], separator: str) -> float:
    """The rows that it splits. A space counts half, as labels hold spaces too."""
    split = sum(len(cells) > 1 for _, cells in _rows(lines, separator))
    return split / 2 if separator == " " else split


def _header_line(rows: Iterable[Row]) -> int:
    """The line of a header with one of the usual names, or 0."""
    pairs = ((line, cells) for line, cells in rows if len(cells) == 2)
    return next((line for line, cells in pairs if all(map(_COLUMN_NAME.fullmatch, cells))), 0)


def _refuse_twin_labels(path: PathLike, labels: Iterable[str]) -> None:
    spellings: dict[str, str] = {}
    for label in labels:
        if (twin := spellings.setdefault(label.casefold().rstrip("."), label)) != label:
            raise InputError(
                f"{path}: {twin!r} and {label!r} could be one agent or two. "
                "Spell them alike, or give the agents numbers."
            )


def _starts_with_header(path: PathLike, labels: list[str], edges: Edges) -> bool:
    """Whether a first row without the usual names is a header all the same."""
    if edges[0, 1] == 0 or edges[1:].min() < 2 or any(map(str.isdigit, labels[:2])):
        return False
    if all(map(str.isdigit, labels[2:])):
        return True
    raise InputError(
        f"{path}: {labels[0]!r} and {labels[1]!r} appear only in the first row, which could be a "
        "header or an edge. Start the file with the header 'source,target'."
    )
