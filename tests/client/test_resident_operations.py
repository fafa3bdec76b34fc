"""Each operation gives the same from handles, into handles and in a pipeline, small and large."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalgd
from support import ratios
from support.arrays import conditioned, each_dtype, hermitian, normal, positive_definite
from support.cases import LAYOUTS, assert_matches
from support.clients import outputs_of

N = 5


def calls(client, rng, dtype, batch):
    """Each operation's name, operands and options."""
    a, tall = conditioned(rng, (*batch, N, N), dtype), conditioned(rng, (*batch, 7, N), dtype)
    b, long = normal(rng, (N, 2), dtype), normal(rng, (*batch, 7, 2), dtype)
    definite = positive_definite(rng, (*batch, N, N), dtype)
    symmetric = hermitian(rng, (*batch, N, N), dtype)
    factor, lu, reflectors = client.cholesky(definite), client.lu_factor(a), client.geqrf(tall)
    return [
        ("solve", (a, b), {}),
        ("solve", (a, b[:, 0]), {}),
        ("solve", (a, a[..., 0]), {"vector": True}),
        *((name, (a,), {}) for name in ("inv", "det", "slogdet", "eig", "eigvals")),
        ("cholesky", (definite,), {"upper": True}),
        ("cholesky_solve", (factor, b), {}),
        ("cholesky_inverse", (factor,), {}),
        ("lu_solve", (*lu, b), {"trans": "C"}),
        ("solve_triangular", (factor, b), {"upper": False}),
        *((name, (tall,), {}) for name in ("lu_factor", "qr", "geqrf", "svd", "svdvals", "pinv")),
        ("qr", (tall,), {"mode": "r"}),
        ("orgqr", reflectors, {}),
        ("ormqr", (*reflectors, long), {"adjoint": True}),
        ("eigh", (symmetric,), {}),
        ("eigvalsh", (symmetric,), {"b": definite}),
        ("lstsq", (tall, long), {}),
        ("matmul", (tall, b), {"c": long, "alpha": 2, "beta": -1}),
        ("add", (a, b[:, 1]), {"alpha": 3}),
        ("sum", (tall,), {"axis": -2}),
        ("expm", (a,), {}),
        ("powh", (definite,), {"p": -0.5}),
        ("logh", (definite,), {}),
        ("polar", (tall,), {}),
        ("ldl_factor", (symmetric,), {}),
        ("ldl_solve", (*client.ldl_factor(symmetric), b), {}),
        ("solve", (a, b), {"condition": True}),
        ("cholesky", (definite,), {"jitter": [0.1]}),
        ("qr", (tall,), {"pivoting": True}),
        ("eigh", (symmetric,), {"subset_by_index": (1, 2)}),
        ("eigh", (symmetric,), {"b": definite, "rcond": 0.01}),
        ("svd", (tall,), {"k": 2}),
    ]


def assert_same(ours, plain, name):
    """Both come from the same code on the same device."""
    for one, other in zip(ours, outputs_of(plain), strict=True):
        assert type(one) is type(other), name
        assert_array_equal(one, other, name, strict=True)


def uploaded(client, operands, options):
    def upload(value):
        return client.upload(value) if isinstance(value, np.ndarray) else value

    return [*map(upload, operands)], {name: upload(value) for name, value in options.items()}


each_batch = pytest.mark.parametrize("batch", [(), (2, 3), (0,)], ids=str)


def test_no_operation_is_left_out(client, rng):
    tested = {name for name, _, _ in calls(client, rng, "float64", ())}
    assert tested == set(client.server_info().operations)


@each_dtype
@each_batch
def test_with_handles_and_keep(client, rng, dtype, batch):
    for name, operands, options in calls(client, rng, dtype, batch):
        method = getattr(client, name)
        plain = method(*operands, **options)
        handles, resident_options = uploaded(client, operands, options)
        assert_same(outputs_of(method(*handles, **resident_options)), plain, name)
        assert_same(outputs_of(method(handles[0], *operands[1:], **options)), plain, name)
        kept = method(*operands, **options, keep=True)
        assert type(kept) is (type(plain) if isinstance(plain, tuple) else linalgd.Handle)
        assert_same(map(client.download, outputs_of(kept)), plain, name)


