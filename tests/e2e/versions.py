"""What the Kubernetes under test lacks."""

import pytest

from snugpack.local.tools import kubernetes_version

BEFORE_1_31 = int(kubernetes_version().split(".")[1]) < 31

needs_traffic_distribution = pytest.mark.skipif(BEFORE_1_31, reason="trafficDistribution came in 1.31")
