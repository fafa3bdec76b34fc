"""Arrays that travel one after another, as the elements of one flat tensor."""

from __future__ import annotations

import os
from dataclasses import dataclass

import numpy as np

from linalgd._program.call import DType
from linalgd.results import Array

# Linux's IOV_MAX.
_MOST_BUFFERS = 1024


@dataclass(slots=True)
class Packed:
    """Stands for that tensor among a call's values, so that shared memory gets it in one copy."""

    items: list[Array]
    dtype: DType
    size: int

    @property
    def shape(self) -> tuple[int]:
        return (self.size,)

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        return np.concatenate(self.items, axis=None, dtype=self.dtype, casting="unsafe")

    def write_to(self, file: int, offset: int) -> bool:
        """False if the file did not take it all.

        NumPy would give up the GIL and wait for it again for each item, and this does so once.
        """
        dtype, end = self.dtype, offset + self.size * self.dtype.itemsize
        for first in range(0, len(self.items), _MOST_BUFFERS):
            some = self.items[first : first + _MOST_BUFFERS]
            dense = [np.ascontiguousarray(each, dtype).data for each in some]
            try:
                written = os.pwritev(file, dense, offset)
            except OSError:
                return False
            offset += written
        return offset == end
