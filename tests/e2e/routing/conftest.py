import pytest

from snugpack.local.kubelet import kubelets
from snugpack.local.plane import control_plane
from tests.e2e.routing.cluster import Cluster


@pytest.fixture(scope="package")
def plane():
    with control_plane() as running:
        yield running


@pytest.fixture(scope="package")
def controllers(plane):
    return plane.controllers("endpointslice", "deployment", "replicaset")


@pytest.fixture
async def cluster(plane, controllers, api):
    made = Cluster(plane, api)
    for zone in "abc":
        await made.add_node(zone, zone, addresses=[{"type": "InternalIP", "address": "10.255.0.1"}])
    async with kubelets(api):
        yield made
