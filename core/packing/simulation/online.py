"""Playing a stream to the extender's ledger. The chooser sees one pod at a time, and never its end."""

from collections.abc import Callable

import msgspec
import numpy as np

from snugpack.core.packing.fit import Floats, Rows, fits
from snugpack.core.packing.ledger import Ledger
from snugpack.core.packing.placer import Placer
from snugpack.core.packing.preferences import Arrival
from snugpack.core.packing.room import Kept
from snugpack.core.packing.rules import PackingRules
from snugpack.core.packing.simulation.stream import NOWHERE, Stream
from snugpack.core.packing.tenant import Tenant
from snugpack.core.resources.shapes import Shape

Report = Callable[[float], None]
Choose = Callable[[Arrival, Rows, float], int]


def by_extender(stream: Stream, rules: PackingRules, report: Report) -> Rows:
    ledger = Ledger()
    placer = Placer(ledger, rules)

    def choose(arrival: Arrival, rows: Rows, now: float) -> int:
        ranking = placer.rank(arrival, rows, now)
        return ranking.best if ranking else NOWHERE

    return _play(stream, ledger, choose, report)


def by_fgd(stream: Stream, report: Report) -> Rows:
    ledger = Ledger()
    return _play(stream, ledger, _Fragmentation(ledger, stream.scarce_name).choose, report)


def _play(stream: Stream, ledger: Ledger, choose: Choose, report: Report) -> Rows:
    """The steps are the extender's: announce, choose, hold, and bind when the watch shows the pod."""
    stream.add_nodes(ledger.fleet)
    rows = np.arange(len(stream.nodes))
    nodes = np.full(len(stream.shapes), NOWHERE)
    for now, pod, arrives in stream.events:
        uid = str(pod)
        if not arrives:
            ledger.remove(uid, now)
            continue
        tenant = Tenant(stream.shapes[pod], created=now)
        ledger.announce(tenant, now)
        nodes[pod] = row = choose(Arrival(uid, tenant), rows, now)
        if row != NOWHERE:
            name = ledger.fleet.name(row)
            ledger.hold(uid, tenant, name, now)
            ledger.bind(uid, msgspec.structs.replace(tenant, node=name), now)
        report(pod / len(nodes))
    return nodes


class _Fragmentation:
    """Fragmentation gradient descent (Weng et al., USENIX ATC 2023), for whole devices.

    It takes the node where the scarce resource that a typical pod cannot use grows least.
    """

    def __init__(self, ledger: Ledger, scarce: str) -> None:
        self._fleet, self._mix, self._scarce = ledger.fleet, ledger.mix, scarce
        self._shares: dict[Shape, float] | None = None

    def choose(self, arrival: Arrival, rows: Rows, now: float) -> int:
        fleet, shape = self._fleet, arrival.tenant.shape
        if not fleet.knows(shape):
            return NOWHERE
        if self._shares is not self._mix.shares():
            self._learn(self._mix.shares())
        request = fleet.vector(shape)
        rows = rows[fits(fleet.free[rows], request)]
        if not len(rows):
            return NOWHERE
        kept = self._growth.get(shape) or self._growth.setdefault(shape, Kept(fleet))
        growth = kept.get(rows, lambda r: self._wasted(fleet.free[r] - request) - self._wasted(fleet.free[r]))
        return int(rows[growth.argmin()])

    def _learn(self, shares: dict[Shape, float]) -> None:
        fleet = self._fleet
        users = [shape for shape in shares if self._scarce in dict(shape) and fleet.knows(shape)]
        self._shares = shares
        self._requests = np.array([fleet.vector(shape) for shape in users]).reshape(-1, len(fleet.columns))
        self._odds = np.array([shares[shape] for shape in users])
        self._growth: dict[Shape, Kept] = {}

    def _wasted(self, free: Floats) -> Floats:
        served = fits(free[:, None], self._requests) @ self._odds
        return np.asarray(free[:, self._fleet.columns[self._scarce]] * (1 - served))
