"""Finding the cluster and the credentials for it, as kubectl does, or from a pod's service account."""

import os
from dataclasses import dataclass
from pathlib import Path

from kubernetes_asyncio import config
from kubernetes_asyncio.client import Configuration

from snugpack.core.errors import InputError

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class NoKubeconfigError(InputError):
    """No cluster is configured, as opposed to one that cannot be used."""


@dataclass(frozen=True)
class Access:
    kubeconfig: str | None = None
    context: str | None = None


async def load_configuration(access: Access) -> Configuration:
    paths = access.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    found = any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep))
    if not found and (access.kubeconfig or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise NoKubeconfigError(f"no kubeconfig at {paths}; name one with --kubeconfig or KUBECONFIG")
    configuration = Configuration()
    try:
        if found:
            await config.load_kube_config(paths, access.context, configuration, persist_config=False)
        else:
            config.load_incluster_config(configuration, try_refresh_token=False)
    except (config.ConfigException, OSError) as error:
        raise InputError(f"cannot use {paths if found else 'the service account'}: {error}") from None
    except Exception as error:
        # A parser's message may quote the file, and so a token.
        raise InputError(f"{paths} is not a valid kubeconfig ({type(error).__name__})") from None
    # Python 3.13 turns this on, and it refuses the CAs of many managed clusters.
    configuration.disable_strict_ssl_verification = True
    return configuration


def own_namespace() -> str:
    """The namespace of the pod we run in, else `default`."""
    return _OWN_NAMESPACE.read_text().strip() if _OWN_NAMESPACE.exists() else "default"
