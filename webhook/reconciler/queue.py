"""A queue of keys to bring up to date. A key waits in it once, and is never worked on twice at a time."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable

import structlog

from snugpack.webhook.cluster.api import ApiError
from snugpack.webhook.cluster.backoff import backoff

_WORKERS = 4  # Enough to hide the API server's latency, and few enough to be no burden on it.
_REFUSED_SECONDS = 30  # A missing permission or a rejected object does not mend in a moment.

log = structlog.get_logger()


class WorkQueue:
    def __init__(self, name: str, settle_seconds: float) -> None:
        """Work on a key starts `settle_seconds` after it is added, so a burst of changes is handled once."""
        self._name, self._settle_seconds = name, settle_seconds
        self._due: asyncio.Queue[str] = asyncio.Queue()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._queued: set[str] = set()
        self._busy: set[str] = set()
        self._failures: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self._timers.keys() | self._queued | self._busy)

    def add(self, key: str, delay: float = 0) -> None:
        """If the key is already waiting, the earlier time holds."""
        loop = asyncio.get_running_loop()
        when = loop.time() + max(delay, self._settle_seconds)
        timer = self._timers.get(key)
        if key not in self._queued and (timer is None or when < timer.when()):
            if timer:
                timer.cancel()
            self._timers[key] = loop.call_at(when, self._release, key)

    async def run(self, work: Callable[[str], Awaitable[None]]) -> None:
        """Until cancelled. A key whose work fails is tried again later, and holds up no other."""
        async with asyncio.TaskGroup() as workers:
            for _ in range(_WORKERS):
                workers.create_task(self._serve(work))

    def _release(self, key: str) -> None:
        del self._timers[key]
        if key in self._busy:
            self.add(key)
        else:
            self._queued.add(key)
            self._due.put_nowait(key)

    async def _serve(self, work: Callable[[str], Awaitable[None]]) -> None:
        while True:
            key = await self._due.get()
            self._queued.remove(key)
            self._busy.add(key)
            try:
                await work(key)
                del self._failures[key]
            except Exception as error:
                self._failures[key] += 1
                self.add(key, backoff(self._failures[key], self._note(key, error)))
            finally:
                self._busy.remove(key)

    def _note(self, key: str, error: Exception) -> float:
        """Log a failure. Returns the least time to wait."""
        if not isinstance(error, ApiError):
            log.exception("cannot reconcile", job=self._name, key=key)
            return _REFUSED_SECONDS
        if error.status not in (404, 409):  # Those only say that our view was a moment behind.
            log.warning("cannot reconcile", job=self._name, key=key, error=str(error))
        return _REFUSED_SECONDS if error.status in (403, 422) else error.retry_after
