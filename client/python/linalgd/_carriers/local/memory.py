"""Memory that another process can map."""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linalgd.results import Array

_READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
# Some builds of Python, conda's among them, lack these constants and os.memfd_create.
_MAP_FIXED = 0x10
_MFD_CLOEXEC, _MFD_ALLOW_SEALING = 1, 2
_F_ADD_SEALS = 1033
SEAL_SEAL, SEAL_SHRINK, SEAL_GROW = 1, 2, 4
_MAP_FAILED = ctypes.c_void_p(-1).value

_forks = 0


class Memory:
    """A mapped memfd, which lasts as long as any array that lies in it.

    The mmap module would hold a second descriptor, and cannot replace a mapping after a fork.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.is_inherited = False
        self.file = make_file(size, SEAL_SHRINK | SEAL_GROW | SEAL_SEAL)
        try:
            self.address = _map(None, size, mmap.MAP_SHARED, self.file)
        except BaseException:
            os.close(self.file)
            raise
        # At exit, other threads and handlers may still use the arrays.
        weakref.finalize(self, _free, self.address, size, self.file).atexit = False
        _watch_forks().add(self)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return {"version": 3, "shape": (self.size,), "typestr": "u1", "data": (self.address, False)}

    def as_bytes(self) -> NDArray[np.uint8]:
        return np.asarray(self)

    def offset_of(self, array: Array) -> int:
        return int(array.__array_interface__["data"][0]) - self.address

    def make_private(self) -> None:
        """From now on, what this process writes here is its own."""
        self.is_inherited = True
        _map(self.address, self.size, mmap.MAP_PRIVATE | _MAP_FIXED, self.file)


def make_file(size: int, seals: int) -> int:
    """The descriptor of a new memfd."""
    file = _checked(_libc().memfd_create(b"linalgd-client", _MFD_CLOEXEC | _MFD_ALLOW_SEALING))
    try:
        os.ftruncate(file, size)
        _checked(_libc().fcntl(file, _F_ADD_SEALS, seals))
    except BaseException:
        os.close(file)
        raise
    return file


def fork_count() -> int:
    """How often this process has forked since it first made such memory."""
    return _forks


def home_of(array: Array) -> Memory | None:
    """The memory that `array` is a view of, if a server could be given it."""
    base: object = array
    while base is not None and not isinstance(base, Memory):
        base = base.obj if isinstance(base, memoryview) else getattr(base, "base", None)
    return None if base is None or base.is_inherited else base


@functools.cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    span: list[Any] = [ctypes.c_void_p, ctypes.c_size_t]
    libc.mmap.argtypes = [*span, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
    libc.mmap.restype = ctypes.c_void_p
    libc.munmap.argtypes = span
    return libc


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _map(address: int | None, size: int, flags: int, file: int) -> int:
    mapped: int = _libc().mmap(address, size, _READ_WRITE, flags, file, 0)
    if mapped == _MAP_FAILED:
        raise MemoryError(f"cannot map {size} bytes: {os.strerror(ctypes.get_errno())}")
    return mapped


def _free(address: int, size: int, file: int) -> None:
    _libc().munmap(address, size)
    os.close(file)


@functools.cache
def _watch_forks() -> weakref.WeakSet[Memory]:
    """The memory that a forked child must not write through to its parent."""
    watched: weakref.WeakSet[Memory] = weakref.WeakSet()

    def before() -> None:
        global _forks
        _forks += 1

    def in_child() -> None:
        for memory in watched:
            memory.make_private()

    os.register_at_fork(before=before, after_in_child=in_child)
    return watched
