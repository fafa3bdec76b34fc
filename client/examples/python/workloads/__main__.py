"""Runs the programs on a linalgd server, checks them against NumPy, and times a step of each."""

import argparse
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

import linalgd
from workloads import WORKLOADS
from workloads.problem import NumPyArrays, Problem
from workloads.running import Run, difference, on_linalgd, on_numpy

# linalgd traces the first step, and the server caches the program in the first two.
UNTIMED_STEPS, TIMED_STEPS = 2, 3


class Reference(NamedTuple):
    """A problem, and its first step on NumPy."""

    problem: Problem
    inputs: NumPyArrays
    outputs: NumPyArrays
    seconds: float


def timed(run: Run, inputs: NumPyArrays) -> tuple[NumPyArrays, float]:
    start = time.perf_counter()
    return run(inputs), time.perf_counter() - start


def make_reference(name: str, scale: float) -> Reference:
    problem = WORKLOADS[name](scale)
    inputs = problem.draw(np.random.default_rng(1))
    return Reference(problem, inputs, *timed(on_numpy(problem), inputs))


def compare(name: str, reference: Reference, client: linalgd.Client) -> bool:
    """Prints a row, and returns whether the first step matches NumPy's."""
    try:
        run = on_linalgd(reference.problem, client)
        steps = [timed(run, reference.inputs) for _ in range(UNTIMED_STEPS + TIMED_STEPS)]
    except (linalgd.RpcError, linalgd.LinAlgError) as error:
        print(f"{name:10} failed: {error}", flush=True)
        return False
    ours = statistics.median(seconds for _, seconds in steps[UNTIMED_STEPS:])
    found = difference(steps[0][0], reference.outputs)
    matches = found <= reference.problem.tolerance
    verdict = "matches" if matches else "DIFFERS"
    times = f"{1e3 * reference.seconds:10.1f} {1e3 * ours:10.1f}"
    print(f"{name:10} {times} {found:10.1e} {verdict}", flush=True)
    return matches


def main() -> int:
    parser = argparse.ArgumentParser("python -m workloads", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(WORKLOADS)}; by default all")
    parser.add_argument("--server", help="by default LINALGD_SERVER, or else localhost:50051")
    parser.add_argument("--local-socket", help="the server's, to share memory with it")
    parser.add_argument("--scale", type=float, default=1, help="the share of the full size")
    parser.add_argument("--jobs", type=int, default=1, help="programs that NumPy runs at once")
    options = parser.parse_args()
    names = options.names or list(WORKLOADS)
    if unknown := [name for name in names if name not in WORKLOADS]:
        parser.error(f"there is no program {unknown[0]}; choose from {', '.join(WORKLOADS)}")

    with linalgd.Client(options.server, local_socket=options.local_socket) as client:
        client.status()  # Without a server, fail before NumPy's long part.
        with ThreadPoolExecutor(options.jobs) as pool:
            references = list(pool.map(partial(make_reference, scale=options.scale), names))
        print(f"{'program':10} {'NumPy ms':>10} {'linalgd ms':>10} {'difference':>10}")
        matches = [compare(*pair, client) for pair in zip(names, references, strict=True)]
    return 0 if all(matches) else 1


if __name__ == "__main__":
    sys.exit(main())
