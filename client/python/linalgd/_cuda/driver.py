"""NVIDIA's driver, in each GPU's primary context, which the array libraries use too."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import uuid
from collections.abc import Iterator, Sequence
from ctypes import POINTER, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any, NamedTuple

# A server takes buffers in multiples of this.
PAGE_BYTES = 2 << 20

_OUT_OF_MEMORY = 2
_PINNED = _ON_DEVICE = _BY_DESCRIPTOR = _NON_BLOCKING = 1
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
        self.can_share = all(
            _get("cuDeviceGetAttribute", c_int, attribute, device)
            for attribute in _SHARING_ATTRIBUTES
        )
        self._context = _get("cuDevicePrimaryCtxRetain", c_void_p, device)
        with self._current():
            self.stream: int = _get("cuStreamCreate", c_void_p, _NON_BLOCKING)

    def copy(self, copies: Sequence[Copy]) -> None:
        """Makes them on `stream`, and waits for all that is queued there."""
        with self._current():
            try:
                for to, source, size in copies:
                    if size:
                        _call("cuMemcpyAsync", to, source, size, self.stream)
            finally:
                _call("cuStreamSynchronize", self.stream)

    def synchronize(self) -> None:
        """Waits for all of this process's streams."""
        with self._current():
            _call("cuCtxSynchronize")

    def allocate(self, size: int) -> Allocation:
        """`size` is a multiple of PAGE_BYTES. The descriptor is the caller's to close."""
        with self._current(), contextlib.ExitStack() as undo:
            if not self.can_share:
                address = _get("cuMemAlloc_v2", c_uint64, size)
                undo.callback(_call, "cuMemFree_v2", address)
                return Allocation(address, None, undo.pop_all())
            properties = _Properties(_PINNED, _BY_DESCRIPTOR, _ON_DEVICE, self.ordinal)
            handle = _get("cuMemCreate", c_uint64, size, ctypes.pointer(properties), 0)
            undo.callback(_call, "cuMemRelease", handle)
            address = _get("cuMemAddressReserve", c_uint64, size, 0, 0, 0)
            undo.callback(_call, "cuMemAddressFree", address, size)
            _call("cuMemMap", address, size, 0, handle, 0)
            undo.callback(_call, "cuMemUnmap", address, size)
            access = _Access(_ON_DEVICE, self.ordinal, _READ_WRITE)
            _call("cuMemSetAccess", address, size, ctypes.pointer(access), 1)
            file = _get("cuMemExportToShareableHandle", c_int, handle, _BY_DESCRIPTOR, 0)
            return Allocation(address, file, undo.pop_all())

    def free(self, allocation: Allocation) -> None:
        """A library frees an array while its kernels still run, so this waits for them first."""
        with self._current():
            _call("cuCtxSynchronize")
            allocation.undo.close()

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        _call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            _get("cuCtxPopCurrent_v2", c_void_p)


@functools.cache
def gpu(ordinal: int) -> Gpu:
    return Gpu(ordinal)
