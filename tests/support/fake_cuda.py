"""A pretend NVIDIA driver, and a pretend CuPy on it, whose GPUs are the emulated server's.

It behaves as NVIDIA's headers say, and shows nothing about a real card. Its memory is the host's.
"""

import contextlib
import ctypes
import gc
import mmap
import os
import sys
import types

import numpy as np

from linalgd._carriers.local import memory
from linalgd._cuda import dlpack
from linalgd._cuda import driver as real

_INVALID_VALUE, _OUT_OF_MEMORY, _NOT_SUPPORTED = 1, 2, 801
_STREAM = 77


def uuid_of(ordinal):
    byte = f"{ordinal:02x}"
    return "GPU-" + "-".join(byte * count for count in (4, 2, 2, 2, 6))


def slab_file(ordinal, size):
    """What the emulator takes for that GPU's memory."""
    file = memory._libc().memfd_create(uuid_of(ordinal).encode(), 1)
    os.ftruncate(file, size)
    return file


class Driver:
    """Work that the library has queued runs only when something waits for it."""

    def __init__(self):
        self.can_share = self.may_export = True
        self.room = 1 << 40
        self.queued = []  # On the library's stream.
        self.awaited = False  # Whether the client's stream waits for that one.
        self.copied_bytes = 0
        self.files, self.plain, self.reserved = {}, {}, {}
        self.contexts = []

    @property
    def held_bytes(self):
        return sum(self.reserved.values()) + sum(map(len, self.plain.values()))

    def __getattr__(self, name):
        """Each function returns 0, or else its error."""
        function = object.__getattribute__(self, "_" + name.removeprefix("cu").removesuffix("_v2"))
        return lambda *arguments: function(*arguments) or 0

    def finish(self):
        while self.queued:
            self.queued.pop(0)()

    def _Init(self, flags):
        pass

    def _GetErrorName(self, code, text):
        text[0] = b"CUDA_ERROR_OUT_OF_MEMORY" if code == _OUT_OF_MEMORY else b"CUDA_ERROR"

    def _DeviceGet(self, device, ordinal):
        device[0] = ordinal
        return _INVALID_VALUE if ordinal > 2 else 0

    def _DeviceGetUuid(self, digits, device):
        digits[0][:] = [device] * 16

    def _DeviceGetAttribute(self, value, attribute, device):
        value[0] = self.can_share

    def _DevicePrimaryCtxRetain(self, context, device):
        context[0] = device + 1

    def _CtxGetDevice(self, device):
        return _INVALID_VALUE

    def _CtxPushCurrent(self, context):
        self.contexts.append(context)

    def _CtxPopCurrent(self, context):
        self.contexts.pop()

    def _CtxSynchronize(self):
        self.finish()

    def _StreamCreate(self, stream, flags):
        stream[0] = _STREAM

    def _EventCreate(self, event, flags):
        event[0] = 1

    def _StreamSynchronize(self, stream):
        if self.awaited:
            self.finish()
        self.awaited = False

    def _MemcpyAsync(self, to, source, size, stream):
        assert self.contexts
        self._StreamSynchronize(stream)
        ctypes.memmove(to, source, size)
        self.copied_bytes += size

    def _MemAlloc(self, address, size):
        block = np.empty(size, np.uint8)
        address[0] = block.ctypes.data
        self.plain[block.ctypes.data] = block

    def _MemFree(self, address):
        del self.plain[address]

    def _MemCreate(self, handle, size, properties, flags):
        if self.held_bytes + size > self.room:
            return _OUT_OF_MEMORY
        handle[0] = file = slab_file(properties[0].location, size)
        self.files[file] = size
        return 0

    def _MemRelease(self, handle):
        del self.files[handle]
        os.close(handle)

    def _MemExportToShareableHandle(self, file, handle, kind, flags):
        if not self.may_export:
            return _NOT_SUPPORTED
        file[0] = os.dup(handle)
        return 0

    def _MemAddressReserve(self, address, size, alignment, wanted, flags):
        address[0] = memory._map(None, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1)
        self.reserved[address[0]] = size

    def _MemAddressFree(self, address, size):
        memory._libc().munmap(address, self.reserved.pop(address))

    def _MemMap(self, address, size, offset, handle, flags):
        memory._map(address, size, mmap.MAP_SHARED | memory._MAP_FIXED, handle)

    def _MemUnmap(self, address, size):
        assert not self.queued, "memory was freed under a kernel"

    def _MemSetAccess(self, address, size, access, count):
        pass


class OnlyDLPack:
    """A NumPy array that says that it is on a GPU."""

    def __init__(self, driver, stored, ordinal=0):
        self.driver, self.stored, self.ordinal = driver, stored, ordinal
        self.shape, self.dtype = stored.shape, stored.dtype

    def __dlpack_device__(self):
        return dlpack.CUDA, self.ordinal

    def __dlpack__(self, *, stream=None):
        self.driver.awaited |= stream == _STREAM
        return dlpack.on_gpu(self.stored.__dlpack__(), self.ordinal)


def cupy_on(driver):
    """As much of CuPy as the client uses."""

    class ndarray(OnlyDLPack):
        def __getitem__(self, key):
            return self._like(self.stored[key])

        def __setitem__(self, key, value):
            driver.queued.append(lambda: self.stored.__setitem__(key, value))

        def astype(self, dtype, order="K", copy=True):
            if self.dtype == dtype and self.stored.flags.c_contiguous and not copy:
                return self
            made = self._like(np.empty(self.shape, dtype))
            made[...] = self.stored
            return made

        def copy(self):
            return self.astype(self.dtype)

        def reshape(self, shape):
            return self._like(self.stored.reshape(shape))

        def swapaxes(self, first, second):
            return self._like(self.stored.swapaxes(first, second))

        def get(self):
            driver.finish()
            return self.stored.copy()

        def _like(self, stored):
            return ndarray(driver, stored, self.ordinal)

    def from_dlpack(array):
        elements = dlpack.read(array.__dlpack__(stream=1))
        interface = {
            "version": 3,
            "shape": elements.shape,
            "typestr": elements.dtype.str,
            "data": (elements.address, False),
        }
        stored = np.asarray(types.SimpleNamespace(__array_interface__=interface, owner=elements))
        return ndarray(driver, stored, array.__dlpack_device__()[1])

    return types.SimpleNamespace(
        ndarray=ndarray,
        asarray=lambda a, ordinal=0: ndarray(driver, np.array(a), ordinal),
        from_dlpack=from_dlpack,
        cuda=types.SimpleNamespace(Device=contextlib.nullcontext),
        get_default_memory_pool=lambda: types.SimpleNamespace(free_all_blocks=driver.finish),
    )


@contextlib.contextmanager
def installed(monkeypatch):
    """Yields the driver and the CuPy that the client then finds."""
    driver = Driver()
    cupy = cupy_on(driver)
    monkeypatch.setattr(real, "load", lambda: driver)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(real, "_gpus", {})
    try:
        yield driver, cupy
    finally:
        driver.finish()
        gc.collect()  # What is freed later would call the real driver.
