"""Exact quantities, sets of them, and a pod's totals as kube-scheduler counts them."""

from snugpack.core.resources.quantity import Quantity
from snugpack.core.resources.sets import FloatResourceSet, ResourceSet
from snugpack.core.resources.totals import pod_limits, pod_requests, total_allocatable, total_requests

__all__ = [
    "FloatResourceSet",
    "Quantity",
    "ResourceSet",
    "pod_limits",
    "pod_requests",
    "total_allocatable",
    "total_requests",
]
