"""The cases of the functions that make, rearrange, pick and search elements."""

import numpy as np

from arrays.comparing import Case
from arrays.drawing import ALL, COMPLEX, FLOATING, INTEGERS, REALS


def _of_array(more=lambda d, x: (), least=0, dtypes=ALL, **settings):
    def arguments(d):
        x = d.array(d.shape(least))
        return x, *more(d, x)

    return Case(arguments, dtypes, **settings)


def _dtype(d):
    return {"dtype": d.choice(d.dtype, d.dtype, None)}


def _unwritten(x):
    return [np.zeros_like(x)]


def _arange(d):
    if d.dtype.kind == "f":
        return d.number(-8, 8) / 4, d.number(-20, 20) / 2, d.choice(0.25, -1.5, 1), _dtype(d)
    bounds = d.number(0, 100), d.number(0, 100), d.choice(1, 3, -7 if d.dtype.kind == "i" else 2)
    return *bounds[: d.number(1, 3)], _dtype(d)


def _linspace(d):
    ends = [d.array((), special=False).item() for _ in range(2)]
    return *ends, d.choice(0, 1, 2, 50), {"endpoint": d.flag(), **_dtype(d)}


def _astype(d):
    """The standard leaves open what becomes of a floating number that an integer cannot hold."""
    target = np.dtype(d.choice(*(COMPLEX if d.dtype.kind == "c" else ALL)))
    if d.dtype.kind == "f" and target.kind in "iu":
        x = d.array(special=False)
        return np.asarray(abs(x)) if target.kind == "u" else x, target
    return d.array(), target


def _reshape(d, x):
    sizes = [int(size) for size in d.rng.permutation(x.shape)]
    if len(sizes) > 1 and d.flag():
        sizes[:2] = [sizes[0] * sizes[1]]
    sizes.insert(d.number(0, len(sizes)), 1)
    if x.size and d.flag():
        sizes[d.axis(len(sizes))] = -1
    return [tuple(sizes)]


def _expand_dims(d, x):
    places = tuple(int(axis) for axis in d.rng.permutation(x.ndim + 2)[:2])
    return [d.choice(d.axis(x.ndim + 1), places)]


def _moveaxis(d, x):
    source = d.axes(x.ndim)
    return source, tuple(int(axis) for axis in d.rng.permutation(x.ndim)[: len(source)])


def _broadcast_to(d):
    shape = d.shape()
    return d.array(d.narrowed(shape)), shape


def _broadcast_arrays(d):
    shape = d.shape()
    return [d.array(d.narrowed(shape)) for _ in range(d.number(1, 3))]


def _concat(d):
    shape, other = d.shape(1), d.akin(ALL)
    axis = d.axis(len(shape)) % len(shape)
    shapes = [
        (*shape[:axis], d.size(), *shape[axis + 1 :]) for _ in range(d.choice(1, 2, 3, 4, 11))
    ]
    parts = [d.array(each, d.choice(d.dtype, other)) for each in shapes]
    return parts, {"axis": d.choice(axis, axis - len(shape), None)}


def _stack(d):
    shape, other = d.shape(most=3), d.akin(ALL)
    parts = [d.array(shape, d.choice(d.dtype, other)) for _ in range(d.choice(1, 2, 5))]
    return parts, {"axis": d.axis(len(shape) + 1)}


def _roll(d, x):
    axes = d.axes(x.ndim) or (0,)
    many = tuple(d.number(-9, 9) for _ in axes), {"axis": axes}
    return d.choice(many, (d.number(-9, 9), {"axis": d.choice(None, axes, d.axis(x.ndim))}))


def _repeat(d, x):
    axis = d.choice(None, d.axis(x.ndim))
    counts = d.rng.integers(0, 3, d.choice(1, x.size if axis is None else x.shape[axis]))
    return d.choice(d.number(0, 3), counts), {"axis": axis}


def _take(d):
    x = d.array(d.shape(1, empty=False))
    axis = d.axis(x.ndim)
    places = d.indices((d.size(),), min(x.shape[axis], 100), d.choice(*INTEGERS[:-1]))
    return x, places, {"axis": axis}


def _take_along_axis(d):
    x = d.array(d.shape(1, empty=False))
    axis, shape = d.axis(x.ndim), [d.choice(1, size) if size > 1 else d.size() for size in x.shape]
    shape[axis] = d.size()
    return x, d.indices(shape, x.shape[axis]), {"axis": axis}


def _sorting(d, x):
    return [{"axis": d.axis(x.ndim), "descending": d.flag()}]


def _argsort(x, axis, descending):
    """Sorts ranks, which can be negated without overflow and have no NaN."""
    ranks = np.unique(x.reshape(-1), return_inverse=True)[1].reshape(x.shape)
    return np.argsort(-ranks if descending else ranks, axis, kind="stable")


