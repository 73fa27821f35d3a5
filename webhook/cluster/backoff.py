"""How long to wait after a failure."""

import random

_FIRST_SECONDS = 0.25
_LONGEST_SECONDS = 5.0


def backoff(failures: int, retry_after: float = 0) -> float:
    """Doubles with each failure in a row, with jitter, and is never less than the server asked for."""
    ceiling = min(_FIRST_SECONDS * 2.0 ** min(failures - 1, 10), _LONGEST_SECONDS)
    return max(ceiling * random.uniform(0.5, 1), retry_after)
