"""The Array API standard on a linalgd server. A device is a Client, and arrays are lazy.

_array, _operands, _views      an array is a view of a node; numbers and NumPy arrays beside it
_dtypes, _shapes, _devices     the checks that functions share
_steps, _matrices, _unsigned   a function's work -> the server's steps
_graph                         nodes, and the work that they wait for
_linking, _running, _values    that work -> programs -> elements, handles and failures
_compile, _trees               a function -> one recipe for all its calls
_keys, _indexing, and the rest the standard's functions, by its chapters
"""

from math import e, inf, nan, pi
from typing import NoReturn

import numpy as _np

from linalgd.array_api import linalg
from linalgd.array_api._array import VERSIONS as _VERSIONS
from linalgd.array_api._array import Array
from linalgd.array_api._creation import asarray, from_dlpack, full, zeros, ones, empty, full_like, zeros_like, ones_like, empty_like, arange, linspace, eye, tril, triu, meshgrid
from linalgd.array_api._elementwise import add, subtract, multiply, negative, square, sign, floor_divide, remainder, divide, reciprocal, sqrt, exp, expm1, log, log1p, log2, log10, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh, atan2, copysign, hypot, logaddexp, nextafter, ceil, floor, trunc, round, positive, conj, abs, real, imag, isfinite, isinf, isnan, signbit, equal, not_equal, less, less_equal, greater, greater_equal, maximum, minimum, bitwise_and, bitwise_or, bitwise_xor, bitwise_invert, logical_and, logical_or, logical_xor, logical_not, bitwise_left_shift, bitwise_right_shift, pow, where, clip
from linalgd.array_api._indexing import take, take_along_axis
from linalgd.array_api._manipulation import broadcast_shapes, broadcast_to, broadcast_arrays, reshape, expand_dims, squeeze, permute_dims, matrix_transpose, moveaxis, flip, unstack, concat, stack, roll, tile, repeat
from linalgd.array_api._products import matmul, tensordot, vecdot
from linalgd.array_api._reductions import sum, prod, max, min, argmax, argmin, all, any, count_nonzero, mean, var, std, cumulative_sum, cumulative_prod, diff
from linalgd.array_api._searching import sort, argsort, searchsorted, isin, nonzero, unique_all, unique_counts, unique_inverse, unique_values
from linalgd.array_api._types import astype, can_cast, finfo, iinfo, isdtype, result_type, __array_namespace_info__
from linalgd.array_api._values import compute, to_numpy

__array_api_version__ = _VERSIONS[-1]
newaxis = None

bool = _np.dtype(_np.bool_)
int8 = _np.dtype(_np.int8)
int16 = _np.dtype(_np.int16)
int32 = _np.dtype(_np.int32)
int64 = _np.dtype(_np.int64)
uint8 = _np.dtype(_np.uint8)
uint16 = _np.dtype(_np.uint16)
uint32 = _np.dtype(_np.uint32)
uint64 = _np.dtype(_np.uint64)
float16 = _np.dtype(_np.float16)
float32 = _np.dtype(_np.float32)
float64 = _np.dtype(_np.float64)
complex64 = _np.dtype(_np.complex64)
complex128 = _np.dtype(_np.complex128)


def __getattr__(name: str) -> NoReturn:
    if name == "fft":
        raise AttributeError("fft: linalgd has no FFTs; fetch the array and use numpy.fft")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = ['Array', '__array_api_version__', '__array_namespace_info__', 'abs', 'acos', 'acosh', 'add', 'all', 'any', 'arange', 'argmax', 'argmin', 'argsort', 'asarray', 'asin', 'asinh', 'astype', 'atan', 'atan2', 'atanh', 'bitwise_and', 'bitwise_invert', 'bitwise_left_shift', 'bitwise_or', 'bitwise_right_shift', 'bitwise_xor', 'bool', 'broadcast_arrays', 'broadcast_shapes', 'broadcast_to', 'can_cast', 'ceil', 'clip', 'complex128', 'complex64', 'compute', 'concat', 'conj', 'copysign', 'cos', 'cosh', 'count_nonzero', 'cumulative_prod', 'cumulative_sum', 'diff', 'divide', 'e', 'empty', 'empty_like', 'equal', 'exp', 'expand_dims', 'expm1', 'eye', 'finfo', 'flip', 'float16', 'float32', 'float64', 'floor', 'floor_divide', 'from_dlpack', 'full', 'full_like', 'greater', 'greater_equal', 'hypot', 'iinfo', 'imag', 'inf', 'int16', 'int32', 'int64', 'int8', 'isdtype', 'isfinite', 'isin', 'isinf', 'isnan', 'less', 'less_equal', 'linalg', 'linspace', 'log', 'log10', 'log1p', 'log2', 'logaddexp', 'logical_and', 'logical_not', 'logical_or', 'logical_xor', 'matmul', 'matrix_transpose', 'max', 'maximum', 'mean', 'meshgrid', 'min', 'minimum', 'moveaxis', 'multiply', 'nan', 'negative', 'newaxis', 'nextafter', 'nonzero', 'not_equal', 'ones', 'ones_like', 'permute_dims', 'pi', 'positive', 'pow', 'prod', 'real', 'reciprocal', 'remainder', 'repeat', 'reshape', 'result_type', 'roll', 'round', 'searchsorted', 'sign', 'signbit', 'sin', 'sinh', 'sort', 'sqrt', 'square', 'squeeze', 'stack', 'std', 'subtract', 'sum', 'take', 'take_along_axis', 'tan', 'tanh', 'tensordot', 'tile', 'to_numpy', 'tril', 'triu', 'trunc', 'uint16', 'uint32', 'uint64', 'uint8', 'unique_all', 'unique_counts', 'unique_inverse', 'unique_values', 'unstack', 'var', 'vecdot', 'where', 'zeros', 'zeros_like']
