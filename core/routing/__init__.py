"""Zone routing: which endpoints serve which zones, and what that does to the traffic."""

from snugpack.core.routing.algorithm import Algorithm
from snugpack.core.routing.queue import ZonePriorityQueue
from snugpack.core.routing.registry import ALGORITHMS, new_algorithm
from snugpack.core.routing.traffic import Traffic, model_traffic
from snugpack.core.routing.zones import SliceGroup, Zone

__all__ = [
    "ALGORITHMS",
    "Algorithm",
    "SliceGroup",
    "Traffic",
    "Zone",
    "ZonePriorityQueue",
    "model_traffic",
    "new_algorithm",
]
