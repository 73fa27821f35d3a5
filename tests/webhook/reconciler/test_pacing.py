import asyncio

import pytest

from snugpack.webhook.reconciler.pacing import Holds, Pace


def test_a_repair_that_keeps_being_undone_waits_longer_each_time():
    holds, now, waits = Holds(), 0, []
    for _ in range(6):
        holds.repaired("web", "same", now)
        waits.append(holds.remaining("web", now))
        assert holds.held(now) == ["web"]
        now += waits[-1]
        assert holds.remaining("web", now) == 0
    assert waits == [2, 8, 32, 128, 300, 300]


def test_a_situation_that_passed_and_returned_is_repaired_at_once():
    holds = Holds()
    holds.repaired("web", "ready", 0)
    holds.observe("web", "unready")
    holds.observe("web", "ready")
    assert holds.remaining("web", 0) == 0


def test_a_hold_outlasts_changes_until_it_is_released():
    holds = Holds()
    holds.repaired("web", "before", 0)
    holds.observe("web", "before")
    assert holds.remaining("web", 0) == 2
    holds.observe("web", "after")
    assert holds.remaining("web", 1) == 1
    holds.release("web")
    assert holds.remaining("web", 1) == 0


def test_a_repair_that_held_for_long_is_forgotten():
    holds = Holds()
    holds.repaired("web", "same", 0)
    assert holds.remaining("web", 3600) == 0


async def test_a_burst_passes_and_the_rest_is_spaced(monkeypatch):
    waits = []

    async def note(seconds):
        waits.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", note)
    monkeypatch.setattr("time.monotonic", lambda: 1000.0)
    pace = Pace()
    for _ in range(22):
        await pace.wait(per_second=2)
    assert waits == pytest.approx([0] * 20 + [0.5, 1])
