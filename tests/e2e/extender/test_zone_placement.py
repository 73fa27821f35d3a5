"""Placement that helps routing, measured on the hints that Kubernetes' own slices end up with."""

import random

from snugpack.local.kubelet import kubelets
from snugpack.local.objects import (
    DEPLOYMENTS,
    NODES,
    PODS,
    SERVICES,
    all_bound,
    create_all,
    delete_all,
    until,
)
from tests.builders import node, workload
from tests.e2e.faults.cluster import SLICES

SHARES = {"a": 0.5, "b": 0.3, "c": 0.2}
NODE_COUNT = 80
CAP = 0.2


def deployments(evenly_spread):
    chance = random.Random(1)
    for index in range(20):
        name, cpu = f"app-{index}", chance.choice([500, 1000, 1000, 2000])
        even = {
            "maxSkew": 1,
            "topologyKey": "topology.kubernetes.io/zone",
            "whenUnsatisfiable": "DoNotSchedule",
        }
        spread = [even | {"labelSelector": {"matchLabels": {"app": name}}}] * evenly_spread
        yield workload(name=name, replicas=3 + index % 10, cpu=f"{cpu}m", topologySpreadConstraints=spread)


def in_zone_share(endpoints):
    """As kube-proxy would route: to the endpoints hinted for the zone, or to all if there are none."""
    share, loads = 0, [0] * len(endpoints)
    for zone, traffic in SHARES.items():
        hinted = [
            i for i, e in enumerate(endpoints) if {"name": zone} in e.get("hints", {}).get("forZones", ())
        ]
        targets = hinted or range(len(endpoints))
        for index in targets:
            loads[index] += traffic / len(targets)
            share += traffic / len(targets) * (endpoints[index]["zone"] == zone)
    return share if max(loads) * len(endpoints) <= 1 + CAP + 1e-9 else None


async def deploy(api, evenly_spread):
    """The mean in-zone share of the Services, and the nodes in use."""
    wanted = list(deployments(evenly_spread))
    replicas = sum(deployment["spec"]["replicas"] for deployment in wanted)
    await create_all(api, DEPLOYMENTS, wanted)
    placed = await all_bound(api, replicas)

    async def settled_shares():
        slices = [item["endpoints"] for item in (await api.get(SLICES))["items"] if item["endpoints"]]
        ready = {
            e["targetRef"]["name"] for endpoints in slices for e in endpoints if e["conditions"]["ready"]
        }
        shares = list(map(in_zone_share, slices))
        return ready == placed.keys() and len(shares) == len(wanted) and None not in shares and shares

    shares = await until(settled_shares)
    return sum(shares) / len(shares), len(set(placed.values()))


async def test_replicas_follow_the_traffic_for_few_more_nodes(plane, api):
    zones = [zone for zone, share in SHARES.items() for _ in range(round(share * NODE_COUNT))]
    await create_all(api, NODES, (node(f"n{i:02}", zone=zone) for i, zone in enumerate(zones)))
    # A spread constraint leaves a choice for the odd replicas, which must not get our help either.
    config = plane.write("config.yaml", "packing: {helpRouting: false}")
    server = plane.serve(config=config)
    plane.register_webhooks(server)
    plane.extended_scheduler(server)
    plane.controllers("deployment", "replicaset", "endpointslice")
    for name in (deployment["metadata"]["name"] for deployment in deployments(False)):
        metadata = {"name": name, "labels": {"snugpack.dev/routing": "Capped"}}
        await api.create(
            SERVICES, {"metadata": metadata, "spec": {"selector": {"app": name}, "ports": [{"port": 80}]}}
        )

    async def is_empty():
        for path in (DEPLOYMENTS, DEPLOYMENTS.replace("deployments", "replicasets"), PODS):
            await delete_all(api, path)
        return server.metric("snugpack_pods") + server.metric("snugpack_reservations") == 0

    async with kubelets(api):
        even_share, even_nodes = await deploy(api, evenly_spread=True)
        config.write_text("packing: {helpRouting: true}")
        await until(lambda: "config reloaded" in server.log.read_text())
        await until(is_empty)
        share, nodes = await deploy(api, evenly_spread=False)
    print(f"even: {even_share:.1%} in zone on {even_nodes} nodes; snugpack: {share:.1%} on {nodes}")
    assert share >= even_share + 0.08
    assert nodes <= even_nodes * 1.03
