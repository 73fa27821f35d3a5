"""Where the API serves the objects that routing reads and writes."""

from urllib.parse import quote

SERVICES = "/api/v1/services"
SLICES = "/apis/discovery.k8s.io/v1/endpointslices"
EVENTS = "/api/v1/events"


def within(collection: str, key: str) -> str:
    """The path of the object `namespace/name`, or of a namespace's collection if `key` has no name."""
    group, _, resource = collection.rpartition("/")
    namespace, _, name = key.partition("/")
    return f"{group}/namespaces/{quote(namespace, safe='')}/{resource}/{quote(name, safe='')}".removesuffix(
        "/"
    )
