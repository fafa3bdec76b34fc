"""matmul, add and sum against NumPy, on random cases."""

import numpy as np

from support import ratios
from support.arrays import each_dtype, normal, transposed, widen
from support.cases import cases

pytestmark = each_dtype


def assert_rounded(ours, exact, magnitude, dtype):
    """Each entry is within a few roundings of `magnitude`, the sum of its terms' moduli."""
    assert (ours.shape, ours.dtype) == (exact.shape, dtype)
    ratios.assert_ratio("error", abs(ours - exact), magnitude * ratios.eps(ours), ratios.MATMUL)


def test_matmul(client, rng, dtype):
    for case in cases(rng, dtype):
        m, p, n = case.size(), case.size(), case.size()
        trans_a, trans_b, alpha, beta = case.trans(), case.trans(), case.scalar(), case.scalar()
        a, b, c = case.normal(m, p), case.normal(p, n), case.pick(None, case.normal(m, n))
        exact, magnitude = alpha * (widen(a) @ b), abs(alpha) * (abs(a) @ abs(b))
        if c is not None:
            exact, magnitude = exact + beta * widen(c), magnitude + abs(beta * c)
            if beta == 0:
                c = np.full_like(c, np.nan)
        stored = transposed(a, trans_a), transposed(b, trans_b)
        product = case.call(client.matmul, *stored, trans_a, trans_b, c, alpha, beta)
        assert_rounded(product, exact, magnitude, dtype)


def test_matmul_of_vectors(client, rng, dtype):
    for case in cases(rng, dtype):
        p = case.size()
        u, v = normal(rng, (2, p), dtype)
        a, b = case.pick((u, v), (u, case.normal(p, case.size())), (case.normal(case.size(), p), v))
        assert_rounded(case.call(client.matmul, a, b), widen(a) @ b, abs(a) @ abs(b), dtype)


def test_add(client, rng, dtype):
    for case in cases(rng, dtype):
        case.batch += (case.size(), case.size())
        a, b, alpha = case.normal(), case.normal(), case.scalar()
        total = case.call(client.add, a, b, alpha)
        assert_rounded(total, a + alpha * widen(b), abs(a) + abs(alpha * b), dtype)


def test_sum(client, rng, dtype):
    for case in cases(rng, dtype):
        a = case.normal(*(case.size() for _ in range(case.pick(1, 2))))
        axis = case.pick(*range(-a.ndim, a.ndim))
        assert_rounded(case.call(client.sum, a, axis), widen(a).sum(axis), abs(a).sum(axis), dtype)
