"""How a webhook shows `snugpack doctor` that it was reached.

A webhook that fails is ignored, and in shadow mode one that works changes nothing, so the two look alike.
A dry run of an object with this one name therefore gets a warning, which the API server hands to its client.
"""

import re
from typing import NamedTuple

PROBE_NAME = "snugpack-doctor"

_WARNING = re.compile(r"snugpack answered: ([^\"]*)")


class Answer(NamedTuple):
    route: str
    version: str
    mode: str
    outcome: str
    stale: str
    """The resources whose view is not current, joined by commas."""

    def warning(self) -> str:
        return "snugpack answered: " + " ".join(f"{key}={value}" for key, value in self._asdict().items())

    @classmethod
    def parse(cls, warning: str) -> "Answer | None":
        """Keys that another version adds or lacks do no harm."""
        if not (match := _WARNING.search(warning)):
            return None
        values = dict(re.findall(r"(\w+)=(\S*)", match[1]))
        return cls(*(values.get(key, "") for key in cls._fields))
