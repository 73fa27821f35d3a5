"""Packing policies: each gives a cost to every node that a pod fits, and the lowest wins."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from snugpack.core.packing.fit import Floats, Rows
from snugpack.core.packing.fleet import CPU, MEMORY, Fleet
from snugpack.core.packing.mix import Mix
from snugpack.core.packing.room import Room, size_weights
from snugpack.core.packing.tenant import Tenant


class Policy(Protocol):
    def costs(self, tenant: Tenant, rows: Rows, now: float) -> Floats:
        """The cost of putting the pod on each of these nodes. It fits them all."""


class MostAllocated:
    """The node that ends up fullest in CPU and memory, as kube-scheduler's strategy of that name."""

    def __init__(self, fleet: Fleet, mix: Mix) -> None:
        self._fleet = fleet

    def costs(self, tenant: Tenant, rows: Rows, now: float) -> Floats:
        request = self._fleet.vector(tenant.shape)
        left = (self._fleet.free[rows] - request) / np.maximum(self._fleet.allocatable[rows], 1)
        return np.asarray(left[:, CPU] + left[:, MEMORY])


class BestFit:
    """The node that has the least room left afterwards."""

    def __init__(self, fleet: Fleet, mix: Mix) -> None:
        self._fleet = fleet

    def costs(self, tenant: Tenant, rows: Rows, now: float) -> Floats:
        request = self._fleet.vector(tenant.shape)
        return (self._fleet.free[rows] - request) @ size_weights(self._fleet)


class UsableRoom:
    """The node where the pod destroys the least room that the cluster's usual pods could use."""

    def __init__(self, fleet: Fleet, mix: Mix) -> None:
        self._fleet, self._mix = fleet, mix
        self._room = Room(fleet, mix)

    def costs(self, tenant: Tenant, rows: Rows, now: float) -> Floats:
        request = self._fleet.vector(tenant.shape)
        if self._room.outdated:
            self._room = Room(self._fleet, self._mix)
        return self._room.kept_for(tenant.shape).get(rows, lambda stale: self._compute(request, stale))

    def _compute(self, request: Floats, rows: Rows) -> Floats:
        room = self._room
        after = self._fleet.free.take(rows, axis=0) - request
        lost = room.usable_now(rows) - room.usable(after)
        return np.asarray(lost / max(float(request @ room.weights), 1e-3) + 0.5 * (after @ room.weights))


DEFAULT_POLICY = "snugpack"
POLICIES: dict[str, Callable[[Fleet, Mix], Policy]] = {
    "snugpack": UsableRoom,
    "usable": UsableRoom,
    "best-fit": BestFit,
    "most-allocated": MostAllocated,
}
