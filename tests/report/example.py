"""The source of examples/cluster.json, an invented shop. Run `python -m tests.report.example` to write it."""

import json
import random
from collections import Counter

from snugpack.core.resources.shapes import node_shape, pod_shape
from tests import builders
from tests.conftest import ROOT

PATH = ROOT / "examples" / "cluster.json"
ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GPU_TAINT = {"key": "nvidia.com/gpu", "effect": "NoSchedule"}
POOLS = {
    "general": (17, "m6i.2xlarge", "7910m", "29317Mi", {}),
    "compute": (7, "c6i.4xlarge", "15890m", "27381Mi", {}),
    "memory": (5, "r6i.2xlarge", "7910m", "59627Mi", {}),
    "gpu": (4, "g4dn.12xlarge", "47810m", "178933Mi", {"gpu": 4, "taints": [GPU_TAINT]}),
}


def apart(app):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


def spread(app):
    rule = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [rule | {"labelSelector": {"matchLabels": {"app": app}}}]}


def in_pool(pool):
    return {"nodeSelector": {"karpenter.sh/nodepool": pool}}


def with_gpus(count):
    return {"gpu": count, "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]}


# Name, replicas, CPU, memory, the pool that they happen to run in, and the rest of the pod.
WORKLOADS = [
    ("ml/train", 1, "44", "96Gi", "gpu", with_gpus(1) | {"owner_kind": "Job"}),
    ("ml/ranker", 4, "6", "24Gi", "gpu", with_gpus(1)),
    ("ml/embedder", 2, "4", "16Gi", "gpu", with_gpus(1)),
    (
        "data/postgres",
        3,
        "2",
        "24Gi",
        "memory",
        in_pool("memory") | apart("postgres") | {"owner_kind": "StatefulSet"},
    ),
    ("data/cache", 4, "500m", "12Gi", "memory", in_pool("memory")),
    ("media/transcode", 9, "5", "3Gi", "compute", in_pool("compute")),
    ("shop/search", 4, "1", "24Gi", "general", {}),
    ("media/thumbnails", 8, "1500m", "1Gi", "compute", {}),
    ("shop/storefront", 12, "750m", "1536Mi", "general", spread("storefront")),
    ("shop/checkout", 7, "500m", "1Gi", "general", apart("checkout")),
    ("shop/catalog", 10, "500m", "2Gi", "general", {}),
    ("shop/cart", 5, "250m", "512Mi", "general", {}),
    ("shop/payments", 2, "500m", "1Gi", "general", {}),
    ("shop/mailer", 6, "250m", "512Mi", "general", {}),
    ("edge/gateway", 4, "1", "1Gi", "general", apart("gateway")),
    ("ci/runner", 1, "1", "2Gi", "general", {"volumes": [{"name": "workspace", "emptyDir": {}}]}),
    (
        "data/backfill",
        1,
        "1",
        "2Gi",
        "general",
        {"annotations": {"karpenter.sh/do-not-disrupt": "true"}, "owner_kind": "Job"},
    ),
    ("shop/debug", 1, "100m", "128Mi", "general", {"owner": None}),
]
SERVICES = {
    "shop/storefront": {},
    "shop/catalog": {"trafficDistribution": "PreferClose"},
    "shop/checkout": {},
    "shop/cart": {},
    "shop/search": {},
    "edge/gateway": {},
    "ml/ranker": {},
    "data/postgres": {"clusterIP": "None"},
}
BUDGETS = {"shop/payments": 0, "shop/storefront": 2, "data/postgres": 1}


def objects():
    chance = random.Random(3)
    nodes = {
        f"{pool}-{i + 1:02}": builders.node(
            f"{pool}-{i + 1:02}",
            cpu,
            memory,
            zone=f"us-east-1{'abc'[i % 3]}",
            labels={"karpenter.sh/nodepool": pool, "node.kubernetes.io/instance-type": kind},
            **rest,
        )
        for pool, (count, kind, cpu, memory, rest) in POOLS.items()
        for i in range(count)
    }
    agent = {
        "cpu": "100m",
        "memory": "200Mi",
        "namespace": "kube-system",
        "tolerations": [{"operator": "Exists"}],
    }
    pods = [
        builders.pod(f"agent-{name}", owner="agent", owner_kind="DaemonSet", nodeName=name, **agent)
        for name in nodes
    ]
    pods += _placed(nodes, chance)
    for pod in pods:
        pod["status"] = {"phase": "Running"}
    waiting = builders.pod(
        "train-large", "16", "64Gi", namespace="ml", owner="train-large", owner_kind="Job", **with_gpus(4)
    )
    return [
        *nodes.values(),
        *pods,
        waiting | {"status": {"phase": "Pending"}},
        builders.workload("DaemonSet", "agent", **agent),
        *(made for key, spec in SERVICES.items() for made in _service(key, spec, pods, nodes)),
        *(_budget(key, allowed) for key, allowed in BUDGETS.items()),
    ]


def _placed(nodes, chance):
    """Scattered at random, as after months of rollouts."""
    free = {
        name: Counter(dict(node_shape(builders.from_data(node, builders.Node))))
        for name, node in nodes.items()
    }
    for room in free.values():
        room.subtract({"cpu": 100, "memory": 200 * 2**20})
    for key, replicas, cpu, memory, pool, rest in WORKLOADS:
        namespace, app = key.split("/")
        arguments = {"namespace": namespace, "labels": {"app": app}, "owner": app} | rest
        shape, taken = dict(pod_shape(builders.typed_pod(app, cpu, memory, **arguments))), []
        for index in range(replicas):
            names = [
                n for n in nodes if n.startswith(pool) and all(free[n][r] >= a for r, a in shape.items())
            ]
            if "affinity" in rest:
                names = [name for name in names if name not in taken]
            if "topologySpreadConstraints" in rest:
                names = [
                    name for name in names if nodes[name]["metadata"]["labels"][ZONE][-1] == "abc"[index % 3]
                ]
            taken.append(chance.choice(names))
            free[taken[-1]].subtract(shape)
            name = f"{app}-{index}" if replicas > 1 else app
            yield builders.pod(name, cpu, memory, nodeName=taken[-1], **arguments)


def _service(key, spec, pods, nodes):
    namespace, app = key.split("/")
    members = []
    for pod in pods:
        if pod["metadata"]["labels"].get("app") == app:
            zone = nodes[pod["spec"]["nodeName"]]["metadata"]["labels"][ZONE]
            hint = [zone] * ("trafficDistribution" in spec)
            address = {"addresses": [f"10.1.0.{pods.index(pod) + 1}"]}
            members.append(builders.endpoint(pod["metadata"]["name"], zone, hint) | address)
    endpoints = builders.endpoint_slice(members, app, routing=None)
    endpoints["metadata"]["namespace"] = namespace
    return builders.service(app, None, namespace=namespace, **spec), endpoints


def _budget(key, allowed):
    namespace, app = key.split("/")
    return builders.budget(app, allowed, namespace=namespace)


def text():
    """An object a line, so that a change shows as a small diff."""
    items = ",\n".join(json.dumps(each, separators=(",", ":")) for each in objects())
    return f'{{"apiVersion":"v1","kind":"List","items":[\n{items}\n]}}\n'


if __name__ == "__main__":
    PATH.write_text(text())
