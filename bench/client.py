"""A bare HTTPS client. A library's would cost more than the servers it measures."""

import re
import socket
import time

from snugpack.local.services import scheduler_tls

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def request(path, body=b"", method=b"POST"):
    head = b"%b %b HTTP/1.1\r\nHost: bench\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % (method, path.encode(), len(body)) + body


class Connection:
    def __init__(self, service, cert_dir):
        host, port = service.url.removeprefix("https://").split(":")
        plain = socket.create_connection((host, port))
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = scheduler_tls(cert_dir).wrap_socket(plain, server_hostname=host)
        self.send = self._socket.sendall

    def receive(self):
        head, _, body = self._socket.recv(2**16).partition(b"\r\n\r\n")
        if not head.startswith(b"HTTP/1.1 200"):
            raise ConnectionError(head + body)
        length = int(_LENGTH.search(head)[1])
        while len(body) < length:
            body += self._socket.recv(2**16)
        return body

    def seconds(self, message):
        started = time.perf_counter()
        self.send(message)
        self.receive()
        return time.perf_counter() - started
