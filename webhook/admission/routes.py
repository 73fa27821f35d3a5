"""The webhooks that `snugpack serve` answers."""

from aiohttp import web

from snugpack.webhook.admission.pods import PodMutator, states_needs
from snugpack.webhook.admission.review import review_route
from snugpack.webhook.admission.slices import SliceHinter
from snugpack.webhook.admission.workloads import WorkloadValidator
from snugpack.webhook.pools.view import PoolView
from snugpack.webhook.runtime import Runtime


def admission_routes(runtime: Runtime) -> list[web.RouteDef]:
    pools = PoolView(runtime)
    return [
        review_route(runtime, "/mutate/pods", PodMutator(runtime, pools).review, vital=states_needs),
        review_route(runtime, "/validate/workloads", WorkloadValidator(runtime, pools).review),
        review_route(runtime, "/mutate/endpointslices", SliceHinter(runtime).review),
    ]
