"""The webhooks that `snugpack serve` answers."""

from aiohttp import web

from snugpack.webhook.runtime import Runtime


def admission_routes(runtime: Runtime) -> list[web.RouteDef]:
    return []
