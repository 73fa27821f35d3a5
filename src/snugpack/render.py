"""The objects that point Kubernetes at a snugpack reached by URL, built from the chart's own files."""

import base64
import copy
from importlib import resources
from pathlib import Path
from typing import Any

import yaml


def scheduler_config(url: str, cert_dir: Path, kubeconfig: Path | None = None) -> dict[str, Any]:
    """A KubeSchedulerConfiguration whose `default-scheduler` profile calls the extender at `url`."""
    config = _chart_file("scheduler.yaml")
    directory = cert_dir.absolute()
    config["extenders"][-1].update(
        urlPrefix=url.rstrip("/"),
        enableHTTPS=True,
        tlsConfig={
            "caFile": str(directory / "ca.crt"),
            "certFile": str(directory / "client.crt"),
            "keyFile": str(directory / "client.key"),
        },
    )
    if kubeconfig is not None:
        config["clientConnection"]["kubeconfig"] = str(kubeconfig.absolute())
    return config


def webhooks(url: str, cert_dir: Path, namespace: str) -> list[dict[str, Any]]:
    """The mutating and validating configurations for a server at `url`; `namespace` is left alone."""
    source = _chart_file("webhooks.yaml")
    common = source["common"]
    common["namespaceSelector"]["matchExpressions"][0]["values"].append(namespace)
    bundle = base64.b64encode((cert_dir / "ca.crt").read_bytes()).decode()

    def complete(webhook: dict[str, Any]) -> dict[str, Any]:
        client = {"url": url.rstrip("/") + webhook.pop("path"), "caBundle": bundle}
        return {**webhook, "clientConfig": client, **copy.deepcopy(common)}

    return [
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": "snugpack"},
            "webhooks": [complete(webhook) for webhook in listed],
        }
        for kind, listed in source["configurations"].items()
    ]


def _chart_file(name: str) -> dict[str, Any]:
    path = resources.files("snugpack.manifests") / "chart" / "files" / name
    content: dict[str, Any] = yaml.safe_load(path.read_bytes())
    return content
