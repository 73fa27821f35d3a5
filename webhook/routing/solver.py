"""Planning hints on a thread, since one plan can take as long as a hundred of the scheduler's calls."""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# A plan holds the interpreter lock, which the event loop must wait for several times in each request.
# Python's own 5 ms turns would add up, and a second thread would only take more of them.
_TURN_SECONDS = 0.0002
_THREAD = ThreadPoolExecutor(1, "routing", initializer=sys.setswitchinterval, initargs=(_TURN_SECONDS,))


async def off_loop(plan: Callable[[], T]) -> T:
    """`plan` must read only immutable objects. If it is cancelled while it waits its turn, it never runs."""
    return await asyncio.get_running_loop().run_in_executor(_THREAD, plan)
