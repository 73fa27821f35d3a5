"""Time `snugpack report --html` on a saved cluster of 5,000 nodes and 150,000 pods, beside parsing the file.

Run it with `python -m bench.report`. The target is under 60 s.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from bench import objects

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
PODS_A_NODE = 30
SERVICE_EVERY, APART_EVERY, SPREAD_EVERY, BUDGET_EVERY, STUCK_EVERY = 5, 7, 9, 4, 400
PARSE = "import json, sys; json.load(open(sys.argv[1], 'rb'))"


def cluster(node_count):
    """Pods lie at random, and some of their workloads have anti-affinity, a spread, a budget or a Service."""
    nodes = [objects.node(number) for number in range(node_count)]
    yield from nodes
    chance = random.Random(1)
    for group in range(node_count * PODS_A_NODE // objects.REPLICAS):
        homes = chance.sample(nodes, objects.REPLICAS)
        pods = [
            objects.pod(group * objects.REPLICAS + i, home["metadata"]["name"])
            for i, home in enumerate(homes)
        ]
        first = pods[0]["metadata"]
        metadata = {"name": first["labels"]["app"], "namespace": first["namespace"]}
        selector = {"matchLabels": {"app": first["labels"]["app"]}}
        for pod in pods:
            pod["spec"] |= _rules(group, selector)
        yield from pods
        if group % BUDGET_EVERY == 0:
            status = {"disruptionsAllowed": int(group % STUCK_EVERY > 0)}
            yield {
                "kind": "PodDisruptionBudget",
                "metadata": metadata,
                "spec": {"selector": selector},
                "status": status,
            }
        if group % SERVICE_EVERY == 0:
            yield {"kind": "Service", "metadata": metadata, "spec": {"selector": selector["matchLabels"]}}
            yield _slice(metadata, pods, homes)


def _rules(group, selector):
    if group % APART_EVERY == 0:
        terms = [{"topologyKey": HOST, "labelSelector": selector}]
        return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}
    if group % SPREAD_EVERY == 0:
        spread = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        return {"topologySpreadConstraints": [spread | {"labelSelector": selector}]}
    return {}


def _slice(metadata, pods, homes):
    return {
        "kind": "EndpointSlice",
        "metadata": metadata | {"labels": {"kubernetes.io/service-name": metadata["name"]}},
        "ports": [{"name": "http", "port": 8080}],
        "endpoints": [
            {"addresses": [pod["status"]["podIP"]], "zone": home["metadata"]["labels"][ZONE]}
            for pod, home in zip(pods, homes, strict=True)
        ],
    }


def save(path, node_count):
    with path.open("wb") as file:
        file.write(b'{"apiVersion":"v1","kind":"List","items":[')
        for index, item in enumerate(cluster(node_count)):
            file.write(b"," * bool(index) + msgspec.json.encode(item))
        file.write(b"]}")


def measure(arguments, output):
    """Seconds, CPU seconds and peak MiB of one Python process."""
    start = time.monotonic()
    with output.open("wb") as file:
        process = subprocess.Popen([sys.executable, *arguments], stdout=file)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{arguments} ended with {process.returncode}")
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=3)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        saved, page, output = (Path(name) / file for file in ("cluster.json", "report.html", "out.json"))
        save(saved, asked.nodes)
        commands = {
            "`json.load` of the file": ["-c", PARSE, saved],
            "`snugpack explain`": [
                "-m",
                "snugpack",
                "explain",
                objects.pod(0)["metadata"]["name"],
                "--cluster",
                saved,
            ],
            "`snugpack report --html`": ["-m", "snugpack", "report", saved, "--html", page, "-o", "json"],
        }
        medians = {}
        for title, arguments in commands.items():
            runs = [measure(arguments, output) for _ in range(asked.runs)]
            medians[title] = [statistics.median(figures) for figures in zip(*runs, strict=True)]
        report = json.loads(output.read_text())
        print(
            f"{asked.nodes:,} nodes, {report['pods']:,} pods and {len(report['services']):,} Services in"
            f" {saved.stat().st_size / 2**20:,.0f} MiB. {len(report['moves']):,} moves empty"
            f" {len(report['emptied']):,} nodes. The page is {page.stat().st_size / 2**20:.1f} MiB.\n"
        )
    peer = next(iter(medians.values()))[0]
    print("| Command | Seconds | CPU seconds | Peak MiB | Beside parsing |\n|---|---:|---:|---:|---:|")
    for title, (seconds, cpu, mebibytes) in medians.items():
        print(f"| {title} | {seconds:.1f} | {cpu:.1f} | {mebibytes:,.0f} | {seconds / peer:.1f}× |")


if __name__ == "__main__":
    main()
