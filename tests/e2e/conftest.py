"""A real control plane for each test module, cleared after each test."""

from pathlib import Path

import pytest

from snugpack.local.objects import clear
from snugpack.local.plane import control_plane
from snugpack.webhook.cluster.api import connect


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.cluster)


@pytest.fixture(scope="module")
def plane():
    with control_plane() as running:
        yield running


@pytest.fixture
async def api(plane):
    """An admin's client. Afterwards, the test's own processes are ended and its objects deleted."""
    earlier = len(plane.processes)
    async with connect(plane.access) as client:
        yield client
        for process in plane.processes[earlier:]:
            print(f"--- {process.log.name}", *process.log.read_text().splitlines()[-10:], sep="\n")
        plane.end_processes(keep=earlier)
        await clear(client)
