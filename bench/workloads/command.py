"""Times a step of each example program, from NumPy inputs to NumPy outputs.

Ours runs through the local socket, and over TCP, on a server that this command starts. Beside it
are PyTorch, CuPy and JAX under `jit`, each in process on the same GPU, and NumPy with a thread a
core. Every step's answer is compared with NumPy's. A peer that fails or is wrong has no time, and
one that is only less accurate is timed and named. The exit status is 1 if an answer of ours
differs, came from another device or took a second attempt, or if the worker restarted. It does not
depend on the aims.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

import numpy as np

from bench import flags, markdown
from bench.kernels.contenders import GPU_PEERS
from bench.kernels.isolation import ONE_THREAD
from bench.markdown import number
from bench.service.failures import print_or_explain
from bench.service.ours import Service
from bench.service.problems import WrongAnswerError
from bench.service.processes import HANG_SECONDS, ChildError, Interpreter
from bench.service.served import check_no_restart, check_served
from bench.workloads import peers
from bench.workloads.steps import Script, Steps, take_steps
from workloads import WORKLOADS
from workloads.problem import NumPyArrays
from workloads.running import on_linalgd

LOCAL, TCP, NUMPY = "Local socket", "TCP", "NumPy"
# A way of ours, the peers whose fastest it is set against, and the aim for the geometric mean.
_MEANS = ((LOCAL, GPU_PEERS, 2), (TCP, ("torch",), 1), (TCP, (NUMPY,), 10))
# A peer may miss a program's tolerance by this factor and still be right. NumPy, the reference,
# factors float32 matrices in float64, and a tolerance is near what our own float32 kernels reach.
_PEERS_SLACK = 30
_PREPARING_SECONDS = 300

Seconds = Mapping[str, float]


def _multiple(seconds: Seconds, ours: str, others: Sequence[str]) -> float | None:
    times = [seconds[name] for name in others if name in seconds]
    return min(times) / seconds[ours] if times else None


def _marked(value: float | None, aim: float) -> str:
    return f"**{number(value)}**" if value is not None and value < aim else number(value)


def report(programs: Mapping[str, Seconds]) -> str:
    ways = [LOCAL, TCP, *GPU_PEERS, NUMPY]
    rows = [
        [
            name,
            *(number(1000 * seconds[way]) if way in seconds else "-" for way in ways),
            _marked(_multiple(seconds, LOCAL, ("torch",)), 1),
        ]
        for name, seconds in programs.items()
    ]
    means = []
    for ours, others, aim in _MEANS:
        found = [m for seconds in programs.values() if (m := _multiple(seconds, ours, others))]
        mean = statistics.geometric_mean(found) if found else None
        means.append([ours, ", ".join(others), str(len(found)), _marked(mean, aim), str(aim)])
    header = ["Ours", "Against the fastest of", "Programs", "Geometric mean", "Aim"]
    return (
        f"{markdown.table(['Program', *ways, 'torch / local'], rows, labels=1)}\n\n"
        f"{markdown.table(header, means, labels=2)}"
    )


def _save(name: str, scale: float, path: Path) -> float:
    """Returns the program's tolerance."""
    problem = WORKLOADS[name](scale)
    inputs = problem.draw(np.random.default_rng(1))
    Script(problem.step, problem.fixed, problem.state, inputs).save(path)
    return problem.tolerance


def _on_server(service: Service, script: Script, *, local: bool) -> Steps:
    with service.client(local=local) as client:
        run = on_linalgd(script.problem(), client)

        def step(inputs: NumPyArrays) -> NumPyArrays:
            outputs = run(inputs)
            check_served(service, client)
            return outputs

        return take_steps(step, script.inputs, all_of_them=True)


def _prepare(processes: Mapping[str, Interpreter], paths: Sequence[Path]) -> Iterator[str]:
    """All peers at once, before anything is timed. Yields the names of those that were lost."""
    for name, process in processes.items():
        process.send(peers.prepare, name, paths)
    for name, process in processes.items():
        try:
            process.receive(_PREPARING_SECONDS)
        except ChildError:
            yield name


