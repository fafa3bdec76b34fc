"""Takes a problem through its steps, on NumPy or on linalgd."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import linalgd
import linalgd.array_api as xp
from workloads.problem import Arrays, NumPyArrays, Problem


@dataclass
class Run:
    """Each call is one step, from NumPy inputs to NumPy outputs."""

    step: Callable[[Arrays, Arrays, NumPyArrays], tuple[Arrays, NumPyArrays]]
    fixed: Arrays
    state: Arrays

    def __call__(self, inputs: NumPyArrays) -> NumPyArrays:
        self.state, outputs = self.step(self.fixed, self.state, inputs)
        return outputs


def on_numpy(problem: Problem) -> Run:
    return Run(partial(problem.step, np), problem.fixed, problem.state)


def on_linalgd(problem: Problem, client: linalgd.Client) -> Run:
    fixed = tuple(xp.asarray(a, device=client) for a in problem.fixed)
    state = tuple(xp.asarray(a, device=client) for a in problem.state)
    xp.compute(*fixed, *state)
    # Of a step's two results, the state stays on the server and the outputs are fetched.
    return Run(linalgd.compile(partial(problem.step, xp), device=client, fetch=[1]), fixed, state)


def difference(outputs: NumPyArrays, expected: NumPyArrays) -> float:
    """The measure that Problem.tolerance bounds. It is NaN if any entry is."""
    pairs = zip(outputs, expected, strict=True)
    return float(np.max([abs(a - b).max() / abs(b).max() for a, b in pairs]))
