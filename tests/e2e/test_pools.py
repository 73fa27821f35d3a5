import asyncio
import json
from datetime import UTC, datetime

from click.testing import CliRunner

from snugpack.cli.main import cli
from snugpack.core.pools.needs import NEEDS_ANNOTATION
from snugpack.core.pools.stored import KEY, load_records
from snugpack.local.admission import admitted, webhook_is_called
from snugpack.local.objects import NODES, PODS, all_bound, create_all, placements, until
from snugpack.webhook.cluster.api import JSON_PATCH, ApiError
from tests.builders import pod, workload
from tests.core.pools.clusters import AVX, POOL, SSD, affinity, member

CONFIG = {"pools": {"label": POOL, "capabilities": {SSD: "AllTrue", AVX: "AnyTrue"}}}
CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
MEMORY = f"{CONFIG_MAPS}/snugpack-pools"
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/snugpack"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"


async def serve(plane, api, config=CONFIG):
    server = plane.serve("--only=admission", config=config)
    plane.register_webhooks(server)
    await webhook_is_called(api)
    return server


def needing(capability, name="p0", **given):
    return pod(name, "100m", "64Mi", annotations={NEEDS_ANNOTATION: capability}, **given)


async def remembered(api, expected):
    async def memory_is_as_expected():
        maps = (await api.get(CONFIG_MAPS))["items"]
        records = [record for each in maps for record in load_records(each.get("data", {})).values()]
        return {record.name: bool(record.empty_since) for record in records} == expected

    await until(memory_is_as_expected)


async def pool_sources(plane, *arguments):
    words = ["pools", f"--kubeconfig={plane.kubeconfig}", "-o", "json", *arguments]
    result = await asyncio.to_thread(CliRunner().invoke, cli, words)
    return {pool["name"]: pool["source"] for pool in json.loads(result.stdout)["pools"]}


