"""The webhooks that `snugpack serve` answers."""

from aiohttp import web

from snugpack.webhook.admission.review import review_route
from snugpack.webhook.admission.slices import SliceHinter
from snugpack.webhook.runtime import Runtime


def admission_routes(runtime: Runtime) -> list[web.RouteDef]:
    return [
        review_route(runtime, "/mutate/endpointslices", SliceHinter(runtime).review),
    ]
