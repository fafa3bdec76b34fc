"""One operation on lists of matrices of mixed sizes."""

import asyncio

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linalgd
from support.arrays import DTYPES, normal, positive_definite
from support.clients import SharingClient, StrictClient, UncutClient, outputs_of
from support.sharing import LocalServer

ORDERS = (5, 2, 9, 5, 0, 2, 33, 5)


def assert_like_single_calls(results, singles):
    for result, single in zip(results, singles, strict=True):
        assert type(result) is type(single)
        for ours, alone in zip(outputs_of(result), outputs_of(single), strict=True):
            assert_allclose(abs(ours), abs(alone), rtol=1e-3, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    ("op", "options"),
    [
        *((op, {}) for op in ("eigh", "svd", "det", "slogdet", "polar", "ldl_factor")),
        ("cholesky", {"upper": True}),
        ("qr", {"mode": "r", "pivoting": True}),
        ("powh", {"p": -0.5}),
        ("svd", {"compute_uv": False}),
    ],
    ids=str,
)
def test_each_item_gets_what_a_call_of_its_own_would(client, rng, op, options):
    a = [positive_definite(rng, (n, n), DTYPES[i % 3]) for i, n in enumerate(ORDERS)]
    results = client.map(op, a, **options)
    assert client.last_call.parts == 3  # One for each type.
    assert_like_single_calls(results, [getattr(client, op)(each, **options) for each in a])


def test_further_lists_may_hold_vectors_and_come_by_name(client, rng):
    a = [positive_definite(rng, (n, n)) for n in (2, 2, 3, 2, 2)]
    b = [normal(rng, shape) for shape in [(2,), (2, 2), (3,), (2,), (2, 2)]]
    assert_like_single_calls(client.map("solve", a, iter(b)), map(client.solve, a, b))
    for w in client.map("eigvalsh", a, b=[2 * each for each in a]):
        assert_allclose(w, 0.5)


def test_failures_are_counted_as_in_the_lists(client):
    a = [np.eye(2), np.zeros((3, 3)), np.eye(3), [[np.nan, 0], [0, 1]]]
    message = r"2 of 4 matrices failed: matrix \[1\] is singular .*matrix \[3\] holds NaN"
    with pytest.raises(linalgd.LinAlgError, match=message) as caught:
        client.map("inv", a)
    assert caught.value.info.tolist() == client.last_call.info.tolist() == [0, 1, 0, -1]
    for results in (caught.value.result, client.map("inv", a, check=False)):
        assert [bool(np.isnan(each).all()) for each in results] == [False, True, False, True]


def test_the_first_failures_of_the_lists_are_named_whatever_their_sizes(client):
    a = [np.zeros((n, n)) for n in range(1, 20)]
    with pytest.raises(linalgd.LinAlgError) as caught:
        client.map("cholesky", a)
    assert [each.position for each in caught.value.failures] == [(i,) for i in range(5)]


def test_factors_and_pivots_go_back_in(client, rng):
    a = [normal(rng, (n, n)) for n in ORDERS]
    lu, pivots = zip(*client.map("lu_factor", a), strict=True)
    b, pivots = [each.sum(axis=1) for each in a], [each.astype(np.int64) for each in pivots]
    pivots[3][0] += 2**32
    x = client.map("lu_solve", lu, pivots, b, check=False)
    assert client.last_call.info.tolist() == [0, 0, 0, -2, 0, 0, 0, 0]
    assert_allclose(np.concatenate(x[:3] + x[4:]), 1)


@pytest.mark.parametrize("route", ["messages", "streams", "shared memory"])
def test_items_of_any_layout_and_type_take_each_route(shared_server, rng, route):
    a = [normal(rng, (n % 7, 2 * (n % 5)))[::-1, ::2] for n in range(3000)]
    a += [np.arange(12).reshape(3, 4).T, np.ones((2, 2), ">f8"), np.ones((2, 3), bool)]
    address = shared_server.address
    kinds = {"messages": StrictClient, "streams": UncutClient}
    with kinds[route](address) if route in kinds else SharingClient(shared_server) as client:
        products = client.map("matmul", a, a, trans_b="T")
        assert client.last_call.parts == 1
    for product, each in zip(products, a, strict=True):
        assert_allclose(product, each.astype(float) @ each.T, atol=1e-13, strict=True)


