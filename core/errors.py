"""The one error that means "the input is wrong", as opposed to a fault of ours."""

import contextlib
from collections.abc import Iterator


class InputError(ValueError):
    """Bad input. The message names the place and the cause, and is shown to the user as it is."""


@contextlib.contextmanager
def at(place: str) -> Iterator[None]:
    """Put `place` before the message of any bad input, or unreadable file, met inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except OSError as error:
        raise InputError(f"{place}: {error.strerror or error}") from None
