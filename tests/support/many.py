"""ComputeMany through generated stubs alone."""

import contextlib
import queue

from linalgd.v1 import many_pb2
from support import raw


def call(number, message, **fields):
    return many_pb2.ManyCall(id=number, data=message.SerializeToString(), **fields)


class Stream(contextlib.AbstractContextManager):
    """The end of its block cancels it."""

    def __init__(self, caller, metadata=()):
        self._outbox = queue.SimpleQueue()
        self.rpc = caller.stub.ComputeMany(iter(self._outbox.get, None), raw.HANG_SECONDS, metadata)
        self._answers = {}
        self.is_closing = False

    def __exit__(self, *error):
        self.rpc.cancel()
        self.close()

    def send(self, *calls, cancel=()):
        self._outbox.put(many_pb2.ComputeManyRequest(calls=calls, cancel=cancel))

    def close(self):
        self._outbox.put(None)

    def read(self):
        message = next(self.rpc)
        self.is_closing |= message.closing
        self._answers.update((answer.id, answer) for answer in message.answers)

    def answer(self, number):
        while number not in self._answers:
            self.read()
        return self._answers.pop(number)

    def ask(self, message, **fields):
        self.send(call(0, message, **fields))
        return self.answer(0)
