"""The floor for any aiohttp service: it reads the body and answers a constant.

python -m bench.constant PORT CERT_DIR
"""

import sys

from aiohttp import web

from bench.mock_api import run


async def constant(request):
    await request.read()
    return web.Response(body=b'{"NodeNames":["node"]}', content_type="application/json")


if __name__ == "__main__":
    run([web.route("*", "/{path:.*}", constant)], int(sys.argv[1]), sys.argv[2])
