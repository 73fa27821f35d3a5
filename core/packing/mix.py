"""The pod shapes that this cluster usually runs, learnt from the pods it has seen."""

from collections import Counter

from snugpack.core.packing.tenant import Tenant
from snugpack.core.resources.shapes import Shape

COMMONEST = 64
_REBUILD_EVERY = 128
# New shares outdate every value kept for the nodes, so a smaller drift than this is not worth telling.
_DRIFT = 0.05
_REMEMBERED_SHAPES = 2048


class Mix:
    """The ledger tells it of each pod once when it is first seen, and once when it has gone."""

    def __init__(self) -> None:
        self._counts: Counter[Shape] = Counter()
        self._seen = 0
        self._due = 1
        self._shares: dict[Shape, float] = {}

    def arrived(self, tenant: Tenant, now: float) -> None:
        self._counts[tenant.shape] += 1
        self._seen += 1
        if len(self._counts) > 2 * _REMEMBERED_SHAPES:
            self._counts = Counter(dict(self._counts.most_common(_REMEMBERED_SHAPES)))

    def left(self, tenant: Tenant, now: float) -> None:
        """A shape stays usual after its pods have gone."""

    def shares(self) -> dict[Shape, float]:
        """The commonest shapes and their shares. The same object is returned until they change."""
        if self._seen >= self._due:
            commonest = self._counts.most_common(COMMONEST)
            total = sum(count for _, count in commonest)
            shares = {shape: count / total for shape, count in commonest}
            if sum(max(share - self._shares.get(shape, 0), 0) for shape, share in shares.items()) > _DRIFT:
                self._shares = shares
            self._due = self._seen + min(self._seen, _REBUILD_EVERY)
        return self._shares
