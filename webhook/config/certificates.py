"""The `certificates` section of the config. The chart writes it."""

import re

from snugpack.certs.issue import alternative_names
from snugpack.core.errors import InputError
from snugpack.webhook.config.section import Section


class CertificateSettings(Section, frozen=True):
    secret: str = ""
    """The Secret, in our namespace, that the reconciler keeps filled. Without one it issues nothing."""
    hosts: tuple[str, ...] = ()
    propagation_seconds: int = 600
    """How long API servers and kubelets get to see each step of a change of authority."""

    def __post_init__(self) -> None:
        if not 1 <= self.propagation_seconds <= 86_400:
            raise InputError("propagationSeconds: must be from 1 to 86400")
        if not self.secret:
            return
        if not re.fullmatch(r"[a-z0-9][-.a-z0-9]{0,252}", self.secret):
            raise InputError(f"secret: {self.secret!r} is not the name of a Secret")
        try:
            alternative_names(self.hosts)
        except ValueError as error:
            raise InputError(f"hosts: {error}") from None
