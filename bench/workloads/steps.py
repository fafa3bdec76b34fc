"""Takes one program through its steps, on any library."""

from __future__ import annotations

import itertools
import pickle
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workloads.problem import NumPyArrays, Problem, Step
from workloads.running import difference

# linalgd traces the first step, and the server caches the program in the first two.
WARM_UP_STEPS = 3
STEPS = WARM_UP_STEPS + 5
# A peer whose steps have taken this long, without the first, makes no more.
_ENOUGH_SECONDS = 0.5


class Script(NamedTuple):
    """A Problem as it can be saved for other processes. Every step has the same inputs."""

    step: Step
    fixed: NumPyArrays
    state: NumPyArrays
    inputs: NumPyArrays

    def problem(self) -> Problem:
        return Problem(self.step, self.fixed, self.state, lambda _: self.inputs, 0)

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            pickle.dump(self, file, pickle.HIGHEST_PROTOCOL)

    @staticmethod
    def load(path: Path) -> Script:
        with path.open("rb") as file:
            script: Script = pickle.load(file)
        return script


class Steps(NamedTuple):
    seconds: list[float]
    outputs: list[NumPyArrays]

    @property
    def median(self) -> float:
        return statistics.median(self.seconds[WARM_UP_STEPS:] or self.seconds[-1:])

    def difference(self, reference: Steps) -> float:
        """The largest of any step, or NaN. A program without state repeats its last answer."""
        expected = itertools.chain(reference.outputs, itertools.repeat(reference.outputs[-1]))
        found = [difference(*pair) for pair in zip(self.outputs, expected, strict=False)]
        return float(np.max(found))


def take_steps(
    run: Callable[[NumPyArrays], Sequence[object]], inputs: NumPyArrays, *, all_of_them: bool
) -> Steps:
    steps = Steps([], [])
    while len(steps.seconds) < STEPS and (all_of_them or sum(steps.seconds[1:]) < _ENOUGH_SECONDS):
        start = time.perf_counter()
        outputs = run(inputs)
        steps.seconds.append(time.perf_counter() - start)
        # A copy, so that the next step can use the answer's memory, as in a loop.
        steps.outputs.append(tuple(np.array(output) for output in outputs))
        del outputs
    return steps
