"""NVIDIA's driver, in each GPU's primary context, which the array libraries use too."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import threading
import uuid
from collections.abc import Iterator, Sequence
from ctypes import POINTER, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any, NamedTuple

# A server takes buffers in multiples of this.
PAGE_BYTES = 2 << 20

_OUT_OF_MEMORY = 2
_PINNED = _ON_DEVICE = _BY_DESCRIPTOR = _NON_BLOCKING = 1
_WITHOUT_TIMING = 2
_READ_WRITE = 3
# The attributes of a GPU that has cuMemCreate, and exports its memory as a descriptor.
_SHARING_ATTRIBUTES = (102, 103)


class _Properties(ctypes.Structure):
    """CUmemAllocationProp."""

    _fields_ = (
        ("type", c_int),
        ("handle_types", c_int),
        ("location_type", c_int),
        ("location", c_int),
        ("windows", c_void_p),
        ("flags", c_uint64),
    )


class _Access(ctypes.Structure):
    """CUmemAccessDesc."""

    _fields_ = (("location_type", c_int), ("location", c_int), ("flags", c_int))


_SIGNATURES: dict[str, Sequence[Any]] = {
    "cuInit": [c_uint],
    "cuGetErrorName": [c_int, POINTER(ctypes.c_char_p)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetUuid_v2": [POINTER(ctypes.c_ubyte * 16), c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxGetDevice": [POINTER(c_int)],
    "cuCtxPushCurrent_v2": [c_void_p],
    "cuCtxPopCurrent_v2": [POINTER(c_void_p)],
    "cuCtxSynchronize": [],
    "cuStreamCreate": [POINTER(c_void_p), c_uint],
    "cuStreamSynchronize": [c_void_p],
    "cuStreamWaitEvent": [c_void_p, c_void_p, c_uint],
    "cuEventCreate": [POINTER(c_void_p), c_uint],
    "cuEventRecord": [c_void_p, c_void_p],
    "cuMemcpyAsync": [c_uint64, c_uint64, c_size_t, c_void_p],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemCreate": [POINTER(c_uint64), c_size_t, POINTER(_Properties), c_uint64],
    "cuMemRelease": [c_uint64],
    "cuMemExportToShareableHandle": [POINTER(c_int), c_uint64, c_int, c_uint64],
    "cuMemAddressReserve": [POINTER(c_uint64), c_size_t, c_size_t, c_uint64, c_uint64],
    "cuMemAddressFree": [c_uint64, c_size_t],
    "cuMemMap": [c_uint64, c_size_t, c_size_t, c_uint64, c_uint64],
    "cuMemUnmap": [c_uint64, c_size_t],
    "cuMemSetAccess": [c_uint64, c_size_t, POINTER(_Access), c_size_t],
}


class Copy(NamedTuple):
    """Each address may be the host's or the GPU's."""

    to: int
    source: int
    size: int


class Allocation(NamedTuple):
    address: int
    file: int | None
    """Its descriptor, unless the GPU has no memory that can be shared."""
    undo: contextlib.ExitStack


@functools.cache
def load() -> Any:
    try:
        library = ctypes.CDLL("libcuda.so.1")
        for name, arguments in _SIGNATURES.items():
            getattr(library, name).argtypes = arguments
    except (OSError, AttributeError) as error:
        raise RuntimeError(f"CUDA arrays need a recent NVIDIA driver: {error}") from None
    return library


def _call(name: str, *arguments: object) -> None:
    if code := getattr(load(), name)(*arguments):
        text = ctypes.c_char_p()
        load().cuGetErrorName(code, ctypes.pointer(text))
        kind = MemoryError if code == _OUT_OF_MEMORY else RuntimeError
        raise kind(f"{name} failed with {text.value.decode() if text.value else code}")


def _get(name: str, kind: Any, *arguments: object) -> Any:
    """What a call writes to its first parameter."""
    result = kind()
    _call(name, ctypes.pointer(result), *arguments)
    return getattr(result, "value", result)


def current_ordinal() -> int:
    """Of the GPU that this thread has used last, or else 0."""
    device = c_int()
    return 0 if load().cuCtxGetDevice(ctypes.pointer(device)) else device.value


class Gpu:
    """Thread-safe. Its methods raise MemoryError or RuntimeError."""

    def __init__(self, ordinal: int) -> None:
        _call("cuInit", 0)
        self.ordinal = ordinal
        device = _get("cuDeviceGet", c_int, ordinal)
        digits = bytes(_get("cuDeviceGetUuid_v2", ctypes.c_ubyte * 16, device))
        self.uuid = f"GPU-{uuid.UUID(bytes=digits)}"
        self._context = _get("cuDevicePrimaryCtxRetain", c_void_p, device)
        self._following = threading.Lock()  # Guards the event.
        with self._current():
            self.stream: int = _get("cuStreamCreate", c_void_p, _NON_BLOCKING)
            self._event = _get("cuEventCreate", c_void_p, _WITHOUT_TIMING)
            self.can_share = self._has_shared_memory(device)

    def follow(self, stream: int) -> None:
        """Has what is queued on our own stream from now on wait for what `stream` has now."""
        with self._following, self._current():
            _call("cuEventRecord", self._event, stream)
            _call("cuStreamWaitEvent", self.stream, self._event, 0)

    def start(self, copies: Sequence[Copy]) -> None:
        """Queues them on `stream`."""
        with self._current():
            for to, source, size in copies:
                if size:
                    _call("cuMemcpyAsync", to, source, size, self.stream)

    def wait(self) -> None:
        """For all that is queued on `stream`."""
        with self._current():
            _call("cuStreamSynchronize", self.stream)

    def copy(self, copies: Sequence[Copy]) -> None:
        try:
            self.start(copies)
        finally:
            self.wait()

    def synchronize(self) -> None:
        """Waits for all of this process's streams."""
        with self._current():
            _call("cuCtxSynchronize")

    def allocate(self, size: int) -> Allocation:
        """`size` is a multiple of PAGE_BYTES. The descriptor is the caller's to close."""
        with self._current():
            return self._allocate_shared(size) if self.can_share else _allocate_plain(size)

    def free(self, allocation: Allocation) -> None:
        """A library frees an array while its kernels still run, so this waits for them first."""
        with self._current():
            _call("cuCtxSynchronize")
            allocation.undo.close()

    def _has_shared_memory(self, device: int) -> bool:
        """A sandbox may refuse what the card has, so this tries it."""
        if not all(_get("cuDeviceGetAttribute", c_int, a, device) for a in _SHARING_ATTRIBUTES):
            return False
        try:
            with contextlib.ExitStack() as undo:
                os.close(_export(self._create(PAGE_BYTES, undo)))
        except MemoryError:
            return True
        except RuntimeError:
            return False
        return True

    def _create(self, size: int, undo: contextlib.ExitStack) -> int:
        properties = _Properties(_PINNED, _BY_DESCRIPTOR, _ON_DEVICE, self.ordinal)
        handle: int = _get("cuMemCreate", c_uint64, size, ctypes.pointer(properties), 0)
        undo.callback(_call, "cuMemRelease", handle)
        return handle

    def _allocate_shared(self, size: int) -> Allocation:
        with contextlib.ExitStack() as undo:
            handle = self._create(size, undo)
            address = _get("cuMemAddressReserve", c_uint64, size, 0, 0, 0)
            undo.callback(_call, "cuMemAddressFree", address, size)
            _call("cuMemMap", address, size, 0, handle, 0)
            undo.callback(_call, "cuMemUnmap", address, size)
            access = _Access(_ON_DEVICE, self.ordinal, _READ_WRITE)
            _call("cuMemSetAccess", address, size, ctypes.pointer(access), 1)
            return Allocation(address, _export(handle), undo.pop_all())

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        _call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            _get("cuCtxPopCurrent_v2", c_void_p)


def _export(handle: int) -> int:
    return int(_get("cuMemExportToShareableHandle", c_int, handle, _BY_DESCRIPTOR, 0))


def _allocate_plain(size: int) -> Allocation:
    address, undo = _get("cuMemAlloc_v2", c_uint64, size), contextlib.ExitStack()
    undo.callback(_call, "cuMemFree_v2", address)
    return Allocation(address, None, undo)


_gpus: dict[int, Gpu] = {}


def gpu(ordinal: int) -> Gpu:
    """Always the same one, even for threads that are the first to ask at once."""
    return _gpus.get(ordinal) or _gpus.setdefault(ordinal, Gpu(ordinal))
