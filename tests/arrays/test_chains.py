"""Neighbouring maps overwrite their operands, and on a GPU share a launch."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalgd
import linalgd.array_api as xp
from support.arrays import each_dtype
from support.device_tensors import gpu_settings
from support.server import Server


@pytest.fixture(scope="module")
def on_gpu():
    with Server("--no-standby", **gpu_settings()) as server, linalgd.Client(server.address) as c:
        yield c


@pytest.fixture(params=["client", "on_gpu"])
def device(request):
    return request.getfixturevalue(request.param)


def wander(xp, seed, *arrays):
    """Random steps, most of which read the one before. Their numbers stay small and whole."""
    rng, values = np.random.default_rng(seed), list(arrays)
    views = [lambda x: x] * 6 + [lambda x: x.mT, lambda x: x[::-1], lambda x: x[:, :1]]
    steps = [
        lambda x, y: x + y,
        lambda x, y: y - x,
        lambda x, y: x * xp.sign(xp.real(y)),
        lambda x, y: x - x.mT if x.shape[1] == x.shape[2] else -x,
        lambda x, y: xp.where(xp.real(x) > xp.real(y), -x, y),
        lambda x, y: xp.conj(x) + 1,
    ]
    for _ in range(14):
        x = rng.choice(views)(values[-1] if rng.random() < 0.8 else values[-2])
        y = rng.choice(views)(values[rng.integers(len(values))])
        values.append(rng.choice(steps)(x, y))
    return values[-1], values[rng.integers(len(values))]


@each_dtype
def test_any_chain_gives_numpys_answer(device, rng, dtype):
    for seed in range(25):
        a, b, c = rng.integers(-3, 4, (3, 3, 11, 11))
        arrays = [(a + 1j * c if np.dtype(dtype).kind == "c" else a).astype(dtype), b.astype("f4")]
        ours = xp.to_numpy(*wander(xp, seed, *(xp.asarray(x, device=device) for x in arrays)))
        for found, expected in zip(ours, wander(np, seed, *arrays), strict=True):
            assert_array_equal(found, expected, f"seed {seed}", strict=True)


@each_dtype
def test_a_long_chain_has_the_bits_of_its_steps_one_by_one(device, rng, dtype):
    x = xp.asarray(rng.uniform(1, 2, (7, 5, 3, 13)).astype(dtype), device=device)
    column = x[..., :1]
    steps = [lambda y: y * x, lambda y: y + column, xp.sqrt, lambda y: y / 3, xp.exp, xp.log] * 3
    together = apart = x
    for step in steps:
        xp.compute(apart := step(apart))
    for step in steps:
        together = step(together)
    assert_array_equal(np.asarray(together), np.asarray(apart), strict=True)
