"""The preconditioner of the optimizer Shampoo, on blocks of four orders, in float32.

In: the rate at which the statistics decay. Out: the norm of each preconditioned block.
"""

import numpy as np

from workloads.problem import Array, Arrays, Namespace, NumPyArrays, Problem, scaled

BLOCKS = 64
ORDERS = (64, 128, 256, 512)
CUTOFF = 1e-4


def inverse_fourth_root(xp: Namespace, statistic: Array) -> Array:
    """Eigenvalues up to CUTOFF times the largest count as zero, and stay zero."""
    values, vectors = xp.linalg.eigh(statistic)
    powers = xp.where(values > CUTOFF * values[:, -1:], values, xp.inf) ** -0.25
    return (vectors * powers[:, None, :]) @ vectors.mT


def step(xp: Namespace, fixed: Arrays, state: Arrays, inputs: Arrays) -> tuple[Arrays, Arrays]:
    """`fixed` has the gradients of each order, and `state` has L and R of each order in turn."""
    (decay,) = inputs
    statistics, norms = [], []
    for gradient, left, right in zip(fixed, state[::2], state[1::2], strict=True):
        left = decay * left + (1 - decay) * (gradient @ gradient.mT)
        right = decay * right + (1 - decay) * (gradient.mT @ gradient)
        update = inverse_fourth_root(xp, left) @ gradient @ inverse_fourth_root(xp, right)
        statistics += [left, right]
        norms.append(xp.linalg.matrix_norm(update))
    return tuple(statistics), (xp.stack(norms),)


def make(scale: float = 1, seed: int = 0) -> Problem:
    rng, blocks = np.random.default_rng(seed), scaled(BLOCKS, scale)
    gradients, statistics = [], []
    for order in ORDERS:
        # Gradients and statistics have half of full rank, so the cutoff matters.
        left, right = rng.standard_normal((2, blocks, order, order // 2), np.float32) / order**0.5
        gradients.append(left @ right.mT)
        statistics += [left @ left.mT, right @ right.mT]

    def draw(rng: np.random.Generator) -> NumPyArrays:
        return (np.asarray(rng.uniform(0.9, 0.99), np.float32),)

    return Problem(step, tuple(gradients), tuple(statistics), draw, tolerance=1e-4)
