"""Make a certificate authority and the pairs it signs, with every extension that strict verifiers ask for."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

AUTHORITY_LIFETIME = timedelta(days=3650)
PAIR_LIFETIME = timedelta(days=365)
# A verifier whose clock runs behind ours must not find a new certificate "not yet valid".
_CLOCK_SKEW = timedelta(minutes=5)
_LABEL = r"[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9])?"
_DNS_NAME = re.compile(rf"(\*\.)?{_LABEL}(\.{_LABEL})*")


@dataclass(frozen=True)
class KeyPair:
    """A certificate and its private key."""

    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def load(cls, certificate_pem: bytes, key_pem: bytes) -> Self:
        """Read a pair that we issued. Raises ValueError if either half is damaged or they do not match."""
        certificate = x509.load_pem_x509_certificate(certificate_pem)
        try:
            key = serialization.load_pem_private_key(key_pem, password=None)
        except TypeError as error:
            raise ValueError("the key is encrypted") from error
        if not isinstance(key, ec.EllipticCurvePrivateKey) or key.public_key() != certificate.public_key():
            raise ValueError("the key does not belong to the certificate")
        return cls(certificate, key)

    @property
    def certificate_pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def key_pem(self) -> bytes:
        return self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )


def alternative_names(hosts: Sequence[str]) -> x509.SubjectAlternativeName:
    """Turn DNS names and IP addresses into the extension that clients match. Raises ValueError on others."""
    if not hosts:
        raise ValueError("a serving certificate needs at least one host")
    return x509.SubjectAlternativeName(dict.fromkeys(_general_name(host) for host in hosts))


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if len(host) > 253 or not _DNS_NAME.fullmatch(host.lower()):
            raise ValueError(
                f"host {host!r} is neither a DNS name nor an IP address; leave out any scheme or port"
            ) from None
        return x509.DNSName(host.lower())


def new_authority(now: datetime) -> KeyPair:
    """A self-signed authority that may sign end certificates only."""
    key = ec.generate_private_key(ec.SECP256R1())
    # Two authorities share a bundle during a rotation, and OpenSSL looks an issuer up by name.
    name = _name(
        f"snugpack-ca-{x509.SubjectKeyIdentifier.from_public_key(key.public_key()).digest[:6].hex()}"
    )
    builder = (
        _builder(name, key, now, now + AUTHORITY_LIFETIME)
        .issuer_name(name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_key_usage(authority=True), critical=True)
    )
    return KeyPair(builder.sign(key, hashes.SHA256()), key)


def new_serving_pair(
    authority: KeyPair, hosts: Sequence[str], now: datetime, lifetime: timedelta = PAIR_LIFETIME
) -> KeyPair:
    """A pair that serves `hosts`. It cannot be used as a client certificate."""
    return _signed_pair(authority, "snugpack", hosts, ExtendedKeyUsageOID.SERVER_AUTH, now, now + lifetime)


def new_client_pair(authority: KeyPair, now: datetime, lifetime: timedelta = PAIR_LIFETIME) -> KeyPair:
    """The pair with which kube-scheduler calls the extender."""
    name = "snugpack-scheduler"
    return _signed_pair(authority, name, [name], ExtendedKeyUsageOID.CLIENT_AUTH, now, now + lifetime)


def issued_at(certificate: x509.Certificate) -> datetime:
    """When we made `certificate`."""
    return certificate.not_valid_before_utc + _CLOCK_SKEW


def _signed_pair(
    authority: KeyPair,
    common_name: str,
    hosts: Sequence[str],
    usage: x509.ObjectIdentifier,
    now: datetime,
    expiry: datetime,
) -> KeyPair:
    key = ec.generate_private_key(ec.SECP256R1())
    issuer_key = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    builder = (
        _builder(_name(common_name), key, now, expiry)
        .issuer_name(authority.certificate.subject)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_key_usage(authority=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage([usage]), critical=False)
        .add_extension(issuer_key, critical=False)
        .add_extension(alternative_names(hosts), critical=False)
    )
    return KeyPair(builder.sign(authority.key, hashes.SHA256()), key)


def _builder(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, now: datetime, expiry: datetime
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(expiry)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _key_usage(*, authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
