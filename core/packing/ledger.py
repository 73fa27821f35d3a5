"""Who takes which room: the pods that are bound, and holds for the choices we have just made.

The watch lags the scheduler in every burst, so a choice is held by pod UID until the pod is seen
bound or gone, or `HOLD_SECONDS` pass. A UID is charged at most once, as a hold or as a bound pod.
"""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import TypeVar

import msgspec

from snugpack.core.packing.fleet import Fleet
from snugpack.core.packing.mix import Mix
from snugpack.core.packing.tenant import Tenant

Key = TypeVar("Key")
Spread = dict[int, int]
"""How many pods of a group each node's row holds."""

# Longer than kube-scheduler's longest back-off (10 s), and than a stalled watch takes to be noticed.
HOLD_SECONDS = 30.0


class Ledger:
    """Times are seconds on the clock that pods' creation times use."""

    def __init__(self) -> None:
        self.fleet = Fleet()
        self.mix = Mix()
        self.bound: dict[str, Tenant] = {}
        self.holds: OrderedDict[str, tuple[Tenant, float]] = OrderedDict()
        self._by_owner: dict[str, Spread] = {}
        self._by_labels: dict[str, dict[bytes, Spread]] = {}

    def bind(self, uid: str, tenant: Tenant, now: float) -> str | None:
        """Record a pod seen on its node. Returns the node that was held for it, if any."""
        held = self.release(uid) if self.holds else None
        old = self.bound.get(uid)
        if old is None:
            if held is None:
                self.announce(tenant, now)
        elif old == tenant:
            return held
        else:
            self._charge(old, -1)
        self.bound[uid] = tenant
        self._charge(tenant, 1)
        return held

    def remove(self, uid: str, now: float) -> None:
        """Free the room of a pod that was deleted or has finished."""
        self.release(uid)
        if tenant := self.bound.pop(uid, None):
            self._charge(tenant, -1)
            if not tenant.daemon:
                self.mix.left(tenant, now)

    def announce(self, tenant: Tenant, now: float) -> None:
        """Let the mix learn of a pod. Call it before a pod's first hold; `bind` does so for others."""
        if not tenant.daemon:
            self.mix.arrived(tenant, now)

    def hold(self, uid: str, tenant: Tenant, node: str, now: float) -> None:
        self.release(uid)
        if uid not in self.bound:
            tenant = msgspec.structs.replace(tenant, node=node)
            self.holds[uid] = tenant, now + HOLD_SECONDS
            self._charge(tenant, 1)

    def release(self, uid: str) -> str | None:
        """Drop a pod's hold. Returns the node that was held, if any."""
        if (hold := self.holds.pop(uid, None)) is None:
            return None
        self._charge(hold[0], -1)
        return hold[0].node

    def expire(self, now: float) -> int:
        """Drop the holds whose time is up, and count them."""
        before = len(self.holds)
        while self.holds:
            uid, (_, deadline) = next(iter(self.holds.items()))
            if deadline > now:
                break
            self.release(uid)
        return before - len(self.holds)

    def replicas(self, owner: str) -> Spread:
        """Where a controller's pods are, held ones included."""
        return self._by_owner.get(owner, {})

    def selected(self, namespace: str, selector: Mapping[str, str]) -> Iterator[Spread]:
        """Where the pods that a Service's selector matches are, held ones included."""
        # Labels hold no quotes, so a pair can only appear in the JSON as that very pair.
        pairs = [msgspec.json.encode({key: value})[1:-1] for key, value in selector.items()]
        groups = self._by_labels.get(namespace, {})
        matching = list(groups)
        for pair in pairs:
            matching = [labels for labels in matching if pair in labels]
        return map(groups.__getitem__, matching)

    def _charge(self, tenant: Tenant, sign: int) -> None:
        row = self.fleet.charge(tenant, sign)
        if tenant.leaving:
            return
        if tenant.owner and not tenant.daemon:
            _count(self._by_owner, tenant.owner, row, sign)
        groups = self._by_labels.setdefault(tenant.namespace, {})
        _count(groups, tenant.labels, row, sign)
        if not groups:
            del self._by_labels[tenant.namespace]


def _count(groups: dict[Key, Spread], key: Key, row: int, sign: int) -> None:
    spread = groups.get(key)
    if spread is None:
        groups[key] = {row: sign}
    elif count := spread.get(row, 0) + sign:
        spread[row] = count
    elif len(spread) > 1:
        del spread[row]
    else:
        del groups[key]
