"""A loopback proxy for Redis that can lose the reply to a write that has happened."""

import selectors
import socket
import socketserver
import threading
from contextlib import suppress

_BATCH_BYTES = 10_000


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, asked = self.server, 0
        with (
            suppress(OSError),
            socket.create_connection(proxy.target) as redis,
            selectors.DefaultSelector() as ready,
        ):
            for end, other in ((self.request, redis), (redis, self.request)):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                ready.register(end, selectors.EVENT_READ, other)
            while True:
                for key, _ in ready.select():
                    data = key.fileobj.recv(1 << 20)
                    # Only scripts that write are sent with this much.
                    if key.fileobj is redis and asked > _BATCH_BYTES and proxy.lose_next_reply.is_set():
                        proxy.lose_next_reply.clear()
                        return
                    if not data:
                        return
                    asked = 0 if key.fileobj is redis else asked + len(data)
                    key.data.sendall(data)


class LossyProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = ("127.0.0.1", target_port)
        self.url = f"redis://127.0.0.1:{self.server_address[1]}"
        self.lose_next_reply = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()
