"""Questions about certificates that anyone may have issued. Each raises ValueError on a damaged one."""

import ipaddress
from collections.abc import Iterable

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.serialization import Encoding


def as_pem(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in certificates)


def public_bundle(pem: bytes) -> bytes:
    """The certificates alone, so that a key kept in the same file is never published."""
    return as_pem(x509.load_pem_x509_certificates(pem))


def serves(pem: bytes, host: str) -> bool:
    """Whether a client that dials `host` would find it among the certificate's names."""
    extensions = x509.load_pem_x509_certificate(pem).extensions
    try:
        names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return False
    try:
        return ipaddress.ip_address(host) in names.get_values_for_type(x509.IPAddress)
    except ValueError:
        accepted = {host.lower(), "*." + host.lower().partition(".")[2]}
        return any(name.lower() in accepted for name in names.get_values_for_type(x509.DNSName))


def is_signed_by(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True
