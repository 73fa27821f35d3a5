"""Every fault once, in a seeded order. `make faults` goes on for 20 minutes."""

import os
import random
import time

from snugpack.local.kubelet import kubelets
from tests.e2e.faults.cluster import Cluster
from tests.e2e.faults.faults import FAULTS
from tests.e2e.faults.proxy import proxy_to

MINUTES = float(os.environ.get("FAULT_MINUTES", "0"))
SEED = int(os.environ.get("FAULT_SEED", "1"))


async def test_the_cluster_works_through_every_fault_and_snugpack_recovers(plane, api):
    order, started = random.Random(SEED), time.monotonic()
    async with proxy_to(plane) as proxy, kubelets(api):
        cluster = Cluster(plane, api, proxy, random.Random(SEED))
        await cluster.start()
        await cluster.recovers()
        while True:
            for fault in order.sample(FAULTS, len(FAULTS)):
                print(f"{time.monotonic() - started:5.0f} s  {fault.__name__}")
                async with cluster.busy():
                    await fault(cluster)
                await cluster.recovers()
            if time.monotonic() > started + 60 * MINUTES:
                break
    for process in (cluster.server, cluster.reconciler):
        assert "Traceback" not in process.log.read_text()
