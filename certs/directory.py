"""Write a complete set of certificates as files, for a snugpack that runs without its reconciler's help."""

import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from snugpack.certs.issue import PAIR_LIFETIME, new_authority, new_client_pair, new_serving_pair


def issue_directory(directory: Path, hosts: Sequence[str], lifetime: timedelta = PAIR_LIFETIME) -> None:
    """Write ca.crt, tls.crt, tls.key, client.crt and client.key, replacing any that are there.

    The authority is new and its key is not kept, so nothing more can ever be signed with it.
    Raises ValueError if a host is neither a DNS name nor an IP address.
    """
    now = datetime.now(UTC)
    authority = new_authority(now)
    serving = new_serving_pair(authority, hosts, now, lifetime)
    client = new_client_pair(authority, now, lifetime)
    directory.mkdir(parents=True, exist_ok=True)
    _replace(directory / "ca.crt", authority.certificate_pem, mode=0o644)
    for stem, pair in (("client", client), ("tls", serving)):
        _replace(directory / f"{stem}.key", pair.key_pem, mode=0o600)
        _replace(directory / f"{stem}.crt", pair.certificate_pem, mode=0o644)


def _replace(path: Path, content: bytes, *, mode: int) -> None:
    """A running server never sees half a file, and no other user ever sees a key."""
    with tempfile.TemporaryDirectory(dir=path.parent) as private:
        draft = Path(private, path.name)
        draft.write_bytes(content)
        draft.chmod(mode)
        draft.replace(path)
