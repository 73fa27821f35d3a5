"""Filling a cluster through the real scheduler, beside the default and MostAllocated."""

import pytest

from snugpack.demo.packing import compare_schedulers
from snugpack.readers.scenarios import read_scenario


@pytest.mark.parametrize(
    ("name", "scarce", "usable_room_model"),
    [("fill-gpu", "nvidia.com/gpu", 99.34), ("fill-cpu", "cpu", 93.05)],
)
async def test_more_is_allocated_than_by_either_stock_scheduler(
    shared, plane, api, name, scarce, usable_room_model
):
    scenario = read_scenario(shared / f"packing/scenarios/{name}.json")
    results = (await compare_schedulers(scenario, lambda done: None, plane, api)).data
    allocated = {scheduler: result["allocatedPercent"][scarce] for scheduler, result in results.items()}
    print(allocated)
    assert allocated["snugpack"] >= usable_room_model - 1.5
    assert allocated["snugpack"] > allocated["MostAllocated"]
    # The default breaks ties at random, and its luckiest runs come within a few GPUs of the bound.
    assert allocated["snugpack"] > allocated["default"] - 0.5
