"""Node pools: groups of nodes that an autoscaler grows and shrinks together."""
