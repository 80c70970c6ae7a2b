"""The kinds of stream through which infections are seen, such as admissions or deaths."""

import re
from functools import cache

CASES = "cases"
# Words that tell a kind. The first that matches wins, so "hospital deaths" are deaths.
_WORDS = {
    "deaths": r"deaths?|dead|died|deceased|fatalit\w+|mortality",
    "admissions": r"admissions?|admitted|admits|hosp|hospitali[sz]\w+|icu|intensive care|sari"
    r"|beds|occupancy|census",
    "wastewater": r"waste ?water|sewage|wval|viral load",
    "visits": r"visits?|ed|emergency|consultations?|attendances?",
}


@cache
def stream_kind(name: str) -> str:
    """Tell a stream's kind from its header, its unit or a hub's target. The default is cases."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).casefold()
    return next((k for k, signs in _WORDS.items() if re.search(rf"\b({signs})\b", words)), CASES)
