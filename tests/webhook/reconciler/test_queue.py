import asyncio
import contextlib

from snugpack.local.objects import until
from snugpack.webhook.cluster.api import ApiError
from snugpack.webhook.reconciler.queue import WorkQueue


@contextlib.asynccontextmanager
async def working(work):
    queue = WorkQueue("test", 0.001)
    task = asyncio.create_task(queue.run(work))
    yield queue
    task.cancel()


async def test_changes_during_work_cause_one_more_turn_and_never_two_at_once():
    turns, go_on = [], asyncio.Event()

    async def work(key):
        turns.append(key)
        await go_on.wait()

    async with working(work) as queue:
        queue.add("web")
        await until(lambda: turns)
        for key in ("web", "web", "web", "other"):
            queue.add(key)
        await until(lambda: "other" in turns)
        assert turns == ["web", "other"]
        go_on.set()
        await until(lambda: not queue)
        assert turns == ["web", "other", "web"]


async def test_a_failure_is_retried_and_a_bug_in_one_key_holds_up_no_other():
    turns = []

    async def work(key):
        turns.append(key)
        if key == "bug":
            raise ZeroDivisionError
        if turns.count(key) == 1:
            raise ApiError(500, "try again")

    async with working(work) as queue:
        queue.add("bug")
        queue.add("web", delay=3600)
        queue.add("web")
        await until(lambda: turns.count("web") == 2)
        assert "bug" in turns and len(queue) == 1
