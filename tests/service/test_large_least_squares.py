"""Orders at which the triangle that proves full rank is inverted in strips."""

import numpy as np
import pytest

ORDER = 2050


@pytest.mark.parametrize("twin", [None, 5, ORDER - 1])
def test_rank_is_found_wherever_a_column_repeats(client, twin):
    rng = np.random.default_rng(0)
    a = (np.eye(ORDER) + rng.standard_normal((ORDER, ORDER)) / (4 * ORDER**0.5)).astype(np.float32)
    if twin is not None:
        a[:, twin] = a[:, 0] + np.float32(1e-6) * a[:, twin]
    b = a @ np.ones(ORDER, np.float32)
    x, _, rank = client.lstsq(a, b)
    assert rank == (ORDER if twin is None else ORDER - 1)
    np.testing.assert_allclose(x, 1, atol=ORDER * np.finfo(np.float32).eps)
