"""The cases of the functions that work on each element."""

import numpy as np

from arrays.comparing import Case
from arrays.drawing import ALL, BOOL, COMPLEX, FLOATING, FLOATS, INTEGERS, NUMBERS, REALS

# CUDA's functions and NumPy's are each within 4 ulps.
ELEMENTARY = 8
_WITHOUT_UINT64 = tuple(dtype for dtype in REALS if dtype != "uint64")


def unary(dtypes, ulps=0, complex_special=True, **more):
    def arguments(d):
        return [d.array(special=complex_special or d.dtype.kind != "c")]

    return Case(arguments, dtypes, ulps, **more)


def pair(d, dtypes, complex_special=True):
    """Two operands that broadcast, of which one may be a Python number."""
    shape, other = d.shape(), d.akin(dtypes)
    special = complex_special or "c" not in d.dtype.kind + other.kind
    x1 = d.array(d.narrowed(shape), special=special)
    x2 = d.choice(*[d.array(d.narrowed(shape), other, special)] * 3, d.scalar())
    return [x1, x2] if d.flag() else [x2, x1]


def binary(dtypes, ulps=0, complex_special=True, **more):
    return Case(lambda d: pair(d, dtypes, complex_special), dtypes, ulps, **more)


def _powers(d):
    x1, x2 = pair(d, _WITHOUT_UINT64 + COMPLEX, complex_special=False)
    if d.dtype.kind in "iu":  # NumPy refuses a negative power.
        x2 = np.where(x2 < 0, 3, x2).astype(x2.dtype) if isinstance(x2, np.ndarray) else abs(x2)
    return x1, x2


def _size_of_power(x1, x2):
    """A complex power is an exponential, which multiplies the error of its argument."""
    power = np.power(x1, x2)
    return abs(power) * (1 + abs(x2 * np.log(x1 + 0j)) if np.iscomplexobj(power) else 1)


def _where(d):
    x1, x2 = pair(d, ALL)
    return d.array(d.narrowed(np.broadcast(x1, x2).shape), "bool"), x1, x2


def _clip(d):
    x = d.array()
    bounds = np.sort(d.array((2, *d.narrowed(x.shape))), axis=0)
    low, high = d.choice((bounds[0, ...], bounds[1, ...]), (1, 3))
    return x, {"min": d.choice(low, low, None), "max": d.choice(high, high, None)}


def _nextafter(d):
    shape = d.shape()
    return d.array(shape), d.array(d.narrowed(shape))


def _plus_one(function):
    """NumPy adds the 1 of a complex number plainly, and so is only that accurate."""
    return lambda x: abs(function(x)) + (np.iscomplexobj(x) and 1 + abs(function(x)))


def _named(names, case):
    return dict.fromkeys(names.split(), case)


CASES = {
    **_named("add subtract", binary(NUMBERS)),
    "multiply": binary(NUMBERS, 2, complex_special=False),
    "divide": binary(FLOATING, 4, complex_special=False),
    **_named("floor_divide remainder", binary(_WITHOUT_UINT64)),
    "pow": Case(_powers, _WITHOUT_UINT64 + COMPLEX, ELEMENTARY, _size_of_power),
    **_named("negative positive conj real round", unary(NUMBERS)),
    "imag": unary(COMPLEX),
    "abs": unary(NUMBERS, 4),
    **_named("square sign", unary(NUMBERS, 4, complex_special=False)),
    "reciprocal": unary(FLOATING, 4, complex_special=False),
    **_named("ceil floor trunc", unary(REALS)),
    **_named("sqrt exp log log2 log10", unary(FLOATING, ELEMENTARY)),
    "expm1": unary(FLOATING, ELEMENTARY, complex_special=False, scale=_plus_one(np.expm1)),
    "log1p": unary(FLOATING, ELEMENTARY, scale=_plus_one(np.log1p)),
    **_named("sin cos tan asin acos atan", unary(FLOATING, ELEMENTARY)),
    **_named("sinh cosh tanh asinh acosh atanh", unary(FLOATING, ELEMENTARY)),
    **_named("atan2 hypot", binary(FLOATS, ELEMENTARY)),
    # Its last step is a sum, which may cancel.
    "logaddexp": binary(FLOATS, ELEMENTARY, scale=lambda a, b: 1 + abs(np.logaddexp(a, b))),
    "copysign": binary(FLOATS),
    "nextafter": Case(_nextafter, FLOATS),
    **_named("isfinite isinf isnan", unary(NUMBERS)),
    "signbit": unary(FLOATS),
    **_named("equal not_equal", binary(ALL)),
    **_named("less less_equal greater greater_equal", binary(REALS)),
    # The standard leaves the order of the two zeros open.
    **_named("maximum minimum", binary(REALS, signed_zeros=False)),
    "clip": Case(_clip, REALS, signed_zeros=False),
    **_named("bitwise_and bitwise_or bitwise_xor", binary(BOOL + INTEGERS)),
    "bitwise_invert": unary(BOOL + INTEGERS),
    **_named("logical_and logical_or logical_xor", binary(BOOL)),
    "logical_not": unary(BOOL),
    "where": Case(_where),
}