def _searchsorted(d):
    line, keywords = d.array((d.choice(0, 1, 2, 7, 8, 100),)), {"side": d.choice("left", "right")}
    sought = d.choice(d.array(), d.array(), d.scalar())
    if d.flag():
        return line, sought, {**keywords, "sorter": np.argsort(line)}
    return np.sort(line), sought, keywords


def _isin(d):
    """array-api-strict 2.6.1 ignores `invert`, so test_types.py holds that to NumPy alone."""
    x1, x2 = d.array(d.shape(most=2)), d.array(d.choice((0,), (3,), (5, 8)))
    return d.choice((x1, x2), (x1, x2), (d.scalar(), x2), (x1, d.scalar()))


def _unique(settle=None):
    return Case(lambda d: [d.array(special=d.dtype.kind != "c")], settle=settle, signed_zeros=False)


def _by_value(values, *others):
    """The standard lets unique values come in any order. NaNs keep theirs."""
    order = np.argsort(values, kind="stable")
    return [each[order] for each in (values, *others)]


def _unique_all(values, indices, inverse, counts):
    values, indices, counts, places = _by_value(values, indices, counts, np.arange(len(values)))
    return values, indices, counts, np.argsort(places)[inverse]


def _filled(d):
    return d.shape(), _dtype(d)


_LIKE = _of_array(lambda d, x: [{"dtype": d.choice(None, np.dtype(d.choice(*ALL)))}])
_TRIANGLE = _of_array(lambda d, x: [{"k": d.number(-3, 3)}], least=2)

CASES = {
    "asarray": Case(lambda d: (d.array(d.shape(most=2)).tolist(), {"dtype": d.dtype}), makes=True),
    "from_dlpack": _of_array(lambda d, x: [{"copy": True}], numpy=lambda x, copy: x),
    "arange": Case(_arange, REALS, makes=True, signed_zeros=False),
    "linspace": Case(_linspace, FLOATING, 4, lambda a, b, *_, **__: abs(a) + abs(b), makes=True),
    "eye": Case(
        lambda d: (d.size(), d.choice(None, d.size()), {"k": d.number(-3, 3), **_dtype(d)}),
        makes=True,
    ),
    "full": Case(lambda d: (d.shape(), d.scalar(), _dtype(d)), makes=True),
    "zeros": Case(_filled, makes=True),
    "ones": Case(_filled, makes=True),
    "empty": Case(_filled, makes=True, settle=_unwritten),
    "full_like": _of_array(lambda d, x: [d.scalar()]),
    "zeros_like": _LIKE,
    "ones_like": _LIKE,
    "empty_like": _of_array(settle=_unwritten),
    "tril": _TRIANGLE,
    "triu": _TRIANGLE,
    "meshgrid": Case(
        lambda d: [
            *[d.array((d.size(),)) for _ in range(d.number(1, 3))],
            {"indexing": d.choice("xy", "ij")},
        ]
    ),
    "astype": Case(_astype),
    "broadcast_to": Case(_broadcast_to),
    "broadcast_arrays": Case(_broadcast_arrays),
    "reshape": _of_array(_reshape),
    "expand_dims": _of_array(_expand_dims),
    "squeeze": _of_array(lambda d, x: [tuple(a for a in d.axes(x.ndim) if x.shape[a] == 1)]),
    "permute_dims": _of_array(lambda d, x: [tuple(map(int, d.rng.permutation(x.ndim)))]),
    "matrix_transpose": _of_array(least=2),
    "moveaxis": _of_array(_moveaxis),
    "flip": _of_array(lambda d, x: [{"axis": d.any_axes(x.ndim)}]),
    "unstack": _of_array(lambda d, x: [{"axis": int(np.argmin(x.shape))}], least=1),
    "concat": Case(_concat),
    "stack": Case(_stack),
    "roll": _of_array(_roll, least=1),
    "tile": _of_array(lambda d, x: [tuple(d.number(0, 3) for _ in range(d.number(0, 4)))]),
    "repeat": _of_array(_repeat, least=1),
    "take": Case(_take),
    "take_along_axis": Case(_take_along_axis),
    "sort": _of_array(
        _sorting,
        1,
        REALS,
        numpy=lambda x, **more: np.take_along_axis(x, _argsort(x, **more), more["axis"]),
        signed_zeros=False,
    ),
    "argsort": _of_array(_sorting, 1, REALS, numpy=_argsort),
    "searchsorted": Case(_searchsorted, REALS),
    "isin": Case(_isin, INTEGERS),
    "nonzero": _of_array(least=1),
    "unique_values": _unique(_by_value),
    "unique_counts": _unique(_by_value),
    "unique_inverse": _unique(lambda values, inverse: [np.sort(values), values[inverse]]),
    "unique_all": _unique(_unique_all),
}
