"""`/healthz`, `/readyz` and `/metrics`."""

from collections.abc import Callable

import prometheus_client
from aiohttp import web

from snugpack.webhook.runtime import Runtime


def status_routes(runtime: Runtime, has_certificate: Callable[[], bool] = lambda: True) -> list[web.RouteDef]:
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]

    async def healthz(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(request: web.Request) -> web.Response:
        problems = [f"the view of {resource} is not current" for resource in runtime.stale()]
        if not has_certificate():
            problems.append("waiting for certificates")
        if runtime.stopping.is_set():
            problems.append("stopping")
        return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")

    async def metrics(request: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=prometheus_client.generate_latest(), headers=headers)

    return [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)]
