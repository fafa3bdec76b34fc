"""Just enough HTTP/2 to leave a message unfinished, which no gRPC library does."""

import contextlib
import socket
from collections import defaultdict

from support.raw import HANG_SECONDS

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _SETTINGS, _WINDOW_UPDATE = 0, 1, 4, 8
_ACK, _END_HEADERS = 1, 4
_INITIAL_WINDOW_SIZE = 4
_FRAME_BYTES = 16384
_FIRST_WINDOW = 65535


class Http2(contextlib.ExitStack):
    """A connection in plain text that keeps to the server's flow control."""

    def __init__(self, address):
        super().__init__()
        host, port = address.split(":")
        self._socket = self.enter_context(socket.create_connection((host, port), HANG_SECONDS))
        self._incoming = self.enter_context(self._socket.makefile("rb"))
        self._stream = -1
        self._stream_window = _FIRST_WINDOW
        self._credit = defaultdict(int)  # Beyond the first window; 0 stands for the connection.
        self._socket.sendall(_PREFACE)
        self._send(_SETTINGS, 0, 0)

    def begin_message(self, path, size):
        """Sends `size` bytes of a longer one. Raises ConnectionError if the server hangs up."""
        self._stream += 2
        fields = {
            ":method": "POST",
            ":scheme": "http",
            ":authority": "localhost",
            ":path": path,
            "content-type": "application/grpc",
            "te": "trailers",
        }
        block = b"".join(
            bytes([0, len(name), *name.encode(), len(value), *value.encode()])
            for name, value in fields.items()
        )
        self._send(_HEADERS, _END_HEADERS, self._stream, block)
        data = memoryview(b"\0" + (size + 1).to_bytes(4, "big") + bytes(size))
        while data:
            room = min(
                _FIRST_WINDOW + self._credit[0], self._stream_window + self._credit[self._stream]
            )
            piece = data[: min(room, _FRAME_BYTES)]
            if not piece:
                self._receive()
                continue
            self._send(_DATA, 0, self._stream, piece)
            self._credit[0] -= len(piece)
            self._credit[self._stream] -= len(piece)
            data = data[len(piece) :]

    def _send(self, kind, flags, stream, payload=b""):
        head = len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big")
        self._socket.sendall(head + payload)

    def _receive(self):
        head = self._incoming.read(9)
        if len(head) < 9:
            raise ConnectionError("the server has hung up")
        kind, flags, stream = head[3], head[4], int.from_bytes(head[5:], "big")
        payload = self._incoming.read(int.from_bytes(head[:3], "big"))
        if kind == _WINDOW_UPDATE:
            self._credit[stream] += int.from_bytes(payload, "big")
        elif kind == _SETTINGS and not flags & _ACK:
            for at in range(0, len(payload), 6):
                if int.from_bytes(payload[at : at + 2], "big") == _INITIAL_WINDOW_SIZE:
                    self._stream_window = int.from_bytes(payload[at + 2 : at + 6], "big")
            self._send(_SETTINGS, _ACK, 0)
