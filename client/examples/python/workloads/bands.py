"""Electronic bands in a basis whose overlap S is nearly singular, with a rank for each k-point.

In: a potential on the orbitals. Out: their charges, and the lowest 8 energies of each k-point.
"""

import numpy as np

from workloads.problem import (
    Arrays,
    Namespace,
    NumPyArrays,
    Problem,
    adjoint,
    identity_like,
    scaled,
)

K_POINTS = 216
OCCUPIED = 8
CUTOFF = 1e-6


def step(xp: Namespace, fixed: Arrays, state: Arrays, inputs: Arrays) -> tuple[Arrays, Arrays]:
    hamiltonian, overlap = fixed
    (potential,) = inputs
    hamiltonian = hamiltonian + overlap * ((potential[:, None] + potential) / 2)

    # An orthonormal basis, with a zero column for each direction that is left out.
    weights, directions = xp.linalg.eigh(overlap)
    counts = weights > CUTOFF * weights[:, -1:]
    lengths = xp.sqrt(xp.where(counts, weights, xp.inf))
    basis = directions * xp.reciprocal(lengths)[:, None, :]
    reduced = adjoint(xp, basis) @ hamiltonian @ basis

    # Those directions get an energy above all others, so no shape depends on a rank.
    ceiling = 2 * xp.linalg.matrix_norm(reduced)[:, None]
    lift = xp.where(counts, 0.0, ceiling)
    energies, mixtures = xp.linalg.eigh(reduced + identity_like(xp, lift) * lift[:, None, :])

    orbitals = basis @ mixtures[..., :OCCUPIED]
    density = orbitals @ adjoint(xp, orbitals)
    charges = xp.sum(xp.real(density * overlap.mT), axis=(0, 2))
    return (), (charges, energies[:, :OCCUPIED])


def make(scale: float = 1, seed: int = 0, order: int = 48) -> Problem:
    rng, points = np.random.default_rng(seed), scaled(K_POINTS, scale)
    shape = (points, order, order)
    directions = np.linalg.qr(rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).Q
    ranks = order - rng.integers(1, order // 6, (points, 1), endpoint=True)
    weights = np.where(np.arange(order) < ranks, np.logspace(0, -4, order), 1e-9)
    levels = rng.uniform(1, 3, (points, order))
    levels[:, :OCCUPIED] -= 4  # The gap of an insulator.
    hamiltonian = (directions * (weights * levels)[:, None, :]) @ adjoint(np, directions)
    overlap = (directions * weights[:, None, :]) @ adjoint(np, directions)

    def draw(rng: np.random.Generator) -> NumPyArrays:
        return (rng.normal(0, 0.01, order),)

    return Problem(step, (hamiltonian, overlap), (), draw, tolerance=1e-9)
