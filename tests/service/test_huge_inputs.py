"""Inputs past 2³¹ elements (CuPy #9780, gpu4pyscf #674) and past protobuf's 2 GiB.

They are built so that the right answers cost little. Each test also runs at a small size.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

from support import ratios
from support.arrays import conditioned, normal, widen
from support.clients import StrictClient
from support.server import Server


def sizes(small, full):
    return pytest.mark.parametrize("size", [small, pytest.param(full, marks=pytest.mark.large)])


def in_blocks(fill, count, step):
    """Calls `fill` with slices that cover `count`, on all cores."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, (slice(i, min(i + step, count)) for i in range(0, count, step))))


def overlapping_rows(rng, size):
    """A float32 view (size, 400, 200) whose row r is the 200 whole numbers from numbers[r] on."""
    numbers = rng.integers(-500, 500, size * 400 + 199)
    return numbers, sliding_window_view(numbers.astype(np.float32), 200).reshape(size, 400, 200)


@sizes(100, 40000)
def test_sum_over_the_last_axis_then_matmul(routed_client, rng, size):
    numbers, a = overlapping_rows(rng, size)
    running = np.concatenate([[0], np.cumsum(numbers)])
    sums = routed_client.sum(a, -1)
    expected = (running[200:] - running[:-200]).reshape(size, 400)
    assert_array_equal(sums, expected.astype(np.float32), strict=True)

    weights = normal(rng, (400, 16), "float32")
    ratios.check_matmul(sums, weights, routed_client.matmul(sums, weights))


@sizes(100, 40000)
def test_sum_of_a_resident_tensor_then_matmul_in_one_pipeline(rng, size):
    numbers, a = overlapping_rows(rng, size)
    weights = normal(rng, (400, 16), "float32")
    with (
        Server("--host-memory=32GiB", "--resident-memory=16GiB") as server,
        StrictClient(server.address) as client,
    ):
        resident = client.upload(a)
        with client.pipeline() as p:
            sums = p.fetch(p.sum(resident, -1))
            product = p.fetch(p.matmul(sums, weights))
        assert server.metric("linalgd_worker_restarts_total") == 0
    running = np.concatenate([[0], np.cumsum(numbers)])
    expected = (running[200:] - running[:-200]).reshape(size, 400).astype(np.float32)
    assert_array_equal(sums.array, expected, strict=True)
    ratios.check_matmul(expected, weights, product.array)


@sizes(100, 26900)
def test_sum_over_the_first_axis(client, rng, size):
    """Neither client nor server can cut this one, so a single kernel indexes all of it."""
    numbers, a = overlapping_rows(rng, size)
    by_offset = sliding_window_view(numbers, 599)[::400].sum(axis=0)
    expected = sliding_window_view(by_offset, 200)
    assert_array_equal(client.sum(a, 0), expected.astype(np.float32), strict=True)
    assert client.last_call.parts == 1


@sizes(20011, 8388609)
def test_det(routed_client, rng, size):
    """Matrix i is a multiple of its own of one of a prime number of patterns."""
    period = 4099
    patterns = conditioned(rng, (period, 16, 16), "float32")
    multiples = rng.uniform(0.5, 2, size).astype(np.float32)
    a = np.empty((size, 16, 16), np.float32)

    def fill(block):
        np.multiply(patterns[: len(a[block])], multiples[block, None, None], out=a[block])

    in_blocks(fill, size, period)
    expected = np.resize(np.linalg.det(widen(patterns)), size) * widen(multiples) ** 16
    error = abs(routed_client.det(a) - expected)
    ratios.assert_ratio("det", error, 16 * abs(expected) * ratios.eps(a), ratios.LINEAR)


@sizes(1200, 20000)
def test_one_dense_solve(client, rng, size):
    """Each row has a large entry in a column of its own, so the solve must pivot."""
    a = np.empty((size, size))
    step = 100
    generators = rng.spawn(size // step)
    in_blocks(lambda rows: generators[rows.start // step].standard_normal(out=a[rows]), size, step)
    a[np.arange(size), rng.permutation(size)] += 3 * np.sqrt(size)
    b = normal(rng, (size, 2))
    ratios.check_solve(a, client.solve(a, b), b)
