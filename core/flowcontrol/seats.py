"""How the API server divides its concurrency among the priority levels."""

from typing import NamedTuple

from snugpack.core.flowcontrol.objects import FlowControl


class Seats(NamedTuple):
    nominal: int
    lendable: int
    """How many of them busier levels may borrow while this one leaves them idle."""


def seats(control: FlowControl, total: int) -> dict[str, Seats | None]:
    """Each level's part of `total`, the server's two in-flight limits added. None is unlimited."""
    all_shares = sum(level.shares for level in control.levels.values()) or 1
    result: dict[str, Seats | None] = {}
    for name, level in control.levels.items():
        nominal = -(-total * level.shares // all_shares)
        # Go rounds a half up, where Python's `round` would go to the even number.
        lendable = (nominal * (level.limits.lendable_percent or 0) + 50) // 100
        result[name] = None if level.exempt else Seats(nominal, lendable)
    return result
