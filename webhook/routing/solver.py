"""Planning hints on a thread, since one plan can take as long as a hundred of the scheduler's calls."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# Plans hold the interpreter lock, so a second thread would only take turns away from the event loop.
_THREAD = ThreadPoolExecutor(max_workers=1, thread_name_prefix="routing")


async def off_loop(plan: Callable[[], T]) -> T:
    """`plan` must read only immutable objects. If it is cancelled while it waits its turn, it never runs."""
    return await asyncio.get_running_loop().run_in_executor(_THREAD, plan)
