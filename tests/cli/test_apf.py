import json

import pytest
import yaml
from click.testing import CliRunner

from snugpack.cli.main import cli
from tests.conftest import ROOT

EXAMPLE = (ROOT / "examples" / "flowschema.yaml").read_text()
OPERATOR = (
    "--user system:serviceaccount:shop:operator --group system:serviceaccounts --group system:authenticated"
)
LIST_PODS = f"explain {OPERATOR} --verb list --resource pods"


def apf(words, stdin=None):
    nowhere = {"KUBECONFIG": "/no/such/kubeconfig", "KUBERNETES_SERVICE_HOST": None}
    return CliRunner().invoke(cli, ["apf", *words.split()], input=stdin, env=nowhere)


def answer(words, stdin=None):
    data = json.loads(apf(f"{words} -o json", stdin).stdout)
    return data["flowSchema"], data["priorityLevel"]


def test_explain_names_the_schema_the_level_and_its_seats():
    assert answer(f"{LIST_PODS} --bootstrap 1.25") == ("service-accounts", "workload-low")
    assert "245 of 600, and may lend 221" in apf(f"{LIST_PODS} --bootstrap 1.34").stdout
    assert "never limited" in apf(f"explain {OPERATOR} --verb GET --path /readyz?verbose").stdout


def test_with_no_kubeconfig_it_uses_the_latest_defaults_and_says_so():
    assert answer(LIST_PODS) == ("service-accounts", "workload-low")
    assert "defaults of Kubernetes 1.34" in apf(LIST_PODS).stderr


def test_no_group_is_added_but_the_missing_ones_are_named():
    words = "explain --bootstrap 1.34 --user system:serviceaccount:a:b --verb get --resource pods"
    assert answer(words) == ("catch-all", "catch-all")
    assert "--group system:serviceaccounts:a" in apf(words).stderr


def test_a_file_is_tried_on_top_of_the_other_objects():
    assert answer(f"{LIST_PODS} -f -", EXAMPLE) == ("noisy-operator", "catch-all")
    dangling = apf(f"{LIST_PODS} -f -", EXAMPLE.replace("catch-all", "gone"))
    assert "noisy-operator: its level gone does not exist" in dangling.stdout


@pytest.mark.parametrize(
    ("words", "stdin", "message"),
    [
        (f"explain {OPERATOR} --verb get", None, "either --resource or --path"),
        (f"{LIST_PODS} --path /x", None, "either --resource or --path"),
        (f"explain {OPERATOR} --verb get --path x", None, "start with /"),
        (f"explain {OPERATOR} --verb get --path /x -n a", None, "go with --resource"),
        (f"explain {OPERATOR} --verb put --resource pods", None, "--verb is one of"),
        (f"explain {OPERATOR} --verb get --resource deployments.apps", None, "--api-group apps"),
        (f"{LIST_PODS} --kubeconfig /no/such/file", None, "no kubeconfig at /no/such/file"),
        (f"{LIST_PODS} --bootstrap 1.34 --context x", None, "works offline"),
        (f"{LIST_PODS} -f -", "kind: Pod", "holds no FlowSchema"),
        (
            f"{LIST_PODS} -f -",
            EXAMPLE.replace("clusterScope", "clusterscope"),
            "did you mean 'clusterScope'",
        ),
        (f"{LIST_PODS} -f -", EXAMPLE.replace("kind: ServiceAccount", "kind: User"), "needs `user`"),
    ],
)
def test_bad_input_is_named(words, stdin, message):
    result = apf(words, stdin)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(("version", "schemas"), [("1.25", 13), ("1.34", 11)])
def test_defaults_prints_manifests(version, schemas):
    documents = list(yaml.safe_load_all(apf(f"defaults --bootstrap {version}").stdout))
    assert [item["kind"] for item in documents] == ["PriorityLevelConfiguration"] * 8 + [
        "FlowSchema"
    ] * schemas
    assert json.loads(apf(f"defaults --bootstrap {version} -o json").stdout)["items"] == documents


def test_the_summary_shows_seats_for_the_given_total():
    rows = [line.split() for line in apf("defaults -o table --total-seats 245").stdout.splitlines()]
    assert ["workload-low", "100", "100", "90", "Queue"] in rows
