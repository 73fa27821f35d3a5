"""A stand-in for the tunnel by which a managed API server reaches the pod network.

The API server proxies only to pods with routable addresses, and ours listen on loopback. With every such
call sent down this tunnel, a pod can report one, and no packet leaves the machine.
"""

import asyncio
import contextlib
import json

from tests.e2e.install.node import INSIDE, copy_stream


class Tunnel:
    def __init__(self, folder):
        self._socket, self._pods, self._used = folder / "tunnel", {}, False
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(self._socket)}}}
        config = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        }
        (folder / "egress.json").write_text(json.dumps(config))
        self.api_server_flag = f"--egress-selector-config-file={folder / 'egress.json'}"

    async def open(self):
        return await asyncio.start_unix_server(self._connect, self._socket)

    async def give_address(self, api, pod):
        assert self._used, "the API server's calls must be seen to come here first"
        address = f"192.0.2.{len(self._pods) + 1}"
        self._pods[address] = pod.address
        status = {"podIP": address, "podIPs": [{"ip": address}]}
        await api.patch(f"{INSIDE}/pods/{pod.name}/status", {"status": status})

    async def _connect(self, reader, writer):
        self._used = True
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            host, _, port = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode().rpartition(":")
            if (host := self._pods.get(host, host)).startswith("127."):
                back_reader, back_writer = await asyncio.open_connection(host, int(port))
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await asyncio.gather(copy_stream(reader, back_writer), copy_stream(back_reader, writer))
