"""SciPy in a process for each core."""

from contextlib import closing

import numpy as np
import pytest
from host_contenders import REFERENCE

from bench.kernels import on_host
from bench.kernels.host_pool import HostPool


@pytest.fixture(scope="module")
def pool():
    with closing(HostPool(2)) as started:
        yield started


@pytest.mark.parametrize("op", on_host.FUNCTIONS)
@pytest.mark.parametrize("count", [1, 5])
def test_the_shares_make_up_the_answer_for_the_stack(pool, op, count):
    g = np.random.default_rng(count).standard_normal((count, 3, 3)).astype(np.float32)
    a = g @ g.mT + np.eye(3, dtype=g.dtype)
    pool.load(a)
    for _ in range(2):
        pool.run(op)
        joined = map(np.concatenate, zip(*pool.outputs(), strict=True))
        for output, expected in zip(joined, REFERENCE[op](a), strict=True):
            np.testing.assert_allclose(output, expected, atol=1e-5, strict=True)


def test_an_error_reaches_the_caller_and_the_pool_goes_on(pool):
    pool.load(np.array([[[np.nan]], [[2.0]]]))
    with pytest.raises(ValueError, match="NaN"):
        pool.run("polar")
    pool.load(np.array([[[-3.0]], [[2.0]]]))
    pool.run("polar")
    assert [[output.item() for output in share] for share in pool.outputs()] == [[-1, 3], [1, 2]]
