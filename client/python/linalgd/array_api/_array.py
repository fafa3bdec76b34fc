"""The array: a view of a node, with the operators of the standard."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

import linalgd.array_api as xp
from linalgd._program.call import DType, Shape
from linalgd._program.program import View
from linalgd.array_api import _devices, _views
from linalgd.array_api._graph import Node
from linalgd.client import Client
from linalgd.errors import RpcError
from linalgd.results import Array as HostArray

Operand: TypeAlias = "Array | HostArray | np.generic | complex"
"""What may stand beside an array."""

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
# The most elements that repr() fetches.
_SHOWN_ELEMENTS = 100
_DLPACK_HOST = (1, 0)

_Operator: TypeAlias = "Callable[[Array, Operand], Array]"


def _operator(name: str, is_reflected: bool = False) -> _Operator:
    def method(self: Array, other: Operand, /) -> Any:
        if not isinstance(other, Array | np.ndarray | np.generic | int | float | complex):
            return NotImplemented
        function = getattr(xp, name)
        return function(other, self) if is_reflected else function(self, other)

    return method


def _operators(name: str) -> tuple[_Operator, _Operator, _Operator]:
    """The plain one, the reflected one, and the one that works in place."""

    def in_place(self: Array, other: Operand, /) -> Array:
        result: Array = getattr(xp, name)(self, other)
        if isinstance(self, Number):
            return result
        if result.shape != self.shape:
            raise ValueError(f"{name}: in place, {self.shape} cannot become {result.shape}")
        if not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(f"{name}: in place, {self.dtype} cannot become {result.dtype}")
        self._become(xp.astype(result, self.dtype))
        return self

    return _operator(name), _operator(name, is_reflected=True), in_place


class Array:
    """An array on a linalgd server. Make one with asarray(), and fetch it with numpy.asarray().

    It is lazy: its work is sent when a value is needed. Assignment changes this object alone,
    except that an array from empty() can be filled through its slices, by arrays of indices.
    """

    __slots__ = ("__weakref__", "_fills", "_is_local", "_node", "_view")
    # Has a NumPy array on the left of an operator leave the work to this one.
    __array_priority__ = 100

    def __init__(self, node: Node, view: View | None = None) -> None:
        self._node = node
        self._view = view or _views.whole(node.shape)
        # Empty for an array from empty(). For a slice of one: what it was cut from, and where.
        self._fills: tuple[Array, Any] | tuple[()] | None = None
        self._is_local = _devices.is_tracing()  # A compiled function has made it.
        node.readers.add(id(self))

    def __del__(self) -> None:
        self._node.readers.discard(id(self))

    @property
    def shape(self) -> Shape:
        return self._view.shape

    @property
    def ndim(self) -> int:
        return len(self._view.shape)

    @property
    def size(self) -> int:
        return math.prod(self._view.shape)

    @property
    def dtype(self) -> DType:
        return self._node.dtype

    @property
    def device(self) -> Client | None:
        """Its client. That is None only while compile() traces and has met no device yet."""
        return _devices.choose(self._node.client)

    @property
    def T(self) -> Array:
        if self.ndim != 2:
            raise ValueError(f"T: the array has shape {self.shape}; expected 2 axes, or use mT")
        return self.mT

    @property
    def mT(self) -> Array:
        return xp.matrix_transpose(self)

    def to_device(self, device: Client, /, *, stream: None = None) -> Array:
        """The array on another client. Its elements travel through this process."""
        if stream is not None:
            raise ValueError("to_device: `stream` must be None")
        return xp.asarray(self, device=device)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *VERSIONS):
            raise ValueError(f"`api_version` is {api_version!r}; expected one of {VERSIONS}")
        return xp

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError("the elements are on the server, so NumPy can only have a copy")
        return np.asarray(xp.to_numpy(self)[0], dtype)

    def __dlpack__(self, /, *, copy: bool | None = None, **options: Any) -> Any:
        """Exports a copy in this process's memory."""
        if copy is False:
            raise BufferError("the elements are on the server, so DLPack can only have a copy")
        given = {name: value for name, value in options.items() if value is not None}
        return self.__array__().__dlpack__(**given)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_HOST

    def __bool__(self) -> bool:
        return bool(self._item("bool", "biufc"))

    def __int__(self) -> int:
        return int(self._item("int", "biuf"))

    def __float__(self) -> float:
        return float(self._item("float", "biuf"))

    def __complex__(self) -> complex:
        return complex(self._item("complex", "biufc"))

    def __index__(self) -> int:
        return int(self._item("an index", "iu"))

    def __format__(self, specification: str) -> str:
        return (
            format(self._item("a number", "biufc"), specification) if specification else str(self)
        )

    def __repr__(self) -> str:
        start = f"Array(shape={self.shape}, dtype={self.dtype}"
        if self.size > _SHOWN_ELEMENTS or self._node.is_traced:
            return f"{start})"
        try:
            elements = np.array2string(self.__array__(), separator=", ", prefix="Array(")
        except (ValueError, IndexError, RpcError, np.linalg.LinAlgError) as error:
            return f"{start}, error={str(error)!r})"
        return f"Array({elements}, dtype={self.dtype})" if self.size else f"{start})"

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any, /) -> Array:
        return _indexing.read(self, key)

    def __setitem__(self, key: Any, value: Operand, /) -> None:
        written = _indexing.written(self, key, value)
        if self._fills and _keys.lists_elements(self, key):
            whole, place = self._fills
            whole[place] = _indexing.written(whole[place], key, value)
        self._become(written)

    def __copy__(self) -> Array:
        return self._viewed(self._view)

    def __deepcopy__(self, memo: object) -> Array:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        device = self.device
        return _restore, (self.__array__(), device and _devices.for_pickle(device))

    def __abs__(self) -> Array:
        return xp.abs(self)

    def __neg__(self) -> Array:
        return xp.negative(self)

    def __pos__(self) -> Array:
        return xp.positive(self)

    def __invert__(self) -> Array:
        return xp.bitwise_invert(self)

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul")
    __and__, __rand__, __iand__ = _operators("bitwise_and")
    __or__, __ror__, __ior__ = _operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("bitwise_right_shift")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]

    @property
    def _is_dense(self) -> bool:
        """Whether it is all of its node in row-major order, in whatever shape."""
        return self._view == _views.whole(self.shape) and self.size == self._node.size

    def _viewed(self, view: View) -> Array:
        return Array(self._node, view)

    def _become(self, other: Array) -> None:
        if other._node.is_traced and not (self._node.is_traced or self._is_local):
            raise TypeError(
                "compile: the function assigns to an array that it closes over; make that array "
                "an argument"
            )
        self._node.readers.discard(id(self))
        self._node, self._view = other._node, other._view
        self._node.readers.add(id(self))

    def _item(self, target: str, kinds: str) -> Any:
        if self.dtype.kind not in kinds:
            raise TypeError(f"an array of {self.dtype} cannot become {target}")
        if target == "bool" and self.size != 1:
            raise ValueError(f"an array of shape {self.shape} has no truth; use any() or all()")
        if target != "bool" and self.ndim:
            raise TypeError(f"an array of shape {self.shape} cannot become {target}")
        return self.__array__().item()


class Number(Array):
    """A Python number that compile() traces. It too takes the dtype of an array beside it."""

    __slots__ = ()


def _restore(elements: HostArray, device: Client) -> Array:
    return xp.asarray(elements, device=_devices.for_pickle(device))


# They need the class above.
from linalgd.array_api import _indexing, _keys  # noqa: E402
