"""Our own slices, under the companion Service."""

from fractions import Fraction

from snugpack.local.objects import SERVICES, until
from tests.e2e.routing.cluster import SLICES, ready

PUBLISH = {"snugpack.dev/publish": "true"}


async def test_groups_are_published_followed_mended_and_withdrawn(cluster, api):
    await cluster.add_pods(a=5, b=140, c=5)
    await cluster.serve()
    reconciler = await cluster.reconcile()
    source = await cluster.add_service(
        annotations=PUBLISH | {"snugpack.dev/zone-shares": "b=9,a=1"}, ipFamilyPolicy="RequireDualStack"
    )
    shares = {"a": 1, "b": 9}
    await cluster.routed(150, Fraction(9, 10) + Fraction(5, 130), "web-zonal", "IPv6", shares)
    endpoints = await cluster.routed(150, Fraction(9, 10) + Fraction(5, 130), "web-zonal", shares=shares)

    companion = await api.get(f"{SERVICES}/web-zonal")
    assert "selector" not in companion["spec"]
    assert companion["metadata"]["ownerReferences"][0]["uid"] == source["metadata"]["uid"]
    slices = await cluster.slices("web-zonal")
    assert sorted(len(each["endpoints"]) for each in slices) == [13, 37, 100]
    for each in slices:
        assert each["metadata"]["labels"]["endpointslice.kubernetes.io/managed-by"] == "snugpack.dev"
        assert each["metadata"]["ownerReferences"][0]["uid"] == companion["metadata"]["uid"]
        assert each["ports"] == (await cluster.slices())[0]["ports"]

    await cluster.delete_pod(endpoints[0])
    await cluster.endpoints_when(149, bool, "web-zonal")
    await api.delete(f"{SLICES}/{slices[0]['metadata']['name']}")
    await cluster.endpoints_when(149, bool, "web-zonal")
    await api.patch(
        f"{SERVICES}/web", {"spec": {"ports": [{"name": "grpc", "port": 90, "appProtocol": "h2c"}]}}
    )

    async def ports_have_followed():
        ports = [each["ports"] for each in await cluster.slices("web-zonal")]
        ports.append((await api.get(f"{SERVICES}/web-zonal"))["spec"]["ports"])
        return all([(port["name"], port["port"]) for port in each] == [("grpc", 90)] for each in ports)

    await until(ports_have_followed)
    settled = await cluster.at_rest(reconciler)
    await cluster.restart(reconciler)
    assert await cluster.at_rest(reconciler) == settled
    assert reconciler.metric("snugpack_routing_published_total") == 0

    await cluster.edit_service(annotations={"snugpack.dev/publish": None})

    async def is_withdrawn():
        return await cluster.service_names() == {"web"} and not await cluster.slices("web-zonal")

    await until(is_withdrawn)


async def test_a_service_that_is_not_ours_is_never_taken_over(cluster, api):
    await cluster.add_pods(a=2, b=2, c=2)
    theirs = await cluster.add_service("web-zonal", None)
    await cluster.serve()
    await cluster.reconcile()
    await cluster.add_service(annotations=PUBLISH)
    await cluster.add_service("other", "LocalWeighted", annotations=PUBLISH, selector={"app": "web"})
    [event] = await until(cluster.events)
    assert "web-zonal exists and is not snugpack's" in event["message"]
    assert not ready(await cluster.slices("web-zonal"))

    await cluster.routed(6, 1, "other-zonal")
    for name in ("web", "other"):
        await api.delete(f"{SERVICES}/{name}")

    async def only_theirs_is_left():
        return await cluster.service_names() == {"web-zonal"}

    await until(only_theirs_is_left)
    assert await api.get(f"{SERVICES}/web-zonal") == theirs


async def test_our_slices_leave_a_companion_that_someone_else_has_claimed(cluster):
    await cluster.add_pods(a=1, b=1, c=1)
    await cluster.reconcile()
    await cluster.add_service(annotations=PUBLISH)
    await cluster.routed(3, 1, "web-zonal")
    await cluster.edit_service("web-zonal", labels={"app.kubernetes.io/managed-by": "them"})

    async def has_no_slices():
        return not await cluster.slices("web-zonal")

    await until(has_no_slices)
    assert "web-zonal" in await cluster.service_names()
