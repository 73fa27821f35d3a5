from hypothesis import strategies as st

from snugpack.core.routing import Zone, model_traffic, new_algorithm


def region(*counts):
    """Zones a, b, c and so on from (nodes, endpoints) pairs."""
    return [Zone(chr(ord("a") + i), *pair) for i, pair in enumerate(counts)]


def regions(most_zones, most_endpoints):
    pairs = st.tuples(st.integers(0, 40), st.integers(0, most_endpoints))
    return st.lists(pairs, min_size=1, max_size=most_zones).map(lambda counts: region(*counts))


def traffic_of(name, zones, **options):
    return model_traffic(zones, new_algorithm(name, **options).create_slice_groups(zones).values())
