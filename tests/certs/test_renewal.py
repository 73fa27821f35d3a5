from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError

from snugpack.certs.renewal import expiries, next_step

HOST = "snugpack.snugpack.svc"
START = datetime(2030, 1, 1, tzinfo=UTC)
PROPAGATION = timedelta(minutes=10)


def step(files, now, trusted_for=timedelta(0), hosts=(HOST,)):
    return next_step(files, hosts=hosts, now=now, trusted_for=trusted_for, propagation=PROPAGATION)


def settled(files, now, trusted_for=timedelta(0), hosts=(HOST,)):
    """Take every step that needs no waiting."""
    for _ in range(4):
        if (taken := step(files, now, trusted_for, hosts)) is None:
            return files
        files = {**files, **taken.files}
        if "ca.crt" in taken.files:
            trusted_for = timedelta(0)
    raise AssertionError("renewal does not settle")


def accepts(caller, server, now, host=HOST):
    store = Store(x509.load_pem_x509_certificates(caller["ca.crt"]))
    verifier = PolicyBuilder().store(store).time(now).build_server_verifier(x509.DNSName(host))
    try:
        verifier.verify(x509.load_pem_x509_certificate(server["tls.crt"]), [])
    except VerificationError:
        return False
    return True


def without(files, name):
    return {key: value for key, value in files.items() if key != name}


@pytest.fixture
def files():
    return settled({}, START)


def test_first_install_needs_no_waiting(files):
    assert accepts(files, files, START)
    assert expiries(files) == {"authority": START + timedelta(3650), "serving": START + timedelta(365)}


def test_the_pair_is_renewed_after_two_thirds_of_its_life_under_the_same_authority(files):
    assert step(files, START + timedelta(243)) is None
    assert step(files, START + timedelta(244)).files.keys() == {"tls.crt", "tls.key"}


def test_a_new_authority_is_not_used_until_it_is_trusted(files):
    added = settled(without(files, "ca.key"), START)
    assert added["ca.crt"].count(b"BEGIN") == 2
    assert settled(added, START + timedelta(30))["tls.crt"] == files["tls.crt"]

    moved = settled(added, START + timedelta(30), trusted_for=PROPAGATION)
    assert not accepts(files, moved, START + timedelta(30))
    assert moved["ca.crt"] == added["ca.crt"]

    later = START + timedelta(30) + PROPAGATION
    dropped = settled(moved, later, trusted_for=PROPAGATION)
    assert accepts(dropped, moved, later)
    assert not accepts(dropped, files, later)


def test_over_twenty_years_a_lagging_caller_and_a_lagging_server_always_agree(files):
    now, trusted_since, authorities = START, START, {files["ca.key"]}
    while now < START + timedelta(days=7300):
        previous, files = files, settled(files, now, trusted_for=now - trusted_since)
        if files["ca.crt"] != previous["ca.crt"]:
            trusted_since = now
        assert accepts(previous, files, now) and accepts(files, previous, now)
        authorities.add(files["ca.key"])
        now += timedelta(days=30)
    assert len(authorities) >= 3


@pytest.mark.parametrize("name", ["ca.crt", "ca.key", "tls.crt", "tls.key"])
@pytest.mark.parametrize("damage", ["garbled", "foreign"])
def test_any_damaged_file_is_repaired(files, name, damage):
    content = b"-----BEGIN\xff" if damage == "garbled" else settled({}, START)[name]
    repaired = settled({**files, name: content}, START)
    assert accepts(repaired, repaired, START)
    assert expiries(repaired).keys() == {"authority", "serving"}


def test_everything_expired_during_an_outage_is_replaced_at_once(files):
    now = START + timedelta(days=4000)
    repaired = settled(files, now)
    assert accepts(repaired, repaired, now)
    assert repaired["ca.crt"].count(b"BEGIN") == 1


def test_a_new_host_gets_a_new_pair(files):
    moved = settled(files, START, hosts=["snugpack.other.svc"])
    assert accepts(files, moved, START, host="snugpack.other.svc")
