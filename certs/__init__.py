"""Issuing and renewing the certificate authority and the key pairs that it signs."""

from snugpack.certs.directory import issue_directory

__all__ = ["issue_directory"]
