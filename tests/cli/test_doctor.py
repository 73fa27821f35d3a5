import pytest
from click.testing import CliRunner

from snugpack.cli.main import cli


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--url=127.0.0.1:8443", "is not a URL"),
        ("--url=https://127.0.0.1:port", "is not a URL"),
        ("--namespace=a/../b", "not the name of a namespace"),
        ("--cert-dir=/no/such/folder", "/no/such/folder/ca.crt"),
        ("--group=ops", "--group needs --user"),
        ("--strict", "no kubeconfig at /no/such/file"),
    ],
)
def test_bad_input_is_named_and_is_no_finding(flag, message):
    result = CliRunner().invoke(cli, ["doctor", "--kubeconfig=/no/such/file", flag])
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
