"""The pods that manifests ask for, each counted once however many of its owners are listed too."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from snugpack.core.errors import InputError, at
from snugpack.core.objects import Metadata, Pod
from snugpack.core.resources.shapes import pod_shape
from snugpack.core.workloads import WORKLOAD_KINDS, Workload
from snugpack.readers.documents import Document

_KINDS = {kind.lower(): kind for kind in ("Pod", *WORKLOAD_KINDS)}

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Demand:
    """A workload, or a pod that has none among the input."""

    place: str
    kind: str
    pod: Pod
    """Under the workload's name and namespace."""
    replicas: int
    """For a DaemonSet this is one, on each node."""


def demands(documents: Iterable[Document]) -> list[Demand]:
    """Finished pods and Jobs ask for nothing. Of an object that is given twice, the last counts."""
    found: dict[tuple[str, str, str], tuple[Metadata, Demand]] = {}
    skipped: Counter[str] = Counter()
    for index, document in enumerate(documents):
        if not (kind := _KINDS.get(document.kind.lower())):
            skipped[document.kind or "without a kind"] += 1
        elif read := _read(document, kind):
            metadata = read[0]
            key = kind, metadata.namespace, metadata.name or str(index)
            if key in found:
                log.warning(
                    f"{document.place}: {kind} {metadata.key} replaces the one at {found[key][1].place}"
                )
            found[key] = read
    if skipped:
        counts = ", ".join(f"{count} {kind}" for kind, count in skipped.most_common())
        log.warning(f"not counted, as they are no pods or built-in workloads: {counts}")
    return [demand for metadata, demand in found.values() if found.keys().isdisjoint(_owners(metadata))]


def _read(document: Document, kind: str) -> tuple[Metadata, Demand] | None:
    if kind == "Pod":
        pod = document.to(Pod)
        metadata, replicas, finished = pod.metadata, 1, pod.finished
    else:
        workload = document.to(Workload)
        metadata, pod, replicas, finished = (
            workload.metadata,
            workload.pod,
            workload.replicas,
            workload.finished,
        )
    with at(f"{document.place}: {kind} {metadata.key or metadata.generate_name}"):
        if not pod.spec.containers:
            raise InputError("it has no containers; if it is a patch, give the output of `kustomize build`")
        if not 0 <= replicas < 2**31:
            raise InputError(f"{replicas} is not a number of replicas")
        pod_shape(pod)
    return None if finished else (metadata, Demand(document.place, kind, pod, replicas))


def _owners(metadata: Metadata) -> list[tuple[str, str, str]]:
    """The object's controller, and the Deployment behind it when that is a ReplicaSet."""
    if not (owner := metadata.controller):
        return []
    owners = [(owner.kind, metadata.namespace, owner.name)]
    if owner.kind == "ReplicaSet" and (suffix := metadata.labels.get("pod-template-hash")):
        owners.append(("Deployment", metadata.namespace, owner.name.removesuffix(f"-{suffix}")))
    return owners
