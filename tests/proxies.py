"""A proxy on loopback that notes what it is asked, and forwards nothing."""

import os
import socketserver
import threading
from contextlib import contextmanager

SPELLINGS = ["http_proxy", "https_proxy", "all_proxy", "grpc_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]


class Refusal(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.seen.append(self.request.recv(65536).partition(b"\r\n")[0].decode("latin-1"))
        self.request.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")


@contextmanager
def refusing_server():
    """`seen` has the first line of each request. As a proxy, it forwards nothing."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Refusal) as server:
        server.daemon_threads = True
        server.seen = []
        server.port = server.server_address[1]
        server.url = f"http://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def without_proxies():
    return {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
