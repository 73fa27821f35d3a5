"""How fast hints may be repaired.

Kubernetes' controller answers each of our patches by writing the slice again without hints, which the webhook
puts back. So a patch costs that controller a request, and with no webhook a patch is undone within a second.
"""

import asyncio
import time
from collections.abc import Hashable
from dataclasses import dataclass

_BURST_SECONDS = 10
_FIRST_HOLD_SECONDS = 2
_LONGEST_HOLD_SECONDS = 300
_MEMORY_SECONDS = 2 * _LONGEST_HOLD_SECONDS


class Pace:
    """Lets a burst through, and then holds to a rate."""

    def __init__(self) -> None:
        self._next = float("-inf")

    async def wait(self, per_second: float) -> None:
        now = time.monotonic()
        self._next = max(self._next, now - _BURST_SECONDS) + 1 / per_second
        await asyncio.sleep(max(0, self._next - now))


@dataclass(slots=True)
class _Repair:
    situation: Hashable | None
    """None once it has been counted as undone, or has passed."""
    at: float
    undone: int
    held_until: float = 0


class Holds:
    """Services whose repairs were undone, each held for longer every time that it happens."""

    def __init__(self) -> None:
        self._repairs: dict[str, _Repair] = {}

    def repaired(self, key: str, situation: Hashable, now: float) -> None:
        """`situation` stands for all that the hints were planned from."""
        self._repairs[key] = _Repair(situation, now, self.times_undone(key))

    def observe(self, key: str, situation: Hashable) -> None:
        """A situation that passes and returns, as when a pod flaps, says nothing about the last repair."""
        if (repair := self._repairs.get(key)) and repair.situation != situation:
            repair.situation = None

    def remaining(self, key: str, now: float) -> float:
        """How long a repair must wait. To need one in the same situation means that the last was undone."""
        repair = self._repairs.get(key)
        if repair is None or now > repair.at + _MEMORY_SECONDS:
            self.release(key)
            return 0
        if repair.situation is not None:
            hold = min(_FIRST_HOLD_SECONDS * 4 ** min(repair.undone, 8), _LONGEST_HOLD_SECONDS)
            repair.situation, repair.undone, repair.held_until = None, repair.undone + 1, now + hold
        return max(0, repair.held_until - now)

    def times_undone(self, key: str) -> int:
        return self._repairs[key].undone if key in self._repairs else 0

    def held(self, now: float) -> list[str]:
        return [key for key, repair in self._repairs.items() if repair.held_until > now]

    def release(self, key: str) -> None:
        self._repairs.pop(key, None)
