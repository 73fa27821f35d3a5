import json

import pytest
from click.testing import CliRunner

from snugpack.cli.main import cli
from tests.conftest import ROOT

EXAMPLE = ROOT / "examples" / "scenario.json"
SMALL = """
nodes: [{name: a, allocatable: {cpu: 2, memory: 4Gi}}, {name: b, allocatable: {cpu: 2, memory: 4Gi}}]
pods:
- {name: one, requests: {cpu: 1}}
- {name: two, requests: {cpu: 1}}
- {name: huge, requests: {cpu: 3}}
"""


def simulate(*words, stdin=None):
    return CliRunner().invoke(cli, ["simulate", *map(str, words)], input=stdin)


def placements(*words):
    return json.loads(simulate("-", "-o", "json", *words, stdin=SMALL).stdout)["placements"]


def test_every_pod_gets_a_node_or_null():
    assert placements() == {"one": "a", "two": "a", "huge": None}


def test_a_model_can_give_the_placements():
    assert set(placements("--policy", "Default", "--alone").values()) == {"a", "b", None}


def test_the_configs_safeguards_apply(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("packing: {headroom: {cpu: 25%}}")
    assert placements("--config", config) == {"one": "a", "two": "b", "huge": None}


def test_the_rivals_stand_beside_the_policy_and_none_passes_the_bound():
    data = json.loads(simulate(EXAMPLE, "-o", "json").stdout)
    assert list(data["results"]) == ["snugpack", "usable", "default", "most", "tuned", "fgd"]
    costs = {name: result[data["measure"]] for name, result in data["results"].items()}
    assert 0 < data["bound"] < min(costs.values())
    assert costs["snugpack"] < costs["most"] < costs["default"]


def test_the_table_names_the_measure_and_the_pods_that_found_no_room():
    shown = simulate("-", stdin=SMALL).stdout
    assert "% of cpu allocated" in shown
    assert "No room under snugpack for huge." in shown


def test_a_scenario_without_pods_places_nothing():
    result = simulate("-", "-o", "json", stdin="{nodes: [{name: a, allocatable: {cpu: 1}}], pods: []}")
    assert json.loads(result.stdout)["placements"] == {}


@pytest.mark.parametrize(
    ("words", "text", "message"),
    [
        (["--policy", "tight"], SMALL, "unknown policy 'tight'; use snugpack, "),
        ([], "pods: [{name: p}]", "no nodes; `snugpack plan`"),
        ([], SMALL.replace("cpu: 3", "cpu: lots"), "pod huge"),
    ],
)
def test_bad_input_is_named(words, text, message):
    result = simulate("-", *words, stdin=text)
    assert result.exit_code == 2
    assert message in result.stderr
