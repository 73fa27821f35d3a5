import json

import pytest

from snugpack.core.resources import ResourceSet, pod_limits, pod_requests, total_allocatable, total_requests
from snugpack.core.resources.shapes import pod_shape, shape_of
from tests.builders import node, pod, typed_pod


def container(cpu, name="c", **more):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}} | more


def cpu_of(status=None, **spec):
    return str(pod_requests({"spec": spec, "status": status})["cpu"])


def test_the_largest_init_container_competes_with_the_sum_of_containers():
    assert cpu_of(containers=[container("1"), container("1")], initContainers=[container("1500m")]) == "2"
    assert cpu_of(containers=[container("1")], initContainers=[container("3"), container("2")]) == "3"


def test_a_sidecar_adds_only_to_what_starts_after_it():
    sidecar, init, app = container("1", restartPolicy="Always"), container("4"), container("1")
    assert cpu_of(containers=[app], initContainers=[sidecar, init]) == "5"
    assert cpu_of(containers=[app], initContainers=[init, sidecar]) == "4"


def test_pod_level_resources_replace_the_total_and_overhead_adds_to_it():
    spec = {"containers": [container("1")], "resources": {"requests": {"cpu": "3"}}}
    assert cpu_of(**spec, overhead={"cpu": "250m"}) == "3250m"


def test_overhead_adds_only_to_limits_that_are_set():
    spec = {"containers": [{"resources": {"limits": {"cpu": 1}}}], "overhead": {"cpu": "1", "memory": "1Gi"}}
    assert pod_limits({"spec": spec}) == ResourceSet.parse({"cpu": 2})


@pytest.mark.parametrize(
    ("wanted", "reason", "counted"), [("4", "Deferred", "4"), ("4", "Infeasible", "2"), ("1", "", "2")]
)
def test_a_resize_counts_the_larger_size_unless_it_is_infeasible(wanted, reason, counted):
    status = {
        "containerStatuses": [container("2")],
        "conditions": [{"type": "PodResizePending", "reason": reason}],
    }
    assert cpu_of(status, containers=[container(wanted)]) == counted


def test_a_limit_stands_in_for_a_missing_request():
    assert cpu_of(containers=[{"resources": {"limits": {"cpu": 0.5}, "requests": None}}]) == "500m"


def test_a_negative_request_names_its_container():
    with pytest.raises(ValueError, match="container 'web': an amount is negative"):
        cpu_of(containers=[container("-1", "web")])


def test_a_shape_rounds_up_after_summing_and_takes_a_pod_slot():
    halves = typed_pod(containers=[container("500u", "a"), container("600u", "b")])
    assert pod_shape(halves) == (("cpu", 2), ("pods", 1))


def test_totals_add_up_pods_and_nodes():
    assert str(total_requests([pod(), pod(cpu="500m")])) == "cpu: 1500m, memory: 2Gi"
    assert str(total_allocatable([node(), node()])) == "cpu: 8, memory: 32Gi, pods: 220"


def test_agrees_with_the_scheduler(shared):
    cases = json.loads((shared / "kubernetes/pod-requests.json").read_text())["cases"]
    assert cases
    for case in cases:
        for count, key in ((pod_requests, "requests"), (pod_limits, "limits")):
            assert shape_of(count(case["pod"])) == shape_of(ResourceSet.parse(case[key])), case["pod"][
                "metadata"
            ]
