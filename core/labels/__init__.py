"""Label policies, which fold one label over many nodes into one verdict."""

from snugpack.core.labels.policies import LabelPolicy, label_policy

__all__ = ["LabelPolicy", "label_policy"]
