"""Limit how much input is read. Each limit lies well above real use."""

from abm_sandwich.errors import InputError

MAX_FILE_BYTES = 1_000_000_000
MAX_ROWS = 10_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000
MAX_LOCATIONS = 50_000
MAX_STREAMS = 200
MAX_SPAN_YEARS = 60
MAX_POINTS = 20_000_000  # days or weeks of all the curves together, gaps included


def check_limit(amount: float, limit: int, what: str, source: str) -> None:
    """Refuse a source that holds more of something than its limit."""
    if amount > limit:
        raise InputError(
            f"{source} holds more than the limit of {limit:,} {what}. "
            "Split it, or leave out what is not needed."
        )