@pytest.mark.parametrize("is_local", [False, True])
def test_parts_fit_a_small_server(rng, is_local):
    a = [positive_definite(rng, (n, n)) for n in [1, 2, 3] * 900 + [60, 70, 80] * 40]
    flags = "--host-memory=8MiB", "--max-message-size=1MiB", "--max-matrices=1000"
    with LocalServer(*flags) as server:
        settings = {"local_socket": server.socket} if is_local else {}
        with StrictClient(server.address, **settings) as client:
            factors = client.map("cholesky", a)
    for factor, each in zip(factors, a, strict=True):
        assert_allclose(factor @ factor.T, each, atol=1e-10)


def test_many_shapes_and_many_bytes_take_several_calls(client, rng):
    a = [normal(rng, (m, n)) for m in range(1, 34) for n in range(1, 34)]
    a += [normal(rng, (200_000 + i % 3, 2)) for i in range(24)]
    values = client.map("svdvals", a, verify=True)
    assert client.last_call.parts > 2
    assert client.last_call.verified
    for s, each in zip(values, a, strict=True):
        assert_allclose(s, np.linalg.svd(each, compute_uv=False), atol=1e-10)


def test_empty_lists_need_no_server():
    with linalgd.Client("unix:/nonexistent") as client:
        assert client.map("eigh", []) == []


def test_the_client_for_asyncio_has_it(shared_server):
    async def main():
        async with linalgd.AsyncClient(shared_server.address) as client:
            return await client.map("det", [2 * np.eye(n) for n in (3, 1)]), client.last_call

    determinants, report = asyncio.run(main())
    assert (determinants, report.parts) == ([8, 2], 1)


EYES = [np.eye(2), np.eye(3)]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("invert", EYES), {}, "`op` is 'invert'"),
        (("sum", EYES), {"axis": 0}, "`op` is 'sum'"),
        (("inv",), {}, "got 0 lists"),
        (("inv", EYES, EYES), {}, "got 2 lists"),
        (("inv", 3), {}, "`a` is 3; expected a list"),
        (("solve", EYES, EYES[:1]), {}, "differ in length: `a` 2 and `b` 1"),
        (("inv", [*EYES, np.ones((2, 3))]), {}, "item 2: .*square"),
        (("inv", [np.ones((4, 2, 2))]), {}, r"item 0 .*\(4, 2, 2\); expected one matrix"),
        (("matmul", EYES[:1], [np.ones(2)]), {}, "item 0 .*expected one matrix"),
        (("inv", [[[1], [2, 3]]]), {}, r"`a\[0\]` is not an array"),
        (("svdvals", EYES[::-1]), {"k": 3}, "item 1: .*`k` is 3"),
    ],
)
def test_bad_lists_are_named(client, arguments, options, message):
    with pytest.raises(ValueError, match=message):
        client.map(*arguments, **options)


def test_a_list_cannot_come_twice(client):
    with pytest.raises(TypeError, match="eigh got two lists for `b`"):
        client.map("eigh", EYES, EYES, b=EYES)


@pytest.mark.parametrize("op", ["lu_solve", "ldl_solve"])
def test_an_empty_list_is_the_pivots_of_an_empty_matrix(client, op):
    assert getattr(client, op)(np.eye(0), [], []).shape == (0,)
    assert client.map(op, [np.eye(0)], [[]], [[]])[0].shape == (0,)


def test_it_keeps_nothing(client):
    with pytest.raises(TypeError, match="takes no `keep`"):
        client.map("inv", EYES, keep=True)