async def test_a_pod_binds_only_where_its_needs_are_met_and_is_still_created_with_snugpack_dead(plane, api):
    roomy = [member("general-1", cpu=64), member("general-2", AVX), member("general-3", cpu=64)]
    await create_all(api, NODES, [*roomy, member("fast-1", SSD, zone="a"), member("fast-2", SSD, zone="b")])
    server = await serve(plane, api)
    plane.scheduler()
    either = affinity([("topology.kubernetes.io/zone", "In", "b")], [(POOL, "In", "general")])
    await api.create(PODS, needing("example.com/fpga", "fpga"))
    for number in range(4):
        await api.create(PODS, needing(SSD, f"ssd-{number}"))
        await api.create(PODS, needing(AVX, f"avx-{number}"))
        await api.create(PODS, needing(SSD, f"zoned-{number}", affinity=either))

    async def the_rest_are_bound():
        placed = await placements(api)
        return placed if sum(map(bool, placed.values())) >= 12 else None

    allowed = {"ssd": {"fast-1", "fast-2"}, "avx": {"general-2"}, "zoned": {"fast-2"}, "fpga": {""}}
    for name, node in (await until(the_rest_are_bound)).items():
        assert node in allowed[name.partition("-")[0]], name
    metadata = (await api.get(f"{PODS}/ssd-0"))["metadata"]
    assert metadata["labels"] == {SSD: "true", AVX: "false"}
    assert metadata["annotations"]["snugpack.dev/requests"] == "cpu=100m,memory=64Mi"

    server.kill()
    assert "affinity" not in (await api.create(PODS, needing(SSD, "orphan")))["spec"]

    fail_closed = [{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"}]
    await api.patch(WEBHOOKS, fail_closed, JSON_PATCH)

    async def pods_are_refused():
        try:
            await admitted(api, needing(SSD))
        except ApiError as error:
            return "failed calling webhook" in str(error)

    await until(pods_are_refused)


async def test_kubectl_apply_prints_the_warning_and_denial_is_a_config_edit_away(plane, api):
    await api.create(NODES, member("general-1", memory="60Gi"))
    await api.create("/apis/apps/v1/namespaces/default/daemonsets", workload("DaemonSet", memory="1843Mi"))
    config = plane.write("config.yaml", CONFIG)
    await serve(plane, api, config)

    def apply(made, *flags):
        return plane.kubectl("apply", *flags, "-f", "-", stdin=json.dumps(made), check=False)

    oversized = workload(memory="64Gi")
    await until(lambda: apply(oversized, "--dry-run=server").stderr)
    done = apply(oversized)
    assert "created" in done.stdout
    assert "requests memory 64Gi; the largest pool, general, offers 58.2Gi after DaemonSets" in done.stderr
    assert "did you mean 100Mi?" in apply(pod(memory="100m")).stderr
    assert apply(workload(name="fine", memory="58Gi")).stderr == ""

    config.write_text(json.dumps(CONFIG | {"admission": {"denyNeverFit": True}}))
    await until(lambda: "denied" in apply(workload(name="next", memory="64Gi"), "--dry-run=server").stderr)
    assert apply(workload(replicas=0, memory="64Gi")).returncode == 0


async def test_a_pool_that_lost_all_its_nodes_is_chosen_after_a_restart_until_it_is_forgotten(plane, api):
    await api.create(CONFIG_MAPS, {"metadata": {"name": "snugpack-pools", "annotations": {"by": "helm"}}})
    await create_all(api, NODES, [member("general-1"), member("fast-1", SSD)])
    reconciler = plane.reconcile(config=CONFIG)
    await remembered(api, {"general": False, "fast": False})
    await api.delete(f"{NODES}/fast-1")
    await remembered(api, {"general": False, "fast": True})
    assert (await api.get(MEMORY))["metadata"]["annotations"] == {"by": "helm"}

    reconciler.stop()
    reconciler.start()
    await serve(plane, api)
    plane.scheduler()
    assert (await api.create(PODS, needing(SSD)))["spec"]["affinity"] == affinity([(POOL, "In", "fast")])
    # As when an autoscaler wakes the pool: the capability's label is yet to appear.
    await api.create(NODES, member("fast-2"))
    assert await all_bound(api, 1) == {"p0": "fast-2"}

    await api.delete(f"{NODES}/fast-2")
    await remembered(api, {"general": False, "fast": True})
    await api.create(
        CONFIG_MAPS, {"metadata": {"name": "snugpack-config"}, "data": {"config.yaml": json.dumps(CONFIG)}}
    )
    assert await pool_sources(plane) == {"fast": "memory", "general": "nodes"}
    assert await pool_sources(plane, "--forget", "fast") == {"general": "nodes"}
    await api.create(NODES, member("later-1"))
    await remembered(api, {"general": False, "later": False})


async def test_memory_in_a_newer_format_is_left_alone_and_damaged_memory_is_replaced(plane, api):
    newer = {KEY: '{"version": 2}'}
    await api.create(CONFIG_MAPS, {"metadata": {"name": "snugpack-pools"}, "data": newer})
    await api.create(NODES, member("general-1"))
    reconciler = plane.reconcile(config=CONFIG)
    await until(lambda: reconciler.metric("snugpack_view_fresh", resource="nodes"))
    await until(lambda: reconciler.metric("snugpack_pool_memory_writable") == 0)
    await asyncio.sleep(2)  # Two turns of the job.
    assert (await api.get(MEMORY))["data"] == newer

    await api.patch(MEMORY, {"data": {KEY: "{"}})

    async def it_is_replaced():
        return "general" in (await api.get(MEMORY))["data"][KEY]

    await until(it_is_replaced)
    await api.delete(MEMORY)
    await remembered(api, {"general": False})


async def test_pods_go_to_our_scheduler_only_while_it_renews_its_lease(plane, api):
    await api.create(
        "/api/v1/namespaces", {"metadata": {"name": "packed", "labels": {"snugpack.dev/schedule": "true"}}}
    )
    await serve(plane, api)

    async def scheduler_is(name, namespace="packed"):
        made = await admitted(api, pod(namespace=namespace), f"/api/v1/namespaces/{namespace}/pods")
        return made["spec"]["schedulerName"] == name

    async def ours_after_a_renewal():
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        await api.patch(f"{LEASES}/snugpack-scheduler", {"spec": {"holderIdentity": "a", "renewTime": now}})
        return await scheduler_is("snugpack")

    await api.create(
        LEASES, {"metadata": {"name": "snugpack-scheduler"}, "spec": {"leaseDurationSeconds": 3}}
    )
    assert await scheduler_is("default-scheduler")
    await until(ours_after_a_renewal)
    assert await scheduler_is("default-scheduler", "default")
    await until(lambda: scheduler_is("default-scheduler"))
