"""Carries a request whose elements lie in shared memory."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from linalgd._carriers.carrier import DeclinedError
from linalgd._carriers.local.connection import Lease
from linalgd._carriers.local.copying import copy
from linalgd._carriers.local.memory import Memory, home_of
from linalgd._carriers.local.owner import Owner
from linalgd._carriers.local.pool import Pool
from linalgd._carriers.local.way import HungUpError, Way
from linalgd._program.assembly import Assembly
from linalgd._program.decoding import Chunk
from linalgd._program.elements import Elements
from linalgd._program.encoding import Request, Value
from linalgd._program.packed import Packed
from linalgd._program.program import Part
from linalgd._rpc.scope import Scope
from linalgd._rpc.transport import Connection, Transport
from linalgd.errors import RpcError
from linalgd.v1.compute_pb2 import ComputeResponse

# The server pads each output to this.
ALIGNMENT = 256
# The server gives these before any worker has heard of the call.
_NOT_ADMITTED = ("UNKNOWN_BUFFER", "UNKNOWN_PROGRAM", "HOST_MEMORY_BUSY", "TOO_MANY_CALLS")


class Layout(NamedTuple):
    """Where a part's arrays lie, by parameter. Its own buffer has the outputs, then the copies."""

    in_place: dict[int, tuple[Memory, int]]
    copied: dict[int, tuple[Elements, int]]
    size: int


def lay_out(part: Part, homes: set[Memory]) -> Layout:
    """Arrays that lie in one of `homes` are not copied."""
    in_place, copied = {}, {}
    size = sum([_padded(tensor.nbytes) for tensor in part.program.fetched.values()])
    for number, array in enumerate(part.values):
        if isinstance(array, str):
            continue
        dtype, home = part.program.parameters[number].dtype, home_of(array) if homes else None
        if home in homes and home and array.dtype == dtype and array.flags.c_contiguous:
            offset = home.offset_of(array)
            if offset % array.itemsize == 0:
                in_place[number] = home, offset
                continue
        copied[number] = Elements(array, dtype), size
        size += _padded(array.size * dtype.itemsize)
    return Layout(in_place, copied, size)


@dataclass(slots=True)
class SharedCarrier:
    """If it is `on_socket`, the request itself goes on the lease of the part's buffer.

    If it `lends`, the call has one part, whose results may stay in their buffer. `copying` is held
    while arrays are copied in.
    """

    transport: Transport
    owner: Owner
    pool: Pool
    homes: set[Memory]
    lends: bool
    copying: contextlib.AbstractContextManager[object]
    on_socket: bool

    def carry(
        self, request: Request, _: Connection, assembly: Assembly, scope: Scope
    ) -> ComputeResponse:
        way = Way.choose(self.transport, self.owner, self.on_socket, scope)
        layout, values = lay_out(request.part, self.homes), list[Value](request.part.values)
        for number, (home, offset) in layout.in_place.items():
            values[number] = self._share(way, home).name, offset
        buffer = self.pool.take(layout.size, scope)
        is_reusable, message, lent = False, None, None
        try:
            lease, content = self._share(way, buffer), buffer.as_bytes().data
            pairs = []
            for number, (elements, offset) in layout.copied.items():
                values[number] = lease.name, offset
                array: object = elements.array
                if not (isinstance(array, Packed) and array.write_to(buffer.file, offset)):
                    target = np.ndarray(elements.array.shape, elements.dtype, content, offset)
                    pairs.append((target, np.asarray(array)))
            with self.copying:
                # The parts of a cut call have a thread each already.
                copy(pairs, None if request.part.box else self.transport.threads)
            message = request.message(values, (lease.name, 0) if assembly.program.fetched else None)
            reply = way.send(message, lease, functools.partial(assembly.touch, request.part))
            if self.lends and (lent := self.pool.lend(buffer)) is not None:
                content = lent.data
            chunks = list(_chunks(request, reply, lease.name, content))
            if lent is not None:
                assembly.adopt(chunks)
            elif self.lends:
                assembly.allocate()  # Other calls have taken the last loan meanwhile.
            assembly.receive(request, reply, chunks)
            is_reusable = True
            return reply
        except RpcError as error:
            is_reusable = error.reason in _NOT_ADMITTED and message is not None
            raise
        except DeclinedError as error:
            is_reusable = not isinstance(error, HungUpError)
            raise
        finally:
            if lent is None:
                (self.pool.put_back if is_reusable else self.pool.discard)(buffer)

    def _share(self, way: Way, memory: Memory) -> Lease:
        try:
            return way.share(memory)
        except RpcError as error:
            if error.reason == "HOST_MEMORY_BUSY" and memory in self.homes:
                self.pool.discard_idle()  # They may be what is in the way.
            raise


def _padded(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def _chunks(
    request: Request, reply: ComputeResponse, buffer: bytes, content: memoryview
) -> Iterator[Chunk]:
    steps, fetched = request.steps_of(reply), request.part.program.fetched.items()
    for name, ((step, own), tensor) in zip(request.encoding.fetch, fetched, strict=True):
        place = steps[step].outputs[own].shared
        end = place.offset + tensor.nbytes
        if place.buffer != buffer or place.offset < 0 or end > len(content):
            raise DecodeError(f"`{name}` is not in the buffer that was named for it")
        yield name, content[place.offset : end]
