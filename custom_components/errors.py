"""Errors that a user can mend, which the command prints without a traceback."""


class InputError(ValueError):
    """A file or setting cannot be used. The message names it and the cause."""


class ScanError(InputError):
    """A scan cannot be read as Hounsfield units at known patient coordinates."""
