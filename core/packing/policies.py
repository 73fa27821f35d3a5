"""Packing policies: each gives a cost to every node that a pod fits, and the lowest wins."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from snugpack.core.packing.fit import Floats, Rows, copies
from snugpack.core.packing.fleet import CPU, MEMORY, PODS, Fleet
from snugpack.core.packing.mix import Mix
from snugpack.core.packing.tenant import Tenant


class Policy(Protocol):
    def costs(self, tenant: Tenant, rows: Rows, now: float) -> Floats:
        """The cost of putting the pod on each of these nodes. It fits them all."""


def size_weights(fleet: Fleet) -> Floats:
    """Weights that give the mean node size 1, over CPU, memory and devices."""
    mean = fleet.allocatable.sum(axis=0) / max(len(fleet.rows), 1)
    sized = np.array([name in ("cpu", "memory") or "/" in name for name in fleet.columns]) & (mean > 0)
    sized[PODS] = not sized.any()
    return np.asarray(sized / np.maximum(mean, 1e-9) / sized.sum())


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

    def costs(self, tenant: Tenant, rows: Rows, now: float) -> Floats:
        fleet = self._fleet
        shares = self._mix.shares()
        shapes = np.array([fleet.vector(shape) for shape in shares]).reshape(-1, len(fleet.columns))
        request, weights = fleet.vector(tenant.shape), size_weights(fleet)
        worth = np.array(list(shares.values())) * (shapes @ weights)
        before = fleet.free[rows]
        after = before - request
        lost = (copies(before[:, None], shapes) - copies(after[:, None], shapes)) @ worth
        return np.asarray(lost / max(request @ weights, 1e-3) + 0.5 * (after @ weights))


DEFAULT_POLICY = "snugpack"
POLICIES: dict[str, Callable[[Fleet, Mix], Policy]] = {
    "snugpack": UsableRoom,
    "usable": UsableRoom,
    "best-fit": BestFit,
    "most-allocated": MostAllocated,
}
