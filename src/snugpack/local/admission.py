"""Waiting for the pod webhook on a local control plane."""

from snugpack.core.resources.size import TOTALS_ANNOTATIONS
from snugpack.local.objects import PODS, until
from snugpack.webhook.cluster.api import Api, Json

_PROBE = {
    "metadata": {"name": "probe"},
    "spec": {"containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": "1m"}}}]},
}


async def admitted(api: Api, pod: Json, path: str = PODS) -> Json:
    """The pod as the API server would store it."""
    return await api.create(path, pod, dryRun="All")


async def webhook_is_called(api: Api) -> None:
    """The API server takes a moment to start calling a webhook that was just registered."""

    async def a_pod_gets_totals() -> bool:
        return TOTALS_ANNOTATIONS[0] in (await admitted(api, _PROBE))["metadata"].get("annotations", {})

    await until(a_pod_gets_totals)
