"""A TLS handshake in memory, so that OpenSSL and not our own code judges the certificates."""

import contextlib
import ssl


def handshake(server_dir, client_dir, host, client_stem="client"):
    """Connect with strict mutual verification; raises ssl.SSLError if either side refuses."""
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for context, directory, stem in ((server, server_dir, "tls"), (client, client_dir, client_stem)):
        context.verify_mode = ssl.CERT_REQUIRED
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.load_verify_locations(directory / "ca.crt")
        context.load_cert_chain(directory / f"{stem}.crt", directory / f"{stem}.key")
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = [client.wrap_bio(down, up, server_hostname=host), server.wrap_bio(up, down, server_side=True)]
    for end in ends * 2:
        with contextlib.suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return ends[1].getpeercert()
