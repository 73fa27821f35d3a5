import pytest
from aiohttp import web


class Gate:
    """An extender that notes the nodes which pass the scheduler's filters, and lets at most one through."""

    def __init__(self):
        self.offered = {}
        self.targets = {}

    async def filter(self, request):
        body = await request.json()
        name, nodes = body["Pod"]["metadata"]["name"], body["NodeNames"]
        self.offered[name] = set(nodes)
        return web.json_response({"NodeNames": [node for node in nodes if node == self.targets.get(name)]})


@pytest.fixture
async def gate(plane, api):
    """Call `start` once the cluster is built, so that the scheduler's first view of it is whole."""
    gate, app = Gate(), web.Application()
    app.router.add_post("/filter", gate.filter)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    extender = {"urlPrefix": f"http://127.0.0.1:{runner.addresses[0][1]}", "filterVerb": "filter"}
    gate.start = lambda: plane.scheduler(
        {
            "podInitialBackoffSeconds": 1,
            "extenders": [extender | {"nodeCacheCapable": True, "httpTimeout": "30s"}],
        }
    )
    yield gate
    await runner.cleanup()
