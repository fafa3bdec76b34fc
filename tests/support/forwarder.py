"""Carries the bytes between clients and a test's own server, slowly or from another address."""

import contextlib
import socket
import threading
import time

_BLOCK = 16 * 1024


def _pump(source, sink, bytes_per_second):
    with contextlib.suppress(OSError):
        while block := source.recv(_BLOCK):
            sink.sendall(block)
            if bytes_per_second:
                time.sleep(len(block) / bytes_per_second)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def _connect(address, source):
    host, rest = address.rsplit(":", 1)
    far = socket.socket(socket.AF_UNIX if host == "unix" else socket.AF_INET)
    far.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * _BLOCK)
    if host != "unix":
        far.bind((source, 0))
    far.connect(rest if host == "unix" else (host, int(rest)))
    return far


@contextlib.contextmanager
def forwarded(server, source="127.0.0.1", bytes_per_second=None):
    """Yields the address to dial. The server sees the loopback address `source`."""
    with contextlib.ExitStack() as sockets:
        listener = sockets.enter_context(socket.create_server(("127.0.0.1", 0)))

        def accept():
            with contextlib.suppress(OSError):
                while True:
                    near = sockets.enter_context(listener.accept()[0])
                    far = sockets.enter_context(_connect(server.address, source))
                    for ends in ((near, far), (far, near)):
                        threading.Thread(
                            target=_pump, args=(*ends, bytes_per_second), daemon=True
                        ).start()

        acceptor = threading.Thread(target=accept)
        acceptor.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            acceptor.join()
