import json

import pytest
from click.testing import CliRunner

from snugpack.cli.main import cli
from snugpack.core.routing import ALGORITHMS
from tests.builders import endpoint_slice, endpoints, node, service
from tests.conftest import ROOT

EXAMPLE = (ROOT / "examples" / "zones.csv").read_text()
CLUSTER = json.dumps(
    [
        *(node(zone, zone=zone) for zone in "abc"),
        *(service(), service("idle"), service("headless", clusterIP="None")),
        *(endpoint_slice(endpoints(a=1, b=5, c=5), name) for name in ("web", "headless")),
    ]
)


def zones(words, stdin=None):
    return CliRunner().invoke(
        cli, ["zones", *words.split()], input=stdin, env={"KUBECONFIG": "/no/such/file"}
    )


def cases(words, stdin=None):
    return json.loads(zones(f"{words} -o json", stdin).stdout)["cases"]


def test_typed_counts_compare_every_algorithm_with_traffic_and_dollars():
    [case] = cases("1/5/5 --gb-per-month 2400 --price-per-gb 0.01")
    assert tuple(case["algorithms"]) == ALGORITHMS
    capped, auto = case["algorithms"]["Capped"], case["algorithms"]["Auto"]
    assert (capped["dollarsPerMonth"], auto["dollarsPerMonth"]) == (7, 16)
    assert [sum(row.values()) for row in capped["traffic"].values()] == pytest.approx([1 / 3] * 3)
    assert "too few endpoints" in auto["noHintsBecause"]
    printed = zones("1/5/5 --gb-per-month 2400").stdout
    assert all(words in printed for words in ("70.8%", "14.00", "over the cap", "with weights", "To c"))


def test_the_cap_is_an_option():
    assert cases("4/4/3 --max-overload 25% -a Capped")[0]["algorithms"]["Capped"]["inZone"] == 1


@pytest.mark.parametrize(
    "words",
    ["1 5 5 --nodes 50,30,20", "a=1, b=5, c=5 --nodes 50%/30%/20%", "c=5,b=5,a=1 --nodes b=30,a=50,c=20"],
)
def test_counts_may_be_typed_in_many_ways(words):
    assert cases(words) == cases("1/5/5 --nodes 50/30/20")


def test_cases_are_read_as_a_spreadsheet_saves_them():
    saved = "\ufeffOur Services\r\n\r\n" + EXAMPLE.replace(",", ";").replace("zone;nodes", "Zone;NODES")
    saved = saved.replace("search;zone-b", "Search;zone-b")
    assert cases("--cases -", saved) == cases("--cases -", EXAMPLE)
    assert "76.9%" in zones("--cases -", EXAMPLE).stdout


def test_a_saved_cluster_shows_today_beside_the_rest():
    [case] = cases("-f -", CLUSTER)
    assert case["name"] == "default/web"
    assert case["algorithms"]["Today"]["inZone"] == pytest.approx(1 / 3)
    assert "Today: share of all traffic" in zones("-f - -s web", CLUSTER).stdout


@pytest.mark.parametrize(
    ("words", "stdin", "message"),
    [
        ("4/x/3", None, "cannot read 'x'"),
        ("4/4.5", None, "whole numbers"),
        ("1,200/900", None, "cannot read '1,200'"),
        ("4//3", None, "cannot read ''"),
        ("a=1,a=2", None, "given twice"),
        ("4/4/3 --nodes 1/2", None, "2 counts for 3 zones"),
        ("a=4,b=4 --nodes a=1,c=1", None, "no count for zone 'b'"),
        ("0/0", None, "no traffic to route"),
        ("999999999/1", None, "at most"),
        ("4/4 -a locl", None, "did you mean Local"),
        ("4/4 --max-overload 20", None, "such as 20%"),
        ("4/4 --gb-per-month nan", None, "--gb-per-month"),
        ("4/4 --cases -", None, "only one of"),
        ("--cases -", "zone,nodes\na,1", "columns: endpoints"),
        ("--cases -", "zone,nodes,endpoints\na,1,-2", "line 2: endpoints"),
        ("--cases -", EXAMPLE + ",zone-d,1,1", "line 11: case is empty"),
        ("--cases -", EXAMPLE + "search,zone-a,1,1", "case 'search': zone 'zone-a' is listed 2 times"),
        ("-f - -s wbe", CLUSTER, "no Service 'wbe'"),
        ("-f - -s headless", CLUSTER, "headless"),
        ("-f - -s idle", CLUSTER, "no ready endpoint"),
        ("-f -", "[]", "no ready worker node"),
    ],
)
def test_bad_input_is_named(words, stdin, message):
    result = zones(words, stdin)
    assert result.exit_code == 2
    assert message in result.stderr
