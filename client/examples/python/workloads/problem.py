"""What the six programs have in common."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Namespace: TypeAlias = Any
"""A module that follows the Array API, such as numpy or linalgd.array_api."""

Array: TypeAlias = Any
"""An array of that namespace."""

Arrays: TypeAlias = tuple[Array, ...]
NumPyArrays: TypeAlias = tuple[NDArray[Any], ...]

Step: TypeAlias = Callable[[Namespace, Arrays, Arrays, Arrays], tuple[Arrays, Arrays]]
"""A pure function from (xp, fixed, state, inputs) to (the next state, outputs)."""


class Problem(NamedTuple):
    """A program with its data.

    Attributes:
        step: The program.
        fixed: What stays on the device and never changes.
        state: What stays on the device and is replaced by each step.
        draw: Makes the inputs of one step.
        tolerance: How far two libraries' outputs may differ, relative to the largest entry.
    """

    step: Step
    fixed: NumPyArrays
    state: NumPyArrays
    draw: Callable[[np.random.Generator], NumPyArrays]
    tolerance: float


def scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))


def adjoint(xp: Namespace, a: Array) -> Array:
    return xp.conj(a).mT


def identity_like(xp: Namespace, a: Array) -> Array:
    """One identity matrix with the order, type and device of the matrices `a`."""
    # An array that JAX is tracing has no device.
    return xp.eye(a.shape[-1], dtype=a.dtype, device=getattr(a, "device", None))
