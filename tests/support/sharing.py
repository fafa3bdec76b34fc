"""The protocol of --local-socket without our client, as a caller in another language meets it."""

import contextlib
import mmap
import os
import socket
import tempfile
from pathlib import Path

import numpy as np

from linalgd._carriers.local.memory import SEAL_SHRINK, make_file
from linalgd.v1 import local_pb2, tensor_pb2
from support import raw
from support.server import Server


class LocalServer(Server):
    """A server with --local-socket at `socket`. pytest's own folders are too deep for one."""

    def __init__(self, *flags, socket=None, **settings):
        self._socket_folder = tempfile.TemporaryDirectory(prefix="linalgd-")
        self.socket = socket or Path(self._socket_folder.name, "local")
        super().__init__(f"--local-socket={self.socket}", *flags, **settings)

    def stop(self):
        with self._socket_folder:
            return super().stop()


def ticket(caller):
    return caller.stub.GetLocalTicket(local_pb2.GetLocalTicketRequest(), raw.HANG_SECONDS).ticket


@contextlib.contextmanager
def memfd(size, seals=SEAL_SHRINK):
    file = make_file(size, seals)
    try:
        yield file
    finally:
        os.close(file)


@contextlib.contextmanager
def connected(server):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.settimeout(raw.HANG_SECONDS)
        connection.connect(str(server.socket))
        yield connection


def offer(connection, packet, *files):
    """The server's answer to one packet, or None if it hangs up instead."""
    socket.send_fds(connection, [packet], files)
    answer = connection.recv(4096)
    return local_pb2.ShareBufferResponse.FromString(answer) if answer else None


class Buffer(contextlib.ExitStack):
    """A buffer that is shared until its block ends, or until `connection` is closed."""

    def __init__(self, server, caller, size):
        super().__init__()
        self.file = self.enter_context(memfd(size))
        self.connection = self.enter_context(connected(server))
        answer = offer(self.connection, ticket(caller), self.file)
        assert answer.buffer, answer
        self.name = answer.buffer
        self.bytes = np.frombuffer(mmap.mmap(self.file, size), np.uint8)

    def place(self, offset):
        return tensor_pb2.SharedPlace(buffer=self.name, offset=offset)

    def view(self, offset, like):
        return self.bytes[offset : offset + like.nbytes].view(like.dtype).reshape(like.shape)

    def put(self, offset, array):
        """Writes an operand, and returns the tensor that names it."""
        self.view(offset, array)[...] = array
        return raw.tensor(array, with_data=False, shared=self.place(offset))

    def request(self, op, reply_at, **fields):
        message = raw.request(op, **fields)
        message.reply_to.CopyFrom(self.place(reply_at))
        return message
