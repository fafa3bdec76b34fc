"""Gaussian processes with a squared exponential kernel, each on its own points in space.

In: for each, the logarithms of its length scale, its signal's variance and its noise's variance.
Out: for each, the log likelihood and its derivatives by those three.
"""

import math

import numpy as np

from workloads.problem import Arrays, Namespace, NumPyArrays, Problem, identity_like, scaled

PROCESSES = 4096
POINTS = 96


def step(xp: Namespace, fixed: Arrays, state: Arrays, inputs: Arrays) -> tuple[Arrays, Arrays]:
    points, values = fixed
    (parameters,) = inputs
    length, signal, noise = (xp.exp(parameters[:, i, None, None]) for i in range(3))

    points = points / length
    squares = xp.sum(points * points, axis=-1, keepdims=True)
    squared_distances = squares + squares.mT - 2 * (points @ points.mT)
    smooth = signal * xp.exp(-0.5 * squared_distances)
    factor = xp.linalg.cholesky(smooth + noise * identity_like(xp, smooth))

    whitener = xp.linalg.inv(factor)
    white = whitener @ values[..., None]
    likelihood = (
        -0.5 * xp.sum(white * white, axis=(1, 2))
        - xp.sum(xp.log(xp.linalg.diagonal(factor)), axis=1)
        - 0.5 * values.shape[1] * math.log(2 * math.pi)
    )

    # Twice the likelihood's derivative by each entry of the kernel matrix.
    weights = whitener.mT @ white
    slope = weights * weights.mT - whitener.mT @ whitener
    smooth_slope = slope * smooth
    by_length = xp.sum(smooth_slope * squared_distances, axis=(1, 2)) / 2
    by_signal = xp.sum(smooth_slope, axis=(1, 2)) / 2
    by_noise = noise[:, 0, 0] * xp.linalg.trace(slope) / 2
    return (), (xp.stack([likelihood, by_length, by_signal, by_noise], axis=1),)


def make(scale: float = 1, seed: int = 0) -> Problem:
    rng, processes = np.random.default_rng(seed), scaled(PROCESSES, scale)
    points = rng.uniform(-1, 1, (processes, POINTS, 3))
    values = rng.normal(np.sin(2 * points).sum(axis=-1), 0.1)

    def draw(rng: np.random.Generator) -> NumPyArrays:
        return (rng.normal(np.log([0.7, 1, 0.02]), 0.2, (processes, 3)),)

    return Problem(step, (points, values), (), draw, tolerance=1e-10)
