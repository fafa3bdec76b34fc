"""The cases of products and of the `linalg` extension."""

import numpy as np

from arrays.comparing import Case
from arrays.drawing import FLOATING, NUMBERS
from arrays.reduction_cases import SUMS

# The matrices have order 7 and condition number 9 at most, and both sides make errors.
_FACTORS = 2 * 7 * 9


def _plain(d, shape, dtype=None):
    return d.array(shape, dtype, special=d.dtype.kind in "iu")


def _adjoint(a):
    return np.swapaxes(a, -1, -2).conj()


def _product(arguments, function):
    def scale(x1, x2, **keywords):
        return function(abs(x1.astype(complex)), abs(x2.astype(complex)), **keywords)

    return Case(arguments, NUMBERS, SUMS, scale)


def _matmul(d):
    batch, (m, p, n) = d.batch(), (d.size() for _ in range(3))
    left = d.choice((p,), *[(*d.narrowed(batch), m, p)] * 3)
    right = d.choice((p,), *[(*d.narrowed(batch), p, n)] * 3)
    return _plain(d, left), _plain(d, right, d.akin(NUMBERS))


def _tensordot(d):
    inner, rows, columns = d.batch(), d.batch(), d.batch()
    if d.flag():
        return _plain(d, rows + inner), _plain(d, inner + columns), {"axes": len(inner)}
    axes = tuple(range(len(inner))), tuple(range(-1, -len(inner) - 1, -1))
    return _plain(d, inner + rows), _plain(d, columns + inner[::-1]), {"axes": axes}


def _vectors(size):
    def arguments(d):
        before, rest = d.batch(), (size or d.size(), *d.batch())
        x1, x2 = (_plain(d, d.narrowed(before) + rest) for _ in range(2))
        return x1, x2, {"axis": -len(rest)}

    return arguments


def _squares(d):
    return (*d.batch(), *[d.size()] * 2)


def _rectangles(d, empty=True):
    return (*d.batch(), d.size(empty), d.size(empty))


def _factoring(arguments, size=3, **settings):
    """`size` bounds the entries of the results."""
    return Case(arguments, FLOATING, _FACTORS, lambda *_, **__: size, **settings)


def _square(d):
    return [d.matrices(_squares(d))]


def _positive(d):
    return [d.positive(_squares(d))]


def _solve(d):
    *batch, n, _ = _squares(d)
    b = _plain(d, d.choice((n,), (*d.narrowed(batch), n, d.size())), d.akin(FLOATING))
    return d.matrices((*d.narrowed(batch), n, n)).astype(np.result_type(d.dtype, b)), b / 8


def _diagonalizable(d):
    shape = _squares(d)
    basis = d.matrices(shape)
    return [((basis * np.linspace(-1, 1, shape[-1])) @ np.linalg.inv(basis)).astype(d.dtype)]


def _deficient(d):
    x = d.matrices(_rectangles(d, empty=False))
    x[..., 0, :] *= d.choice(0, 1e-3, 1)
    each = np.full(x.shape[:-2], 1e-2, x.real.dtype)
    return x, {"rtol": d.choice(1e-2, each)}


def _matrix_rank(d):
    x, keywords = _deficient(d)
    return x, d.choice(keywords, {})


def _pinv(d):
    if d.flag():
        return [d.matrices(_rectangles(d))]
    x, keywords = _deficient(d)
    return x if min(x.shape[-2:]) > 1 else d.matrices(x.shape), keywords


def _eigenpairs(values, vectors):
    return _spectrum(values)[0], (vectors * values[..., None, :]) @ np.linalg.inv(vectors)


def _spectrum(values):
    return [np.sort(values, axis=-1)]


def _complex(function):
    def run(x):
        results = function(x)
        results = results if isinstance(results, tuple) else (results,)
        return [each.astype(np.result_type(x, np.complex64)) for each in results]

    return run


def _singular_triples(u, s, vh):
    k = s.shape[-1]
    return s, (u[..., :k] * s[..., None, :]) @ vh[..., :k, :], _adjoint(u) @ u, vh @ _adjoint(vh)


def _vector_norm(d):
    order = d.choice(2, 2, 1, 0, 3, 0.5, -1, -2, np.inf, -np.inf)
    x = _plain(d, d.shape(1, empty=0 <= order < np.inf))
    axis = d.choice(None, d.axis(x.ndim), d.axes(x.ndim) or None)
    return x, {"axis": axis, "keepdims": d.flag(), "ord": order}


def _matrix_norm(d):
    order = d.choice("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)
    return d.matrices(_rectangles(d, order == "fro")), {"keepdims": d.flag(), "ord": order}


def _offset(d):
    return _plain(d, _rectangles(d)), {"offset": d.number(-4, 4)}


_PRODUCTS = {
    "matmul": _product(_matmul, np.matmul),
    "tensordot": _product(_tensordot, np.tensordot),
    "vecdot": _product(_vectors(None), np.vecdot),
}
_LINALG = {
    **_PRODUCTS,
    "cross": Case(
        _vectors(3),
        NUMBERS,
        4,
        lambda a, b, axis: 2 * abs(a * 1.0).max(initial=0) * abs(b * 1.0).max(initial=0),
    ),
    "outer": _product(lambda d: [_plain(d, (d.size(),)) for _ in range(2)], np.outer),
    "matrix_transpose": Case(lambda d: [d.array(_rectangles(d))]),
    "diagonal": Case(_offset),
    "trace": Case(
        _offset, NUMBERS, SUMS, lambda x, offset: np.linalg.trace(abs(x * 1.0), offset=offset)
    ),
    "cholesky": _factoring(lambda d: (*_positive(d), {"upper": d.flag()})),
    "det": Case(_square, FLOATING, _FACTORS),
    "slogdet": _factoring(_square),
    "inv": _factoring(_square, 1),
    "solve": _factoring(_solve),
    "eigh": _factoring(
        _positive, 9, settle=lambda w, v: (w, (v * w[..., None, :]) @ _adjoint(v), _adjoint(v) @ v)
    ),
    "eigvalsh": _factoring(_positive, 9),
    "eig": _factoring(_diagonalizable, settle=_eigenpairs, numpy=_complex(np.linalg.eig)),
    "eigvals": _factoring(_diagonalizable, settle=_spectrum, numpy=_complex(np.linalg.eigvals)),
    "qr": _factoring(
        lambda d: (d.matrices(_rectangles(d)), {"mode": d.choice("reduced", "complete")}),
        settle=lambda q, r: (q @ r, _adjoint(q) @ q, abs(r)),
    ),
    "svd": _factoring(
        lambda d: (d.matrices(_rectangles(d)), {"full_matrices": d.flag()}),
        settle=_singular_triples,
    ),
    "svdvals": _factoring(lambda d: [d.matrices(_rectangles(d))]),
    "pinv": Case(
        _pinv,
        FLOATING,
        _FACTORS,
        lambda x, **keywords: abs(np.linalg.pinv(x, **keywords)).max(initial=0),
    ),
    "matrix_rank": Case(_matrix_rank, FLOATING),
    "matrix_power": Case(
        lambda d: (*_square(d), d.number(-3, 6)), FLOATING, _FACTORS, lambda x, n: 3 ** max(n, 0)
    ),
    "vector_norm": Case(_vector_norm, FLOATING, 2 * SUMS),
    "matrix_norm": _factoring(_matrix_norm),
}
CASES = _PRODUCTS | {f"linalg.{name}": case for name, case in _LINALG.items()}
