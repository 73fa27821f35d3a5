"""Which pool a node belongs to."""

from collections.abc import Mapping

from snugpack.core.objects import INSTANCE_TYPE_LABEL

DEFAULT_POOL_LABELS = (
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    INSTANCE_TYPE_LABEL,
)


def pool_label(labels: Mapping[str, str], configured: str | None) -> str | None:
    """The label that names this node's pool, or None if it has none."""
    return next(
        (key for key in ((configured,) if configured else DEFAULT_POOL_LABELS) if key in labels), None
    )


def pool_name(labels: Mapping[str, str], configured: str | None) -> str:
    """The node's pool, or the empty string if it is in none."""
    key = pool_label(labels, configured)
    return labels[key] if key else ""
