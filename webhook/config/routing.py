"""The `routing` section of the config: what holds for a routed Service that has no annotations."""

from snugpack.core.errors import InputError, at
from snugpack.core.routing.request import Defaults, parse_overload
from snugpack.core.routing.shares import Basis
from snugpack.webhook.config.section import Section


class RoutingSettings(Section, frozen=True):
    max_overload: str = "20%"
    zone_shares: Basis = "cpu"
    repairs_per_second: int = 20
    """Each repair costs Kubernetes' slice controller a request, and by default it makes 20 a second."""

    def __post_init__(self) -> None:
        with at("maxOverload"):
            parse_overload(self.max_overload)
        if self.repairs_per_second < 1:
            raise InputError("repairsPerSecond: must be at least 1")

    @property
    def defaults(self) -> Defaults:
        return Defaults(parse_overload(self.max_overload), self.zone_shares)
