"""Carries a request whose elements lie in buffers on a GPU that the server has too."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from google.protobuf.message import DecodeError

from linalgd._carriers.carrier import Carrier, DeclinedError
from linalgd._carriers.local.connection import Lease
from linalgd._carriers.local.owner import Owner
from linalgd._carriers.local.way import Way
from linalgd._cuda import results
from linalgd._cuda.driver import Copy
from linalgd._cuda.memory import DeviceMemory, home_of
from linalgd._cuda.operand import Origin
from linalgd._cuda.pool import DevicePool
from linalgd._program.assembly import Assembly
from linalgd._program.encoding import Request, Value
from linalgd._program.program import Bindings, OutputName, Program
from linalgd._rpc.scope import Scope
from linalgd._rpc.transport import Connection, Transport
from linalgd.errors import RpcError
from linalgd.v1.compute_pb2 import ComputeResponse

# The server has no such GPU in service, or cannot map the buffer.
NO_SUCH_GPU = "UNKNOWN_DEVICE"
_NO_ROOM = ("DEVICE_MEMORY_BUSY", "HOST_MEMORY_BUSY", "CALL_TOO_LARGE")

_Places = dict[int, tuple[DeviceMemory, int]]


class NotSharedError(Exception):
    """The server does not take the call's buffers, so its elements must go through the host."""

    def __init__(self, reason: str | None) -> None:
        self.reason = reason


@contextlib.contextmanager
def carriers(
    transport: Transport, owner: Owner, pool: DevicePool, program: Program, bindings: Bindings
) -> Iterator[list[Carrier]]:
    """Puts the operands where the server can map them, for as long as the block lasts.

    They have a buffer apart from the results', so that no worker can ever write to them.
    """
    origin = bindings.origin
    assert origin
    places: _Places = {}
    sources: dict[int, tuple[int, int]] = {}  # The address and size of each that is to be copied.
    converted = []
    for number, value in enumerate(bindings.values):
        if operand := bindings.on_gpu.get(number):
            address, size = operand.elements.address, operand.nbytes
            if address % operand.dtype.itemsize == 0 and (home := home_of(address, size)):
                places[number] = home, address - home.address
            else:
                sources[number] = address, size
        elif not isinstance(value, str):
            converted.append(array := np.ascontiguousarray(value, program.parameters[number].dtype))
            sources[number] = array.ctypes.data, array.nbytes
    offsets, size = results.lay_out({number: size for number, (_, size) in sources.items()})
    buffer = pool.take(origin.gpu, size, origin.library.free_cache) if sources else None
    if buffer:
        places |= {number: (buffer, offset) for number, offset in offsets.items()}
        origin.gpu.start([Copy(buffer.address + offsets[n], *sources[n]) for n in sources])
    try:
        yield [_GpuCarrier(transport, owner, pool, origin, places, on) for on in (True, False)]
    finally:
        if buffer:
            pool.put_back(buffer)


@dataclass(slots=True)
class _GpuCarrier:
    """If it is `on_socket`, the request itself goes on the lease of the results' buffer."""

    transport: Transport
    owner: Owner
    pool: DevicePool
    origin: Origin
    places: _Places
    on_socket: bool

    def carry(
        self, request: Request, _: Connection, assembly: Assembly, scope: Scope
    ) -> ComputeResponse:
        way = Way.choose(self.transport, self.owner, self.on_socket, scope)
        values, fetched = list[Value](request.part.values), assembly.program.fetched
        for number, (memory, offset) in self.places.items():
            values[number] = _share(way, memory).name, offset
        # After an error the server may still write there, so their buffer is then dropped.
        outputs = results.Results(self.origin, self.pool, fetched)
        lease = _share(way, outputs.buffer)
        try:
            message = request.message(values, (lease.name, 0) if fetched else None)
            self.origin.gpu.wait()  # For the copies, and even without any for the caller's stream.
            reply = way.send(message, lease, outputs.prepare)
        except BaseException as error:
            if type(error) is DeclinedError:
                self.pool.put_back(outputs.buffer)
                raise
            self.owner.unshare(outputs.buffer)  # This cancels a call that is still on its lease.
            if isinstance(error, RpcError) and error.reason == NO_SUCH_GPU:
                for memory, _offset in self.places.values():
                    self.owner.unshare(memory)
                raise NotSharedError(error.reason) from None
            raise
        _check_places(request, reply, lease.name, outputs.offsets)
        assembly.receive(request, reply, ())
        assembly.arrays = outputs.take()
        return reply


def _share(way: Way, memory: DeviceMemory) -> Lease:
    try:
        return way.share(memory)
    except RpcError as error:
        if error.reason == NO_SUCH_GPU or error.reason in _NO_ROOM:
            raise NotSharedError(error.reason) from None
        raise


def _check_places(
    request: Request, reply: ComputeResponse, buffer: bytes, offsets: dict[OutputName, int]
) -> None:
    steps = request.steps_of(reply)
    for (step, name), offset in offsets.items():
        place = steps[step].outputs[name].shared
        if (place.buffer, place.offset) != (buffer, offset):
            raise DecodeError(f"`{name}` is not in the place that was named for it")
