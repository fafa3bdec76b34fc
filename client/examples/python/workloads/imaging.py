"""Diffusion tensor imaging: fits a 3 x 3 tensor to the 64 signals of each voxel, in float32.

In: a floor for the signals. Out: each voxel's fractional anisotropy and mean diffusivity.
"""

import numpy as np

from workloads.problem import Arrays, Namespace, NumPyArrays, Problem, scaled

VOXELS = 500_000
SIGNALS = 64
# The unknown that each entry of the tensor is. The last unknown is the undamped signal's logarithm.
ENTRIES = (0, 3, 4, 3, 1, 5, 4, 5, 2)
UNKNOWNS = 7


def step(xp: Namespace, fixed: Arrays, state: Arrays, inputs: Arrays) -> tuple[Arrays, Arrays]:
    design, signals = fixed
    (floor,) = inputs
    logarithms = xp.log(xp.maximum(signals, floor))
    fit = logarithms @ xp.linalg.pinv(design).mT

    # The logarithm of a weak signal is noisy, so the second fit weighs each by its fitted square.
    weights = xp.exp(2 * (fit @ design.mT))
    pairs = xp.reshape(design[:, :, None] * design[:, None, :], (-1, UNKNOWNS * UNKNOWNS))
    normal = xp.reshape(weights @ pairs, (-1, UNKNOWNS, UNKNOWNS))
    fit = xp.linalg.solve(normal, ((weights * logarithms) @ design)[..., None])

    tensors = xp.reshape(xp.stack([fit[:, i, 0] for i in ENTRIES], axis=1), (-1, 3, 3))
    values = xp.linalg.eigvalsh(tensors)
    diffusivity = xp.mean(values, axis=1)
    spread = xp.linalg.vector_norm(values - diffusivity[:, None], axis=1)
    anisotropy = 1.5**0.5 * spread / xp.linalg.vector_norm(values, axis=1)
    return (), (anisotropy, diffusivity)


def make(scale: float = 1, seed: int = 0) -> Problem:
    rng, voxels = np.random.default_rng(seed), scaled(VOXELS, scale)
    directions = rng.standard_normal((3, SIGNALS))
    x, y, z = directions / np.linalg.norm(directions, axis=0)
    strengths = np.repeat([0, 1, 2], [4, 30, 30])  # In ms/µm², as diffusivities are in µm²/ms.
    damping = strengths * np.array([x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z])
    design = np.column_stack([*-damping, np.ones(SIGNALS)]).astype(np.float32)

    # Water moves along a voxel's fibre more freely than across it.
    x, y, z = rng.uniform(-0.7, 0.7, (3, voxels))
    truth = np.array([0.4 + x * x, 0.4 + y * y, 0.4 + z * z, x * y, x * z, y * z, np.zeros(voxels)])
    signals = np.exp(truth.T.astype(np.float32) @ design.T)
    signals += 0.02 * rng.standard_normal(signals.shape, np.float32)

    def draw(rng: np.random.Generator) -> NumPyArrays:
        return (np.asarray(rng.uniform(0.01, 0.03), np.float32),)

    return Problem(step, (design, signals), (), draw, tolerance=1e-4)
