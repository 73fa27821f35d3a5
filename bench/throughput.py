"""Pods bound per second by a real kube-scheduler: 1,500 mixed pods, already waiting, on 1,000 nodes."""

import asyncio
import itertools
import time
from statistics import median

from bench import objects
from snugpack.core.objects import BriefPod
from snugpack.local.objects import NODES, PODS, create_all, delete_all, until
from snugpack.local.plane import control_plane
from snugpack.local.replay import SCHEDULERS, start_scheduler
from snugpack.webhook.cluster.api import connect
from snugpack.webhook.cluster.mirror import Mirror

NODE_COUNT, POD_COUNT, RUNS = 1000, 1500, 3


def pending_pod(number):
    pod = objects.pod(number)
    metadata = {key: pod["metadata"][key] for key in ("name", "labels", "ownerReferences")}
    return {"metadata": metadata, "spec": pod["spec"]}


async def pods_per_second(plane, api, scheduler):
    """From the first bind that a watch sees to the last."""
    await create_all(api, PODS, map(pending_pod, range(POD_COUNT)))
    pods, bound_at = Mirror(api, PODS, BriefPod), {}
    pods.listen(
        lambda old, new: new.spec.node_name and bound_at.setdefault(new.metadata.uid, time.monotonic())
    )
    watch, earlier = asyncio.create_task(pods.watch.run()), len(plane.processes)
    await pods.watch.synced.wait()
    await asyncio.to_thread(start_scheduler, plane, scheduler)
    await until(lambda: len(bound_at) == POD_COUNT, seconds=300)
    watch.cancel()
    plane.end_processes(keep=earlier)
    await delete_all(api, PODS)
    return (POD_COUNT - 1) / (max(bound_at.values()) - min(bound_at.values()))


async def compare(plane):
    rates = {scheduler: [] for scheduler in SCHEDULERS}
    async with connect(plane.access) as api:
        await create_all(api, NODES, (objects.node(n) | {"metadata": _new(n)} for n in range(NODE_COUNT)))
        for _, scheduler in itertools.product(range(RUNS), SCHEDULERS):
            rates[scheduler].append(await pods_per_second(plane, api, scheduler))
    print("| Scheduler | Pods bound a second | Runs | snugpack's ratio to it |\n|---|---|---|---|")
    for scheduler, runs in rates.items():
        ratio = median(rates["snugpack"]) / median(runs)
        print(
            f"| {scheduler} | {median(runs):.0f} | {', '.join(f'{run:.0f}' for run in runs)} | {ratio:.2f}× |"
        )


def _new(number):
    return {key: objects.node(number)["metadata"][key] for key in ("name", "labels")}


if __name__ == "__main__":
    with control_plane() as running:
        asyncio.run(compare(running))
