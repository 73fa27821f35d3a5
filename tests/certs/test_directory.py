import ssl

import pytest

from snugpack.certs import issue_directory
from tests.certs.handshake import handshake


@pytest.fixture
def issued(tmp_path):
    issue_directory(tmp_path / "certs", ["Snugpack.example", "127.0.0.1", "::1"])
    return tmp_path / "certs"


@pytest.mark.parametrize("host", ["snugpack.example", "127.0.0.1", "::1"])
def test_both_sides_pass_strict_verification(issued, host):
    assert handshake(issued, issued, host)["subject"] == ((("commonName", "snugpack-scheduler"),),)


def test_another_host_is_refused(issued):
    with pytest.raises(ssl.SSLError, match="mismatch"):
        handshake(issued, issued, "other.example")


def test_the_serving_pair_is_no_client_certificate(issued):
    with pytest.raises(ssl.SSLError, match="purpose"):
        handshake(issued, issued, "127.0.0.1", client_stem="tls")


def test_keys_are_private_even_when_they_replace_readable_ones(issued):
    (issued / "tls.key").chmod(0o644)
    issue_directory(issued, ["localhost"])
    assert {path.name: path.stat().st_mode & 0o777 for path in issued.iterdir()} == {
        "ca.crt": 0o644,
        "tls.crt": 0o644,
        "tls.key": 0o600,
        "client.crt": 0o644,
        "client.key": 0o600,
    }


@pytest.mark.parametrize(
    "host", ["", "https://a.example", "a.example:8443", "a b", "bücher.example", "a" * 64]
)
def test_a_bad_host_writes_nothing(tmp_path, host):
    with pytest.raises(ValueError, match="neither a DNS name nor an IP address"):
        issue_directory(tmp_path / "certs", [host])
    assert not (tmp_path / "certs").exists()
