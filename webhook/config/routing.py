"""The `routing` section of the config: what holds for a routed Service that has no annotations."""

from snugpack.core.errors import at
from snugpack.core.routing.request import Defaults, parse_overload
from snugpack.core.routing.shares import Basis
from snugpack.webhook.config.section import Section


class RoutingSettings(Section, frozen=True):
    max_overload: str = "20%"
    zone_shares: Basis = "cpu"

    def __post_init__(self) -> None:
        with at("maxOverload"):
            parse_overload(self.max_overload)

    @property
    def defaults(self) -> Defaults:
        return Defaults(parse_overload(self.max_overload), self.zone_shares)
