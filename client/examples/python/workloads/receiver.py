"""MMSE equalization of radio channels with 16 antennas and 4 senders, in complex64.

In: the channels, the variance of each one's noise, and the samples. Out: the symbols.
"""

import numpy as np

from workloads.problem import (
    Array,
    Arrays,
    Namespace,
    NumPyArrays,
    Problem,
    adjoint,
    identity_like,
    scaled,
)

CHANNELS = 100_000
ANTENNAS, SENDERS = 16, 4
SYMBOLS = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j], np.complex64) / 2**0.5


def step(xp: Namespace, fixed: Arrays, state: Arrays, inputs: Arrays) -> tuple[Arrays, Arrays]:
    channels, noise, samples = inputs
    matched = adjoint(xp, channels)
    gram = matched @ channels
    gram = gram + noise[:, None, None] * identity_like(xp, gram)
    return (), (xp.linalg.solve(gram, matched @ samples[..., None])[..., 0],)


def make(scale: float = 1, seed: int = 0) -> Problem:
    """Nothing stays on the device, so nothing depends on `seed`."""
    count = scaled(CHANNELS, scale)

    def draw(rng: np.random.Generator) -> NumPyArrays:
        channels = complex_normal(rng, count, ANTENNAS, SENDERS)
        noise = rng.uniform(0.01, 0.2, count).astype(np.float32)
        clean = (channels @ rng.choice(SYMBOLS, (count, SENDERS, 1)))[..., 0]
        samples = clean + np.sqrt(noise)[:, None] * complex_normal(rng, count, ANTENNAS)
        return channels, noise, samples

    return Problem(step, (), (), draw, tolerance=1e-5)


def complex_normal(rng: np.random.Generator, *shape: int) -> Array:
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0] / 2**0.5
