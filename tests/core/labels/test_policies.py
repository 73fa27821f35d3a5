import pytest

from snugpack.core.labels import label_policy
from snugpack.core.labels.syntax import is_label_key

YES, NO, BARE, NONE = ("true", True), ("false", True), ("", True), ("", False)


def nodes(*values):
    return [{"metadata": {"labels": {} if value is None else {"ssd": value}}} for value in values]


@pytest.mark.parametrize(
    ("name", "every", "some", "none"),
    [
        ("AnyTrue", YES, YES, NO),
        ("AllTrue", YES, NO, NO),
        ("AnyTrueNoLabelIfFalse", BARE, BARE, NONE),
        ("AllTrueNoLabelIfFalse", BARE, NONE, NONE),
    ],
)
@pytest.mark.parametrize("prefix", ["", "LabelPolicy"])
def test_a_policy_folds_a_label_over_nodes(prefix, name, every, some, none):
    process = label_policy(prefix + name).process
    assert process(nodes("true", ""), "ssd") == every
    assert process(nodes("true", None), "ssd") == process(nodes("false", ""), "ssd") == some
    assert process(nodes("false", None, "True", "yes"), "ssd") == none
    assert process([], "ssd") == none
    assert process([{}, {"metadata": {"labels": None}}], "ssd") == none


def test_liqos_misspelling_is_accepted():
    assert label_policy("LabelPolicyAnuTrue") is label_policy("AnyTrue")


def test_an_unknown_name_lists_the_valid_ones():
    with pytest.raises(ValueError, match="AnyTrue, AllTrue, AnyTrueNoLabelIfFalse, AllTrueNoLabelIfFalse"):
        label_policy("MostlyTrue")


def test_label_keys_are_those_the_api_server_accepts():
    assert all(map(is_label_key, ["ssd", "example.com/SSD_2", "a" * 63]))
    assert not any(map(is_label_key, ["", "/a", "a/", "a/b/c", "Example.com/a", "a=b", "a" * 64, "a\n", "é"]))
