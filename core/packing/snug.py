"""The default policy. A node costs the room that the pod would waste there, plus rent for keeping it on.

Rent fades as the cluster is about to fill, since every node will then be on whatever we choose.
The weights were fitted together on generated scenarios: judge any change with `python -m bench.policy`.
"""

import numpy as np

from snugpack.core.packing.fit import Floats, Rows, copies
from snugpack.core.packing.fleet import CPU, MEMORY, Fleet
from snugpack.core.packing.mix import Mix
from snugpack.core.packing.room import (
    SMALLEST_SIZE,
    USUAL_SHAPES,
    Copies,
    Kept,
    Valuation,
    node_costs,
    size_weights,
    usual_pods,
)
from snugpack.core.packing.tenant import Tenant
from snugpack.core.resources.shapes import Shape

# Waste, beside a weight of 1 for the usable room that the pod takes.
_RARE_ROOM = 2.4
_LEFT_OVER = 0.35
_STRANDED = 0.35
_LOPSIDED = 3.0
_MEMORY_WORTH = 0.6

# Rent.
_KEEPING_ON = 4.0
_OPENING = 0.6
_DEARNESS = 5.0
_SURPLUS = 50.0
_OWN_REPLICAS = 0.25
_IRREPLACEABLE = 0.003

# How rent fades.
_FULLNESS = 0.55
_LEAST_RENT = 0.05

# The fleet's totals are taken afresh after one call for this many nodes, so a call's share is constant.
_NODES_PER_CALL = 40


class Snug:
    def __init__(self, fleet: Fleet, mix: Mix) -> None:
        self._fleet, self._mix = fleet, mix
        self._waste: _Waste | None = None
        self._calls_left = 0

    def costs(self, tenant: Tenant, rows: Rows, now: float) -> Floats:
        fleet = self._fleet
        if self._waste is None or self._waste.outdated:
            self._waste, self._calls_left = _Waste(fleet, self._mix), 0
        if not self._calls_left:
            self._take_stock(self._waste)
        self._calls_left -= 1

        # The pod pays for its share of the time that the node's pods will stay: all of it on an empty node.
        stay, pods = self._mix.lifetimes.stay(tenant, now), fleet.pods[rows]
        rent = _KEEPING_ON * stay / (stay + pods + fleet.extra_stay[rows])
        (empty,) = (pods == 0).nonzero()
        if len(empty):
            rent[empty] += self._opening(self._waste, tenant.shape, rows[empty])
        pressure = min(self._mix.growth / (1 - _FULLNESS * self._fullness), 1) ** 2
        return self._waste.of(tenant.shape, rows) + (1 - (1 - _LEAST_RENT) * pressure) * rent

    def _opening(self, waste: "_Waste", shape: Shape, rows: Rows) -> Floats:
        """Prefer an empty node that is cheap for its usable room, rich in what others lack, and common."""
        worse = waste.dearness(shape, rows) + self._reluctance[rows]
        return np.asarray(worse + (_OPENING - worse.min()))

    def _take_stock(self, waste: "_Waste") -> None:
        fleet, weights = self._fleet, waste.weights
        in_use = (fleet.pods > 0).astype(np.float64)
        room, free = in_use @ fleet.allocatable, in_use @ fleet.free
        total = np.ones(len(in_use)) @ fleet.allocatable
        self._fullness = float(
            ((room - free) / np.maximum(total, 1)).max(where=weights > 0, initial=0).clip(max=1)
        )
        spare = np.clip((free + 1) / (room + 1), 0, 1)
        self._reluctance = (
            fleet.allocatable @ (_SURPLUS * weights * spare) / waste.sizes + waste.irreplaceable
        )
        self._calls_left = 1 + len(fleet.rows) // _NODES_PER_CALL


