"""The proxy for the API server, read from the environment as kubectl and Kubernetes' own programs read it.

Clusters behind a proxy list their Service range in NO_PROXY, and Python's own rule knows no ranges.
"""

import contextlib
import os
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

_LOOPBACK = ("127.0.0.0/8", "::1")


def proxy_for(server: str) -> str | None:
    url = urlsplit(server)
    proxy, host = _variable(f"{url.scheme}_proxy"), url.hostname or ""
    if not proxy or host == "localhost" or proxy_bypass(url.netloc):
        return None
    for entry in (*_LOOPBACK, *_variable("no_proxy").split(",")):
        with contextlib.suppress(ValueError):  # One of the two is a name.
            if ip_address(host) in ip_network(entry.strip(), strict=False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")
