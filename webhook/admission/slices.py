"""`/mutate/endpointslices`: put zone hints into a slice as Kubernetes' own controller writes it.

That controller drops all hints but its own from every write, and so a slice that we let pass has none. Not
answering is therefore always safe: the Service is routed as it was without snugpack, until it is repaired.
"""

import asyncio

import msgspec
import structlog

from snugpack.core.decoding import from_json
from snugpack.core.routing.objects import EndpointSlice, Service
from snugpack.core.routing.request import ROUTING_LABEL
from snugpack.core.routing.service import decide
from snugpack.core.routing.slices import PatchOperation, current_hints
from snugpack.webhook.admission.review import UNCHANGED, Request, Verdict
from snugpack.webhook.routing.solver import off_loop
from snugpack.webhook.routing.view import routing_view
from snugpack.webhook.routing.writes import FIELD_MANAGER
from snugpack.webhook.runtime import Runtime

_PATIENCE_SECONDS = 1  # Half of the API server's timeout.

log = structlog.get_logger()


class SliceHinter:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._view = runtime, routing_view(runtime)

    async def review(self, request: Request) -> Verdict:
        if request.operation not in ("CREATE", "UPDATE") or not self._view.fresh:
            return UNCHANGED
        if request.options and request.options.field_manager == FIELD_MANAGER:
            return UNCHANGED
        slice_ = from_json(request.object, EndpointSlice)
        if not slice_.native or ROUTING_LABEL not in slice_.metadata.labels:
            return UNCHANGED
        metadata = msgspec.structs.replace(
            slice_.metadata, namespace=request.namespace or slice_.metadata.namespace
        )
        slice_ = msgspec.structs.replace(slice_, metadata=metadata)
        old = (
            from_json(request.old_object, EndpointSlice) if request.operation == "UPDATE" else EndpointSlice()
        )
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return Verdict(patch=await self._patch(slice_, old))
        except TimeoutError:
            log.warning("no time to plan hints; leaving them to the reconciler", service=slice_.service_key)
            return UNCHANGED

    async def _patch(self, slice_: EndpointSlice, old: EndpointSlice) -> list[PatchOperation]:
        service = await self._service(slice_)
        if service is None or self._view.ignores(service):
            return []
        name = slice_.metadata.name
        siblings = [each for each in self._view.slices.of(slice_.service_key) if each.metadata.name != name]
        capacity, defaults = self._view.capacity.now, self._runtime.settings.routing.defaults

        def plan() -> list[PatchOperation]:
            # Hints that must change are taken from the last slice first, and this is the one we can change.
            decision = decide(
                service, [*siblings, slice_], current_hints([*siblings, old]), capacity, defaults
            )
            return decision.plan.patch(slice_) if decision.plan else []

        return await off_loop(plan)

    async def _service(self, slice_: EndpointSlice) -> Service | None:
        service = self._view.services.items.get(slice_.service_key)
        if service and service.metadata.labels.get(ROUTING_LABEL) == slice_.metadata.labels[ROUTING_LABEL]:
            return service
        return await self._view.fetch(slice_.service_key)