@each_dtype
@each_batch
@pytest.mark.parametrize("source", ["arrays", "handles", "earlier steps"])
def test_all_in_one_pipeline(client, rng, dtype, batch, source):
    steps, results = calls(client, rng, dtype, batch), []
    with client.pipeline() as p:
        for name, operands, options in steps:
            if source == "handles":
                operands, options = uploaded(client, operands, options)
            elif source == "earlier steps":
                operands = [a if a.dtype == np.int32 else p.add(a, 0) for a in operands]
            results.append(p.fetch(getattr(p, name)(*operands, **options, keep=True)))
    for (name, operands, options), result in zip(steps, results, strict=True):
        plain = getattr(client, name)(*operands, **options)
        assert_same([each.array for each in outputs_of(result)], plain, name)
        assert_same([client.download(each.handle) for each in outputs_of(result)], plain, name)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(3, 4, 5), (3, 700, 700)], ids=["one message", "stream"])
def test_upload_takes_any_layout(client, rng, layout, shape):
    a = normal(rng, shape)
    with client.upload(LAYOUTS[layout](a)) as h:
        assert_array_equal(client.download(h), a, strict=True)


@pytest.mark.parametrize("count", [30, 3000, 25_000], ids=["60 KB", "6 MB", "51 MB"])
def test_a_batch_of_many_pieces_with_broadcast_and_reshaped_handles(client, rng, count):
    a = normal(rng, (count, 16, 16)) + 12 * np.eye(16)
    b = normal(rng, (16, 3))
    with client.upload(a.ravel()) as flat, client.upload(b) as shared:
        lu, pivots = client.lu_factor(flat.reshape(-1, 16, 16), keep=True)
        for _ in range(2):  # The second finds its operands on the device.
            ratios.check_solve(a, client.lu_solve(lu, pivots, shared), b)
            rows = client.matmul(flat.reshape(-1, 16), shared, keep=True)
            ratios.check_matmul(a, b, client.download(rows.reshape(count, 16, 3)))

        outer = normal(rng, (2, 1, 16, 1))
        ratios.check_solve(a, client.lu_solve(lu, pivots, outer), outer)
        pairs = flat.reshape(count // 2, 2, 16, 16)
        expected = a.reshape(pairs.shape) + outer[:, 0]
        assert_array_equal(client.add(pairs, client.upload(outer[:, 0])), expected)
        assert_array_equal(client.download(flat), a.ravel())


def test_one_large_resident_matrix_serves_many_calls(client, rng):
    a = rng.integers(-9, 9, (4000, 3000)).astype(float)  # 96 MB
    with client.upload(a) as h:
        for columns in ((), (1,), (5,)):
            b = rng.integers(-9, 9, (3000, *columns))
            assert_array_equal(client.matmul(h, b), a @ b, strict=True)
        b = rng.integers(-9, 9, (3, 4000, 2))
        assert_array_equal(client.matmul(h, b, trans_a="T"), a.T @ b, strict=True)
        assert_array_equal(client.sum(h.reshape(40, 100, -1), 1), a.reshape(40, 100, -1).sum(1))


def test_a_large_pipeline_whose_steps_cut_their_batches_differently(client, rng):
    a = rng.integers(-9, 9, (20_000, 16, 16)).astype(float)  # 41 MB
    w = rng.integers(-9, 9, (16, 16)).astype(float)
    with client.upload(a) as h, client.pipeline() as p:
        product = p.matmul(h, w)
        total = p.add(product.reshape(200, 100, 256), a.reshape(200, 100, 256), keep=True)
        columns = p.fetch(p.sum(total, 0))
        back = p.fetch(p.add(total.reshape(a.shape), a, alpha=-1))
    expected = (a @ w + a).reshape(total.shape)
    assert_array_equal(client.download(total.handle), expected)
    assert_array_equal(columns.array, expected.sum(0))
    assert_array_equal(back.array, a @ w)


def test_mixed_sizes_and_types_in_one_call(client, rng):
    sizes = [(0, "float64"), (1, "float32"), (3, "complex64"), (17, "float64"), (130, "complex128")]
    systems = [(conditioned(rng, (2, n, n), t), normal(rng, (n, 2), t)) for n, t in sizes]
    with client.pipeline() as p:
        solutions = [p.fetch(p.solve(a, b)) for a, b in systems]
    for (a, b), x in zip(systems, solutions, strict=True):
        assert_matches(x.array, np.linalg.solve(a, b), a.dtype, len(b))


@pytest.mark.parametrize("shape", [(0,), (3, 0, 2), (0, 0)], ids=str)
def test_empty_tensors(client, shape):
    with client.upload(np.empty(shape, np.float32)) as h:
        assert_array_equal(client.download(h), np.empty(shape, np.float32), strict=True)
        with client.pipeline() as p:
            zeros = p.sum(h.reshape(4, 0), 1, keep=True)
            ones = p.fetch(p.add(zeros, 1))
    assert_array_equal(client.download(zeros.handle), np.zeros(4, np.float32), strict=True)
    assert_array_equal(ones.array, np.ones(4, np.float32), strict=True)
