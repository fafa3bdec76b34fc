"""A caller's array on a GPU, as an operand."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from linalgd._cuda import dlpack, driver
from linalgd._cuda.driver import Copy, Gpu
from linalgd._cuda.libraries import Library, library_of
from linalgd._cuda.memory import DeviceArray
from linalgd._program.remote import Remote
from linalgd.results import Array


class Origin(NamedTuple):
    """Where a call's CUDA arrays come from, and so its results go."""

    gpu: Gpu
    library: Library


class _Source(NamedTuple):
    origin: Origin
    array: Any
    elements: dlpack.Strided


def is_cuda(value: Any) -> bool:
    try:
        return bool(value.__dlpack_device__()[0] == dlpack.CUDA)
    except (AttributeError, TypeError, ValueError, RuntimeError, BufferError):
        return False  # Such as an array of JAX that is spread over several GPUs.


class CudaOperand(Remote[_Source]):
    """The GPU's own stream waits for what the caller had queued when this was made.

    So it must be made on the caller's thread, whose stream the library knows.
    """

    __slots__ = ()

    @classmethod
    def of(cls, array: Any) -> CudaOperand:
        origin = Origin(driver.gpu(int(array.__dlpack_device__()[1])), library_of(array))
        if isinstance(array, DeviceArray):
            origin.gpu.synchronize()  # Any stream may have written it, through any library.
        with origin.library.using(origin.gpu.ordinal):
            return cls._exported(origin, origin.library.settle(array))

    @property
    def origin(self) -> Origin:
        return self._source.origin

    @property
    def elements(self) -> dlpack.Strided:
        return self._source.elements

    def dense(self, dtype: np.dtype[Any], *, copy: bool) -> CudaOperand | Array:
        """In this type and in row-major order, or else on the host, which converts as it sends.

        With `copy`, it does not change with the caller's array.
        """
        (gpu, library), array, elements = self._source
        if elements.is_dense and self._dtype == dtype and not copy:
            return self
        with library.using(gpu.ordinal):
            made = library.dense(array, dtype)
            made = self._exported(self.origin, library.copy(made) if copy else made)
        if made.elements.is_dense and made.dtype == dtype and (library.can_copy or not copy):
            return made
        return self.to_host()

    def to_host(self) -> Array:
        """All from its first byte to its last crosses the bus, unless dense() came first."""
        address, shape, strides, dtype, _ = self.elements
        if not self.size:
            return np.empty(shape, dtype)
        reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
        low = sum(reach for reach in reaches if reach < 0)
        span = np.empty(sum(map(abs, reaches)) + dtype.itemsize, np.uint8)
        self.origin.gpu.copy([Copy(span.ctypes.data, address + low, span.size)])
        return np.ndarray(shape, dtype, span.data, -low, strides)

    @classmethod
    def _exported(cls, origin: Origin, array: Any) -> CudaOperand:
        elements = dlpack.read(origin.library.export(array, origin.gpu))
        return cls(_Source(origin, array, elements), elements.shape, elements.dtype)


def fetch(array: Any) -> Array:
    """A copy on the host."""
    operand = CudaOperand.of(array)
    dense = operand.dense(operand.dtype, copy=False)
    return dense.to_host() if isinstance(dense, CudaOperand) else dense
