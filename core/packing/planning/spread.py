"""Zone spread: deal the pods that a spread selects out over the zones, before any node is chosen."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from snugpack.core.packing.planning.groups import Group
from snugpack.core.packing.planning.terms import Term


def spread_over_zones(
    groups: Sequence[Group], usable: Mapping[Group, Sequence[str]]
) -> tuple[list[Group], list[str]]:
    """The groups, split by zone where a spread is about them, and the pods whose spread is not met.

    `usable` gives the zones in which each group can run. Each pod goes where its spreads have fewest
    pods, and pods with the least choice go first.
    """
    owned = {term for group in groups for term in group.owns if term.rule == "zone spread"}
    tallies: dict[Term, Counter[str]] = defaultdict(Counter)
    dealt: list[Group] = []
    for group in sorted(groups, key=lambda group: len(usable[group])):
        counted = [tallies[term] for term in group.bears & owned]
        if not counted:
            dealt.append(group)
            continue
        names: dict[str, list[str]] = defaultdict(list)
        for name in group.names:
            zone = _emptiest(usable[group], counted)
            names[zone].append(name)
            for tally in counted:
                tally[zone] += 1
        dealt += [replace(group, names=share, zone=zone) for zone, share in names.items()]
    unmet = [
        name
        for group in groups
        if any(_skew(term, tallies[term], usable[group]) > term.allowance for term in group.owns & owned)
        for name in group.names
    ]
    return dealt, unmet


def _emptiest(zones: Sequence[str], tallies: Sequence[Counter[str]]) -> str:
    return min(zones, key=lambda zone: sum(tally[zone] for tally in tallies))


def _skew(term: Term, tally: Counter[str], zones: Sequence[str]) -> int:
    counts = [tally[zone] for zone in zones]
    return max(counts) - (min(counts) if len(zones) >= term.min_zones else 0)
