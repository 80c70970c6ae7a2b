"""The error for input that a user can mend."""


class InputError(ValueError):
    """Input that the user can mend. The message says what is wrong, where, and what to do.

    It is a `ValueError`. On the command line it ends the program with status 2.
    """
