"""Placement that helps routing: which zone a new pod's Services need an endpoint in most."""

from collections import defaultdict

from snugpack.core.objects import Pod
from snugpack.core.packing.ledger import Ledger
from snugpack.core.packing.tenant import Tenant
from snugpack.core.routing.placement import zone_shortfalls
from snugpack.webhook.routing.backends import Backends


def zone_ranks(backends: Backends, ledger: Ledger, pod: Pod, tenant: Tenant) -> dict[str, float]:
    """Lower is needier. Empty unless the pod backs a routed Service; if it backs several, each has a say."""
    ranks: dict[str, float] = defaultdict(float)
    for service in backends.backed_by(pod.metadata.namespace, pod.metadata.labels):
        weight = sum(service.shares.values()) or 1
        for zone, shortfall in zone_shortfalls(
            service.shares, ledger.peers(tenant, service.selector)
        ).items():
            ranks[zone] -= shortfall / weight
    return ranks
