"""The error for input that a user can mend."""


class InputError(ValueError):
    """Says what was wrong, where, and what to do. The command line ends with status 2."""
