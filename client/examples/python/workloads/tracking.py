"""Kalman filters. Each track has a position and a velocity in space, and its position is measured.

In: 3 measurements for each track. Out: the 6 states of each.
"""

import numpy as np

from workloads.problem import Arrays, Namespace, NumPyArrays, Problem, scaled

TRACKS = 100_000
SECONDS = 0.02
NOISE = 0.5


def step(xp: Namespace, fixed: Arrays, state: Arrays, inputs: Arrays) -> tuple[Arrays, Arrays]:
    motion, motion_noise, sensor, sensor_noise = fixed
    x, covariance = state
    (measured,) = inputs

    x = x @ motion.mT
    covariance = motion @ covariance @ motion.mT + motion_noise

    seen = sensor @ covariance
    gain = xp.linalg.solve(seen @ sensor.mT + sensor_noise, seen).mT
    surprise = measured - x @ sensor.mT
    x = x + (gain @ surprise[..., None])[..., 0]
    covariance = covariance - gain @ seen
    return (x, (covariance + covariance.mT) / 2), (x,)


def make(scale: float = 1, seed: int = 0) -> Problem:
    rng, tracks = np.random.default_rng(seed), scaled(TRACKS, scale)
    motion = np.kron([[1, SECONDS], [0, 1]], np.eye(3))
    motion_noise = np.kron([[SECONDS**3 / 3, SECONDS**2 / 2], [SECONDS**2 / 2, SECONDS]], np.eye(3))
    fixed = (motion, motion_noise, np.eye(3, 6), NOISE**2 * np.eye(3))
    x, spread = rng.standard_normal((tracks, 6)), rng.standard_normal((tracks, 6, 6))

    def draw(rng: np.random.Generator) -> NumPyArrays:
        return (rng.normal(x[:, :3], NOISE),)

    return Problem(step, fixed, (x, spread @ spread.mT + np.eye(6)), draw, tolerance=1e-12)
