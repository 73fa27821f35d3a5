import base64
import json

import pytest
import yaml
from click.testing import CliRunner

from snugpack.cli.main import cli
from tests.certs.handshake import handshake


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def certs(tmp_path):
    run("certs", "issue", "--dir", tmp_path, "--host", "127.0.0.1", "--host", "*.example.com")
    return tmp_path


@pytest.mark.parametrize("hosts", [["a.test", "--host", "::1"], ["a.test", "::1"], ["a.test, ::1"]])
def test_hosts_may_be_repeated_listed_or_joined(tmp_path, hosts):
    assert run("certs", "issue", "--dir", tmp_path, "--host", *hosts).exit_code == 0
    assert handshake(tmp_path, tmp_path, "a.test") and handshake(tmp_path, tmp_path, "::1")


def test_a_bad_host_is_named_and_leaves_the_old_files(certs):
    before = (certs / "ca.crt").read_bytes()
    result = run("certs", "issue", "--dir", certs, "--host", "https://a.test:8443")
    assert (result.exit_code, (certs / "ca.crt").read_bytes()) == (2, before)
    assert "leave out any scheme or port" in result.stderr


def test_json_and_yaml_hold_the_same_objects(certs):
    command = "render", "webhooks", "--url", "https://127.0.0.1:8443", "--cert-dir", certs
    listed = json.loads(run(*command, "-o", "json").stdout)["items"]
    assert len(listed) == 2 and list(yaml.safe_load_all(run(*command).stdout)) == listed


@pytest.mark.parametrize(
    "url", ["http://a", "a:8443", "https://", "https://a:x", "https://u:pw@a", "https://a?b"]
)
def test_a_url_that_kubernetes_would_refuse_is_refused(certs, url):
    result = run("render", "scheduler-config", "--url", url, "--cert-dir", certs)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "https://HOST" in result.stderr


@pytest.mark.parametrize(
    ("host", "noted"), [("127.0.0.1", False), ("a.example.com", False), ("localhost", True)]
)
def test_a_certificate_for_another_host_is_noted(certs, host, noted):
    result = run("render", "webhooks", "--url", f"https://{host}", "--cert-dir", certs)
    assert (result.exit_code, f"--host {host}" in result.stderr) == (0, noted)


def test_a_key_kept_beside_the_authority_is_not_published(certs):
    authority = (certs / "ca.crt").read_bytes()
    (certs / "ca.crt").write_bytes((certs / "tls.key").read_bytes() + authority)
    result = run("render", "webhooks", "--url", "https://127.0.0.1", "--cert-dir", certs)
    client = next(yaml.safe_load_all(result.stdout))["webhooks"][0]["clientConfig"]
    assert base64.b64decode(client["caBundle"]) == authority


def test_a_missing_authority_says_how_to_make_one(tmp_path):
    result = run("render", "webhooks", "--url", "https://127.0.0.1", "--cert-dir", tmp_path)
    assert result.exit_code == 2 and "snugpack certs issue" in result.stderr
