"""The rules that all routing algorithms share, and the simplest of them, Original."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from fractions import Fraction

from snugpack.core.errors import InputError
from snugpack.core.routing.zones import Region, SliceGroup, Zone

GLOBAL = "global"

Number = int | float | Fraction
Draft = Sequence[tuple[str, SliceGroup]]
"""Labelled groups before cleaning. Labels may repeat, as when a zone is itself named `global`."""


class NoAllocationError(Exception):
    """The algorithm gives up on these zones. The text says why, without counts, so that it is stable."""


class Algorithm(ABC):
    """Turns per-zone counts of nodes and endpoints into groups of endpoints."""

    @property
    def name(self) -> str:
        return type(self).__name__

    def create_slice_groups(self, zones: Iterable[Zone]) -> dict[str, SliceGroup]:
        """Put each endpoint in one group, by label. An algorithm that gives up returns Original's result."""
        region = Region(zones)
        try:
            return self.allocate(region)
        except NoAllocationError:
            return label_groups([(GLOBAL, SliceGroup.serving(region.names, region.endpoints))])

    def allocate(self, region: Region) -> dict[str, SliceGroup]:
        """Like `create_slice_groups`, but raises NoAllocationError where that falls back."""
        if not region.total_endpoints:
            raise NoAllocationError("there are no ready endpoints")
        if not region.total_nodes:
            raise NoAllocationError("no ready worker node has a zone label and a share of the traffic")
        groups = label_groups(self._draft(region))
        served = {zone for group in groups.values() for zone in group.weights}
        if any(nodes and name not in served for name, nodes in region.nodes.items()):
            raise NoAllocationError("a zone would be left without a route")
        return groups

    @abstractmethod
    def _draft(self, region: Region) -> Draft:
        """Group the endpoints of a region that has both nodes and endpoints."""


class Original(Algorithm):
    """Kubernetes without hints: every zone uses every endpoint."""

    def _draft(self, region: Region) -> Draft:
        raise NoAllocationError("it sends every zone's traffic to every endpoint")


def label_groups(draft: Draft) -> dict[str, SliceGroup]:
    """Drop zero counts, zero weights and empty groups, and keep groups with the same label apart."""
    groups: dict[str, SliceGroup] = {}
    for label, group in draft:
        if group.size:
            unique, copy = label, 1
            while unique in groups:
                copy += 1
                unique = f"{label}#{copy}"
            groups[unique] = SliceGroup(
                {home: count for home, count in sorted(group.members.items()) if count},
                {zone: weight for zone, weight in sorted(group.weights.items()) if weight},
            )
    return groups


def exact_option(name: str, value: Number) -> Fraction:
    """Read an option as the decimal that was typed: 0.4 is 2/5, not the nearest double."""
    try:
        number = Fraction(str(value))
    except ValueError:
        raise InputError(f"{name} must be a number, not {value!r}") from None
    if number < 0:
        raise InputError(f"{name} must not be negative, but is {value}")
    return number
