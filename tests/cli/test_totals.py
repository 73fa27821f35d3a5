import json

import pytest
import yaml
from click.testing import CliRunner

from snugpack.cli.main import cli
from tests.builders import pod, service, workload

WEB = workload(replicas=3, cpu="500m", memory="1Gi", gpu=1)
LOGS = workload("DaemonSet", "logs", cpu="100m", memory="512Mi")


def totals(*arguments, stdin=None):
    return CliRunner().invoke(cli, ["totals", *map(str, arguments)], input=stdin)


def total(*arguments, stdin=None):
    return json.loads(totals(*arguments, "-o", "json", stdin=stdin).stdout)["total"]


@pytest.mark.parametrize(
    "text",
    [
        "---\n# Source: chart/empty.yaml\n---\n" + yaml.dump_all([WEB, service(), LOGS]),
        json.dumps({"kind": "List", "items": [WEB, LOGS]}),
        yaml.dump({"kind": "List", "items": [WEB, LOGS]}),
    ],
)
def test_workloads_are_multiplied_by_replicas_and_summed(text, tmp_path):
    expected = {
        "pods": 4,
        "requests": {"cpu": "1600m", "memory": "3584Mi", "nvidia.com/gpu": "3"},
        "limits": {"nvidia.com/gpu": "3"},
    }
    (tmp_path / "all.yaml").write_text(text)
    assert total("-", stdin=text) == total(stdin=text) == total(tmp_path) == expected


def test_a_daemon_set_counts_once_with_a_note_or_on_the_nodes_given():
    assert "counted on one node" in totals("-", stdin=json.dumps(LOGS)).stderr
    assert total("-", "--nodes", 10, stdin=json.dumps(LOGS))["requests"] == {"cpu": "1", "memory": "5Gi"}


def test_the_table_rounds_only_what_would_be_unreadable():
    text = yaml.dump_all([pod("a", memory="1536Mi"), pod("b", memory="1G")])
    rows = [line.split() for line in totals("-", stdin=text).stdout.splitlines()]
    assert [row[-2] for row in rows[1:]] == ["1536Mi", "1G", "2.4Gi"]


def test_a_slip_is_noted_and_a_bad_quantity_is_located():
    assert "did you mean 100Mi?" in totals("-", stdin=json.dumps(workload(memory="100m"))).stderr
    result = totals("-", stdin=json.dumps(workload(memory="1GB")))
    assert result.exit_code == 2
    assert "stdin: Deployment default/web: container 'app': memory: '1GB'" in result.stderr
