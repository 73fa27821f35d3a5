"""Errors that the user can act on, as opposed to faults of ours."""

import contextlib
from collections.abc import Iterator


class ReportedError(Exception):
    """Its message is shown to the user as it is, with no traceback."""


class InputError(ReportedError, ValueError):
    """Bad input. The message names the place and the cause."""


@contextlib.contextmanager
def at(place: str) -> Iterator[None]:
    """Put `place` before the message of any bad input, or unreadable file, met inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except OSError as error:
        raise InputError(f"{place}: {error.strerror or error}") from None
