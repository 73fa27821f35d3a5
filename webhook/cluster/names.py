"""The objects of an install, which has the same names in every cluster."""

_REGISTRATION = "/apis/admissionregistration.k8s.io/v1"
MUTATING_WEBHOOKS = f"{_REGISTRATION}/mutatingwebhookconfigurations/snugpack"
VALIDATING_WEBHOOKS = f"{_REGISTRATION}/validatingwebhookconfigurations/snugpack"
