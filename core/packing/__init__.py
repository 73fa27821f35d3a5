"""Bin packing: the fit test and policies that the extender, the planner and the simulator share."""