class _Waste(Valuation):
    """All that depends only on the pod's shape and the node's row, and so can be kept."""

    def __init__(self, fleet: Fleet, mix: Mix) -> None:
        super().__init__(fleet, mix)
        self.weights = _weights(fleet)
        self.sizes = np.maximum(fleet.allocatable @ self.weights, SMALLEST_SIZE)
        self._prices = np.maximum(node_costs(fleet), 1e-9)
        self.irreplaceable = _IRREPLACEABLE * (len(fleet.rows) / _stand_ins(fleet, self.weights)) ** 2
        requests, shares = usual_pods(fleet, mix)
        sizes = np.maximum(requests @ self.weights, 1e-9)
        weightiest = np.argsort(-shares * sizes, kind="stable")[:USUAL_SHAPES]
        sizes, shares = sizes[weightiest], shares[weightiest] / (shares[weightiest].sum() or 1)
        self._copies = Copies(requests[weightiest])
        self._usual_size = max(float(shares @ sizes), SMALLEST_SIZE)
        # Small pods have more say than their number, because they are what fills the last gaps.
        say = shares / np.sqrt(np.maximum(sizes, SMALLEST_SIZE))
        places = self._copies(fleet.allocatable).sum(axis=1) + 1
        usable = say / (say.sum() or 1) * sizes
        rare = _RARE_ROOM * shares * (len(fleet.rows) / places) ** 2
        self._worth = np.array([usable, rare], np.float32)
        # Multiplied by a node's free room, this gives the free share of its CPU less that of its memory.
        self._tilt = np.zeros_like(fleet.allocatable)
        self._tilt[:, [CPU, MEMORY]] = (_LOPSIDED, -_LOPSIDED) / np.maximum(
            fleet.allocatable[:, [CPU, MEMORY]], 1
        )
        self._now = Kept(fleet, 2)

    def of(self, shape: Shape, rows: Rows) -> Floats:
        return self.kept_for(shape).get(rows, lambda stale: self._waste(self._fleet.vector(shape), stale))

    def dearness(self, shape: Shape, rows: Rows) -> Floats:
        """Grows with each node's price for the room that this pod and those after it could use."""
        kept = self.kept_for(("dearness", shape))
        return kept.get(rows, lambda stale: self._dearness(self._fleet.vector(shape), stale))

    def _waste(self, request: Floats, rows: Rows) -> Floats:
        after = self._fleet.free.take(rows, axis=0) - request
        usable_now, merit_now = self._now.get(rows, self._appraise_now).T
        usable, merit = self._appraise(after, rows)
        taken = (usable_now - usable) * (self._size(request) * self._usual_size) ** -0.5
        left = after @ self.weights
        return np.asarray(taken + (merit_now - merit) + _LEFT_OVER * left + _STRANDED * (left - usable))

    def _appraise(self, free: Floats, rows: Rows) -> tuple[Floats, Floats]:
        """Usable room; and merit, which is room for pods that few nodes can hold, less lopsidedness."""
        usable, rare = self._worth @ self._copies(free)
        return usable, rare - np.abs(np.einsum("ij,ij->i", free, self._tilt.take(rows, axis=0)))

    def _appraise_now(self, rows: Rows) -> Floats:
        return np.array(self._appraise(self._fleet.free.take(rows, axis=0), rows)).T

    def _dearness(self, request: Floats, rows: Rows) -> Floats:
        free, size = self._fleet.free.take(rows, axis=0), self._size(request)
        with_others = size + self._worth[0] @ self._copies(free - request)
        with_replicas = size * copies(free, request)
        room = (1 - _OWN_REPLICAS) * with_others + _OWN_REPLICAS * with_replicas
        return np.asarray(_DEARNESS * np.log(self._prices[rows] / room))

    def _size(self, request: Floats) -> float:
        return max(float(request @ self.weights), SMALLEST_SIZE)


def _stand_ins(fleet: Fleet, weights: Floats) -> Floats:
    """For each node: how many are about as large, in the resource where it has the fewest equals."""
    counts = [
        len(amounts) - np.searchsorted(np.sort(amounts), amounts * 0.97)
        for amounts in fleet.allocatable.T[weights > 0]
    ]
    return np.asarray(np.minimum.reduce(counts, initial=len(fleet.rows)))


def _weights(fleet: Fleet) -> Floats:
    """Weights that give the mean node size 1. Memory counts less, as it is the cheaper part of a node."""
    weights = size_weights(fleet)
    parts = np.count_nonzero(weights)
    if parts < 2 or not weights[MEMORY]:
        return weights
    weights[MEMORY] *= _MEMORY_WORTH
    return np.asarray(weights * parts / (parts - 1 + _MEMORY_WORTH))