def _on_peer(name: str, path: Path, process: Interpreter) -> Steps | None:
    try:
        process.send(peers.on_gpu, name, path)
        steps: Steps = process.receive()
    except (ChildError, OSError) as error:
        print(f"bench/run: {name} failed: {error}", file=sys.stderr)
        return None
    return steps


def _time(options: argparse.Namespace) -> str:
    threads, programs, notes = len(os.sched_getaffinity(0)), {}, []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="linalgd-bench-")))
        paths = [folder / name for name in options.program]

        def start() -> Interpreter:
            return stack.enter_context(closing(Interpreter()))

        processes = {name: start() for name in options.peer}
        for name, process in processes.items():
            process.send(peers.start, name)
        with mock.patch.dict(os.environ, ONE_THREAD):
            numpy = start()
        with ThreadPoolExecutor() as pool:
            tolerances = pool.map(lambda path: _save(path.name, options.scale, path), paths)
            service = stack.enter_context(closing(Service(options.device)))
        versions = [f"{name} {process.receive()}" for name, process in processes.items()]
        for lost in list(_prepare(processes, paths)):
            processes[lost] = start()
        print("The peers have compiled.", file=sys.stderr, flush=True)

        for name, path, tolerance in zip(options.program, paths, tolerances, strict=True):
            script = Script.load(path)
            numpy.send(peers.on_threads, name, path, threads)
            reference: Steps = numpy.receive(HANG_SECONDS)
            seconds = programs[name] = {NUMPY: reference.median}
            for way in (LOCAL, TCP):
                steps = _on_server(service, script, local=way == LOCAL)
                if not (found := steps.difference(reference)) <= tolerance:
                    raise WrongAnswerError(f"{name} differs from NumPy's answer by {found:.1e}")
                seconds[way] = steps.median
            for peer, process in processes.items():
                if (theirs := _on_peer(peer, path, process)) is None:
                    process.close()  # It may have lost its context.
                    processes[peer] = start()
                    notes.append(f"In {name}, {peer} failed.")
                    continue
                if (found := theirs.difference(reference)) <= _PEERS_SLACK * tolerance:
                    seconds[peer] = theirs.median
                if not found <= tolerance:
                    notes.append(
                        f"In {name}, {peer} differs by {found:.1e}, and ours must be within "
                        f"{tolerance:g}."
                    )
            figures = (f"{way} {number(1000 * value)}" for way, value in seconds.items())
            print(name, ", ".join(figures), file=sys.stderr, flush=True)
        check_no_restart(service)
        model = service.model()

    versions.append(f"NumPy {np.__version__} with {threads} threads")
    return (
        f"{options.device} ({model}); our answers were right, in one attempt, with no restart.\n"
        f"{', '.join(versions)}.\n"
        "Times are medians of a step in milliseconds. A multiple in bold misses its aim.\n\n"
        + "\n\n".join([report(programs), *notes])
    )


def main(arguments: Sequence[str]) -> int:
    parser = flags.parser_of("workloads", __doc__)
    flags.add_device(parser)
    flags.add_list(parser, "--program", flags.one_of(*WORKLOADS), "default: all")
    flags.add_list(parser, "--peer", flags.one_of(*GPU_PEERS, "none"), "default: all, on cuda:0")
    parser.add_argument("--scale", type=float, default=1, help="the share of the full size")
    options = parser.parse_args(arguments)
    options.program = list(dict.fromkeys(options.program or WORKLOADS))
    chosen = options.peer or (GPU_PEERS if options.device == "cuda:0" else ())
    options.peer = [name for name in GPU_PEERS if name in chosen]
    if options.peer and options.device != "cuda:0":
        parser.error("the peers run on cuda:0")
    if not 0 < options.scale <= 100:
        parser.error("--scale must be above 0 and at most 100")
    return print_or_explain(lambda: _time(options))
