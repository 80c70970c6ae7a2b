"""The error for input that a user can mend."""

from numbers import Integral, Real


class InputError(ValueError):
    """Input that the user can mend. The message says what is wrong, where, and what to do.

    It is a `ValueError`. On the command line it ends the program with status 2.
    """


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """Return `value` as an integer from `low` to `high`, or raise an error that names it.

    A float such as 4.0 is taken, since that is how R and many files give whole numbers.
    """
    if isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer():
        value = int(float(value))
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return int(value)
