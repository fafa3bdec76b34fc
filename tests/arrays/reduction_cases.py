"""The cases of reductions and their cumulative forms."""

import numpy as np

from arrays.comparing import Case
from arrays.drawing import ALL, FLOATING, FLOATS, NUMBERS, REALS

# NumPy adds up to 128 terms one by one, in their own precision.
SUMS = 16


def _terms(d, shape):
    return d.array(shape, special=d.dtype.kind in "biu" or (d.dtype.kind == "f" and d.flag()))


def _factors(d, shape):
    """They have about modulus 1, so that no order of multiplying them overflows."""
    x = _terms(d, shape)
    if d.dtype.kind in "iu":
        return x
    with np.errstate(all="ignore"):
        return np.where(np.isfinite(x) & (x != 0), x / abs(x) ** 0.95, x).astype(x.dtype)


def _dtype(d):
    akin = d.akin(NUMBERS)
    return d.choice(None, None, akin if np.can_cast(d.dtype, akin, "same_kind") else d.dtype)


def _reduction(dtypes, elements=_terms, empty=True, more=lambda d: {}, **settings):
    def arguments(d):
        x = elements(d, d.shape(empty=empty))
        return x, {"axis": d.any_axes(x.ndim), "keepdims": d.flag(), **more(d)}

    return Case(arguments, dtypes, **settings)


def _place(d):
    x = d.array(d.shape(empty=False))
    return x, {"axis": d.choice(None, d.axis(x.ndim) if x.ndim else None), "keepdims": d.flag()}


def _spread(d):
    x = _terms(d, d.shape())
    axis = d.any_axes(x.ndim)
    count = np.ones(x.shape).sum(axis).min(initial=2)
    correction = d.choice(0, 1, 1.5) if count > 1 else 0
    return x, {"axis": axis, "keepdims": d.flag(), "correction": correction}


def _scan(elements):
    def arguments(d):
        x = elements(d, d.shape(1))
        return x, {"axis": d.axis(x.ndim), "dtype": _dtype(d), "include_initial": d.flag()}

    return arguments


def _diff(d):
    x = d.array(d.shape(1))
    axis = d.axis(x.ndim) % x.ndim
    shape = (*x.shape[:axis], d.size(), *x.shape[axis + 1 :])
    ends = {name: d.array(shape) for name in ("prepend", "append") if d.flag()}
    return x, {"axis": axis, "n": d.number(0, 3), **ends}


def _of_magnitudes(function):
    return lambda x, dtype=None, **keywords: function(abs(x.astype(complex)), **keywords)


def _of_product(function, count):
    """Each factor adds a rounding error, and such errors grow as a random walk."""

    def scale(x, dtype=None, **keywords):
        return (
            function(abs(x.astype(complex)), **keywords)
            * count(np.ones(x.shape), **keywords) ** 0.5
        )

    return scale


def _of_squares(power):
    def scale(x, correction, **keywords):
        return (4 * np.mean(x.astype(float) ** 2, **keywords)) ** power

    return scale


def _typed(d):
    return {"dtype": _dtype(d)}


CASES = {
    "sum": _reduction(NUMBERS, more=_typed, ulps=SUMS, scale=_of_magnitudes(np.sum)),
    "prod": _reduction(NUMBERS, _factors, more=_typed, ulps=4, scale=_of_product(np.prod, np.sum)),
    "mean": _reduction(FLOATING, ulps=SUMS, scale=_of_magnitudes(np.mean)),
    "var": Case(_spread, FLOATS, SUMS, _of_squares(1)),
    "std": Case(_spread, FLOATS, SUMS, _of_squares(0.5)),
    "max": _reduction(REALS, empty=False, signed_zeros=False),
    "min": _reduction(REALS, empty=False, signed_zeros=False),
    "argmax": Case(_place, REALS),
    "argmin": Case(_place, REALS),
    "all": _reduction(ALL),
    "any": _reduction(ALL),
    "count_nonzero": _reduction(ALL),
    "cumulative_sum": Case(_scan(_terms), NUMBERS, SUMS, _of_magnitudes(np.cumulative_sum)),
    "cumulative_prod": Case(
        _scan(_factors), NUMBERS, 4, _of_product(np.cumulative_prod, np.cumulative_sum)
    ),
    "diff": Case(_diff, NUMBERS),
}
