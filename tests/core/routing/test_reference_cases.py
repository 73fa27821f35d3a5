"""Outputs of the upstream simulator, and optima found by exhaustive search."""

import json
from fractions import Fraction

import pytest

from snugpack.core.routing import Zone, model_traffic, new_algorithm


def cases(path):
    for line in path.read_text().splitlines():
        case = json.loads(line)
        yield case, [Zone(**zone) for zone in case["zones"]]


def canonical(members, weights):
    return sorted(members.items()), sorted((zone, round(float(w), 6)) for zone, w in weights.items())


def test_the_seven_algorithms_give_upstreams_groups_and_figures(shared):
    for case, zones in cases(shared / "routing/golden.jsonl"):
        groups = new_algorithm(case["algorithm"]).create_slice_groups(zones).values()
        expected = sorted(canonical(**group) for group in case["groups"].values())
        assert sorted(canonical(group.members, group.weights) for group in groups) == expected, case
        traffic = model_traffic(zones, groups)
        for figure in ("in_zone", "max_overload", "mean_deviation"):
            assert getattr(traffic, figure) == pytest.approx(case[figure], abs=1e-6), case


@pytest.mark.parametrize("percent", [20, 50])
def test_capped_reaches_the_optimum_within_its_cap(shared, percent):
    capped = new_algorithm("Capped", max_overload=percent / 100)
    for case, zones in cases(shared / "routing/grid.jsonl"):
        traffic = model_traffic(zones, capped.create_slice_groups(zones).values())
        assert traffic.in_zone == pytest.approx(case[f"best_in_zone_{percent}"], abs=1e-6), case
        assert traffic.max_overload <= Fraction(percent, 100), case


def test_auto_rounds_as_kubernetes_does(shared):
    for case, zones in cases(shared / "routing/grid.jsonl"):
        traffic = model_traffic(zones, new_algorithm("Auto").create_slice_groups(zones).values())
        assert traffic.in_zone == pytest.approx(case["auto_in_zone"], abs=1e-6), case
