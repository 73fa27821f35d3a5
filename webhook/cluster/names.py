"""The objects of an install, which has the same names in every cluster."""

from collections.abc import Iterable, Mapping
from typing import Any

_REGISTRATION = "/apis/admissionregistration.k8s.io/v1"
MUTATING_WEBHOOKS = f"{_REGISTRATION}/mutatingwebhookconfigurations/snugpack"
VALIDATING_WEBHOOKS = f"{_REGISTRATION}/validatingwebhookconfigurations/snugpack"


def service_namespace(webhooks: Iterable[Mapping[str, Any]]) -> str | None:
    """The install's namespace, which alone varies. Webhooks that are called by URL do not tell it."""
    clients = (webhook["clientConfig"] for webhook in webhooks)
    return next((client["service"]["namespace"] for client in clients if "service" in client), None)
