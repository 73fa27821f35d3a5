from collections import Counter
from fractions import Fraction
from itertools import combinations, product

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from snugpack.core.routing import new_algorithm
from snugpack.core.routing.hints import Member, assign
from snugpack.core.routing.placement import zone_shortfalls
from snugpack.core.routing.traffic import hinted_traffic
from snugpack.core.routing.zones import zones_of
from tests.core.routing.regions import region, regions, traffic_of

CAP = Fraction(1, 5)
CAPPED = new_algorithm("Capped")
EQUAL = {"a": 1, "b": 1, "c": 1}


def every_hinting(zones, homes):
    """Each way to hint endpoints with these homes that meets the cap, with its in-zone share."""
    senders = [zone.name for zone in zones if zone.nodes]
    hints = [frozenset(some) for size in (1, 2, 3) for some in combinations(senders, size)]
    for choice in product(hints, repeat=len(homes)):
        traffic = hinted_traffic(zones, Counter(zip(homes, choice, strict=True)))
        if traffic.max_overload <= CAP:
            yield choice, traffic.in_zone


def members_of(**per_zone):
    return [Member(f"{zone}{i}", zone, frozenset()) for zone, count in per_zone.items() for i in range(count)]


def settle(shares, members):
    assignment = assign(CAPPED, shares, members)
    return [member._replace(hint=assignment.hint(member.key)) for member in members]


def moved(before, after):
    return sum(1 for old, new in zip(before, after, strict=True) if old.hint and old.hint != new.hint)


def judge(shares, members):
    return hinted_traffic(zones_of(shares, {}), Counter((member.zone, member.hint) for member in members))


@settings(max_examples=15)
@given(st.tuples(*[st.integers(1, 40)] * 3), st.lists(st.sampled_from("abc"), min_size=1, max_size=3))
def test_no_hints_at_all_do_better(nodes, homes):
    zones = zones_of(dict(zip("abc", nodes, strict=True)), Counter(homes))
    assert traffic_of("Capped", zones).in_zone == max(share for _, share in every_hinting(zones, homes))


@settings(max_examples=60)
@given(regions(14, 3) | regions(8, 600), st.sampled_from([0, 0.01, 0.2, 1.5]))
def test_the_cap_holds_with_only_what_hints_can_say(zones, cap):
    groups = new_algorithm("Capped", max_overload=cap).create_slice_groups(zones)
    traffic = traffic_of("Capped", zones, max_overload=cap)
    assert traffic.max_overload <= Fraction(str(cap))
    assert traffic.in_zone >= traffic_of("Original", zones).in_zone
    assert all(set(group.weights.values()) == {1} for group in groups.values())
    assert len(groups) <= 1 or all(len(group.weights) <= 8 for group in groups.values())


@pytest.mark.parametrize(
    ("counts", "in_zone"),
    [
        ([(1, 4), (1, 4), (1, 3)], Fraction(44, 63)),
        ([(1, 1), (1, 5), (1, 5)], Fraction(17, 24)),
        ([(7, 0), (15, 1), (38, 1)], Fraction(17, 30)),
    ],
)
def test_small_services_get_hints_where_auto_gives_up(counts, in_zone):
    zones = region(*counts)
    assert traffic_of("Auto", zones) == traffic_of("Original", zones)
    assert traffic_of("Capped", zones).in_zone == in_zone


@given(regions(4, 4) | regions(4, 30), st.integers(0, 2), st.randoms())
def test_hints_stay_optimal_through_churn_and_then_stand_still(zones, unzoned, random):
    shares = {zone.name: zone.nodes for zone in zones if zone.nodes}
    members = members_of(**{zone.name: zone.endpoints for zone in zones}, **{"": unzoned})
    assume(shares and len(members) > 3)
    for step in range(4):
        members = settle(shares, members)
        fresh = settle(shares, [member._replace(hint=frozenset()) for member in members])
        assert judge(shares, members).in_zone >= judge(shares, fresh).in_zone
        assert judge(shares, members).max_overload <= CAP
        assert len({bool(member.hint) for member in members}) == 1
        assert not any("" in member.hint for member in members)
        assert settle(shares, members[::-1]) == members[::-1]
        if random.random() < 0.5:
            members.remove(random.choice(members))
        else:
            members.append(Member(f"new{step}", random.choice(zones).name, frozenset()))


@settings(max_examples=15)
@given(st.tuples(*[st.integers(1, 9)] * 3), st.lists(st.sampled_from("abc"), min_size=3, max_size=3))
def test_a_new_pod_in_a_small_service_moves_the_fewest_hints_possible(nodes, homes):
    shares = dict(zip("abc", nodes, strict=True))
    members = [Member(str(i), home, frozenset()) for i, home in enumerate(homes)]
    before = [*settle(shares, members[:-1]), members[-1]]
    after = settle(shares, before)
    assume(after[0].hint)
    fewest = min(
        moved(before, [member._replace(hint=hint) for member, hint in zip(before, choice, strict=True)])
        for choice, share in every_hinting(zones_of(shares, {}), homes)
        if share == judge(shares, after).in_zone
    )
    assert moved(before, after) == fewest


def test_one_pod_leaving_a_large_service_moves_at_most_two_hints():
    members = settle(EQUAL, members_of(a=10, b=60, c=50))
    for step in range(80):
        del members[step * 7 % len(members)]
        before, members = members, settle(EQUAL, members)
        assert moved(before, members) <= 2


def test_replacing_a_lent_pod_moves_no_other_hint():
    members = settle(EQUAL, members_of(a=2, b=20, c=20))
    lent = next(member for member in members if member.zone not in member.hint)
    members[members.index(lent)] = Member("new", "c" if lent.zone == "b" else "b", frozenset())
    assert moved(members, settle(EQUAL, members)) == 0


def test_endpoints_without_a_zone_are_lent_first():
    members = settle(EQUAL, members_of(a=2, b=5, c=4, **{"": 2}))
    assert [member.hint for member in members if member.zone not in member.hint] == [{"a"}, {"a"}]
    assert all(member.hint == {member.zone} for member in members if member.zone)


def test_placing_replicas_where_they_are_short_raises_the_in_zone_share():
    shares, placed, total = {"a": 50, "b": 30, "c": 20}, Counter(), 0
    for replicas in range(1, 13):
        shortfalls = zone_shortfalls(shares, placed)
        placed[max(shortfalls, key=shortfalls.get)] += 1
        total += traffic_of("Capped", zones_of(shares, placed)).in_zone if replicas >= 3 else 0
    assert total / 10 > 0.92


def test_zones_that_are_equally_short_tie():
    shortfalls = zone_shortfalls(EQUAL, {"a": 2, "b": 1, "c": 1})
    assert shortfalls["a"] < shortfalls["b"] == shortfalls["c"]
