"""A proxy in front of the real API server, for the faults that it cannot be told to show."""

import asyncio
import contextlib
import ssl
import time

import aiohttp
from aiohttp import web
from aiohttp.test_utils import TestServer


class Proxy:
    def __init__(self, upstream):
        self.url = ""
        self.delay = 0
        """Seconds by which every watch is behind."""
        self.status = 0
        """While set, open watches are cut and every request gets this status."""
        self.flowing = asyncio.Event()
        """While clear, watches stay open and send nothing."""
        self.flowing.set()
        self._upstream = upstream
        self._watches = set()

    def refuse(self, status):
        self.status = status
        for transport in self._watches:
            transport.abort()

    async def handle(self, request):
        if self.status:
            return web.json_response({"code": self.status}, status=self.status, headers={"Retry-After": "1"})
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type", "Accept")}
        response, transport = web.StreamResponse(), request.transport
        try:
            async with self._upstream.request(
                request.method, request.raw_path, headers=headers, data=await request.read() or None
            ) as reply:
                if "watch" not in request.query:
                    return web.Response(status=reply.status, body=await reply.read())
                self._watches.add(transport)
                response.set_status(reply.status)
                await response.prepare(request)
                await self._relay(reply, response)
        except (aiohttp.ClientError, ConnectionError):
            transport.abort()
        finally:
            self._watches.discard(transport)
        return response

    async def _relay(self, reply, response):
        chunks = asyncio.Queue()

        async def read():
            try:
                while chunk := await reply.content.readany():
                    chunks.put_nowait((time.monotonic(), chunk))
            finally:
                chunks.put_nowait((time.monotonic(), b""))

        reading, chunk = asyncio.create_task(read()), True
        try:
            while chunk:
                arrived, chunk = await chunks.get()
                await asyncio.sleep(arrived + self.delay - time.monotonic())
                await self.flowing.wait()
                await response.write(chunk)
            await reading
        finally:
            reading.cancel()


@contextlib.asynccontextmanager
async def proxy_to(plane):
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=plane.authority), limit=0)
    async with aiohttp.ClientSession(plane.url, connector=connector) as upstream:
        proxy, application = Proxy(upstream), web.Application()
        application.router.add_route("*", "/{path:.*}", proxy.handle)
        async with TestServer(application) as server:
            proxy.url = str(server.make_url(""))
            yield proxy
