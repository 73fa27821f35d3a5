"""Capped's plans in which each endpoint serves one zone, or one pool of zones.

Lending to single zones is optimal whenever there are endpoints enough. When there are not, pooling zones
gives a quick plan for the exact search to beat, and the answer where that search is too large to finish.
"""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from itertools import combinations

from snugpack.core.routing.queue import ZonePriorityQueue
from snugpack.core.routing.zones import MAX_HINT_ZONES, Hint, Layout, Region

Pool = tuple[str, ...]


def fewest_endpoints(region: Region, limit: Fraction, pool: Iterable[str]) -> int:
    """How many endpoints must serve these zones so that none carries over `limit` times the fair load."""
    traffic = sum(region.nodes[name] for name in pool) * region.total_endpoints * limit.denominator
    return -(-traffic // (region.total_nodes * limit.numerator))


def lend(region: Region, limit: Fraction, current: Layout) -> Layout:
    """Hint endpoints for their homes, and lend each zone what it lacks, disturbing `current` least."""
    book = _LoanBook(region, limit)
    standing = Counter({(home, min(hint)): n for (home, hint), n in current.items() if len(hint) == 1})
    renewable = sorted((home, zone) for home, zone in standing if home != zone and zone in region.nodes)
    for lender, borrower in renewable:
        book.lend(lender, borrower, standing[lender, borrower])

    for lender in region.names:
        if not region.nodes[lender]:
            book.offer(lender, book.spare[lender])
    if standing:
        # Lending an endpoint that is new, or whose loan has ended, moves no hint that could have stayed.
        for lender in region.names:
            book.offer(lender, book.at_home(lender) - standing[lender, lender])
    book.fill_needs()

    # A zone with no endpoints of its own loses no in-zone traffic by keeping more than it needs.
    for lender, borrower in renewable:
        if not region.endpoints[borrower]:
            extra = standing[lender, borrower] - book.loans[lender, borrower]
            book.record(lender, borrower, min(extra, book.spare[lender]))
    return book.layout()


class _LoanBook:
    """The loans made so far. `spare` is how many endpoints a zone holds beyond its need, or lacks."""

    def __init__(self, region: Region, limit: Fraction) -> None:
        self._region = region
        self._size = dict(region.endpoints)
        self.spare = {name: own - fewest_endpoints(region, limit, [name]) for name, own in self._size.items()}
        self.loans: Counter[tuple[str, str]] = Counter()

    def at_home(self, name: str) -> int:
        return self._region.endpoints[name] - sum(self.loans[name, other] for other in self._region.names)

    def record(self, lender: str, borrower: str, count: int) -> int:
        count = max(0, count)
        self.loans[lender, borrower] += count
        for counts in (self.spare, self._size):
            counts[lender] -= count
            counts[borrower] += count
        return count

    def lend(self, lender: str, borrower: str, most: int) -> int:
        return self.record(lender, borrower, min(most, self.spare[lender], -self.spare[borrower]))

    def offer(self, lender: str, most: int) -> None:
        for borrower in self._region.names:
            most -= self.lend(lender, borrower, most)

    def fill_needs(self) -> None:
        names = self._region.names
        lenders = ZonePriorityQueue((z for z in names if self.spare[z] > 0), self._region.nodes, self._size)
        for borrower in names:
            while self.spare[borrower] < 0:
                lender = lenders.peek()
                self.record(lender, borrower, 1)
                if not self.spare[lender]:
                    lenders.remove(lender)

    def layout(self) -> Layout:
        layout: Layout = Counter({(name, Hint([name])): self.at_home(name) for name in self._region.names})
        layout.update({(lender, Hint([borrower])): n for (lender, borrower), n in self.loans.items()})
        return +layout


def pool_zones(region: Region, limit: Fraction) -> Layout | None:
    """Join zones into pools that share their endpoints, cheapest first, until there are endpoints enough."""

    @cache
    def need(pool: Pool) -> int:
        return fewest_endpoints(region, limit, pool)

    @cache
    def in_zone(pool: Pool) -> Fraction:
        kept = _own_endpoints(region, pool, need(pool))
        return Fraction(sum(region.nodes[name] * count for name, count in kept.items()), need(pool))

    @cache
    def cost(pair: tuple[Pool, Pool]) -> tuple[bool, Fraction]:
        a, b = pair
        return need(a + b) == need(a) + need(b), in_zone(a) + in_zone(b) - in_zone(a + b)

    pools: list[Pool] = [(name,) for name in region.names if region.nodes[name]]
    while sum(map(need, pools)) > region.total_endpoints:
        pairs = [(a, b) for a, b in combinations(pools, 2) if len(a + b) <= MAX_HINT_ZONES]
        if not pairs:
            return None
        a, b = min(pairs, key=cost)
        pools = [pool for pool in pools if pool not in (a, b)] + [a + b]

    # Each join frees at most one endpoint, so the pools need exactly all of them.
    kept = {pool: _own_endpoints(region, pool, need(pool)) for pool in pools}
    spares = (Counter(region.endpoints) - sum(kept.values(), Counter[str]())).elements()
    layout: Layout = Counter()
    for pool, members in kept.items():
        members.update(next(spares) for _ in range(need(pool) - members.total()))
        layout.update({(home, Hint(pool)): count for home, count in members.items()})
    return +layout


def _own_endpoints(region: Region, pool: Pool, most: int) -> Counter[str]:
    """The endpoints that a pool keeps from its own zones: those of its busiest zones first."""
    kept: Counter[str] = Counter()
    for name in sorted(pool, key=lambda name: -region.nodes[name]):
        kept[name] = min(region.endpoints[name], most - kept.total())
    return kept
