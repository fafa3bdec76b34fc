"""Times a Kalman filter whose state is resident, and lu_solve against a resident factor.

Ours goes through the Python client over TCP, to a server that this command starts on loopback.
The filter has 6 states and 3 measurements in float64. Each step takes the measurements from a
NumPy array and ends with the states in one. Beside it are PyTorch in process, with its state on the
same device, and NumPy with a thread a core. The first step is checked for every track, and every
step for 64 of them. The exit status is 1 if an answer is wrong, came from another device or took
a second attempt, or if the worker restarted. It does not depend on the aims.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from unittest import mock

import numpy as np

from bench import flags, markdown
from bench.from_numpy.callers import start_torch
from bench.kernels.isolation import ONE_THREAD
from bench.markdown import number
from bench.resident import solving, tracking
from bench.resident.tracking import Run, Stepped, Way
from bench.service.failures import print_or_explain
from bench.service.ours import Service
from bench.service.processes import Interpreter
from bench.service.served import check_no_restart

_STEP_AIM_MS, _SOLVE_AIM = 20, 20
# Of each row but the first two, which always have all their steps.
_ROW_SECONDS = 2.5
_NUMPY_WARM_UP = 3
_PARTS = ("kalman", "peers", "lu_solve")
_HEADER = ("Work", "How", "Calls", "Median", "99th pct", "In worker", "Aim")


def _row(work: str, how: str, timed: Stepped, aim: str = "") -> list[str]:
    median, slow = 1000 * np.percentile(timed.seconds, [50, 99])
    computing = None if timed.compute_seconds is None else 1000 * timed.compute_seconds
    row = [work, how, str(len(timed.seconds)), number(median), number(slow), number(computing), aim]
    print(" ".join(row), file=sys.stderr, flush=True)
    return row


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def _our_row(service: Service, run: Run, way: Way) -> list[str]:
    timed = tracking.time_service(service, run, way)
    is_met = 1000 * float(np.percentile(timed.seconds, 99)) < _STEP_AIM_MS
    how = ["linalgd"]
    if way.route != "auto":
        how.append(way.route)
    if way.callers > 1:
        how.append(f"{way.callers} callers")
    if run.period:
        how.append(f"at {1 / run.period:g} Hz")
    return _row("Kalman step", ", ".join(how), timed, f"{_STEP_AIM_MS} ms: {_verdict(is_met)}")


def _our_steps(service: Service, run: Run, options: argparse.Namespace) -> list[list[str]]:
    first, *others = (
        Way(route, callers, options.chunk_kib << 10)
        for callers, route in itertools.product(options.callers, options.route)
    )
    paced = dataclasses.replace(run, period=1 / options.hertz)
    short = dataclasses.replace(run, seconds=_ROW_SECONDS)
    rows = [(run, first), (paced, first), *((short, way) for way in others)]
    return [_our_row(service, *row) for row in rows]


def _solves(service: Service, order: int) -> list[list[str]]:
    resident, sent = solving.time_solves(service, order)
    multiple = float(np.median(sent) / np.median(resident))
    aim = f"{number(multiple)} times, of {_SOLVE_AIM}: {_verdict(multiple >= _SOLVE_AIM)}"
    return [
        _row("`lu_solve`", "factor resident", Stepped(resident), aim),
        _row("`lu_solve`", "factor sent", Stepped(sent)),
    ]


def _time(options: argparse.Namespace) -> str:
    threads = min(len(os.sched_getaffinity(0)), options.tracks)
    run = Run(options.tracks, options.warm_up, options.steps)
    short = dataclasses.replace(run, seconds=_ROW_SECONDS)
    rows, version = [], None
    with ExitStack() as stack:
        if has_peers := "peers" in options.only:
            torch = stack.enter_context(closing(Interpreter()))
            torch.send(start_torch, options.device)
            with mock.patch.dict(os.environ, ONE_THREAD):
                numpy = stack.enter_context(closing(Interpreter()))
        service = stack.enter_context(closing(Service(options.device)))
        model = service.model()
        if has_peers:
            version = torch.receive()

        if "kalman" in options.only:
            rows += _our_steps(service, run, options)
        if version:
            torch.send(tracking.time_torch, options.device, short)
            rows.append(_row("Kalman step", f"PyTorch {version}", torch.receive()))
        if has_peers:
            warm_up = min(run.warm_up, _NUMPY_WARM_UP)
            numpy.send(tracking.time_numpy, threads, dataclasses.replace(short, warm_up=warm_up))
            how = f"NumPy {np.__version__}, {threads} threads"
            rows.append(_row("Kalman step", how, numpy.receive()))
        if "lu_solve" in options.only:
            rows += _solves(service, options.order)
        check_no_restart(service)

    return (
        f"{options.device} ({model}); every answer was right, in one attempt and with no restart.\n"
        f"{run.tracks:,} tracks after {run.warm_up} steps of warm-up (NumPy: up to "
        f"{_NUMPY_WARM_UP}); a factor of order {options.order}. Times are in milliseconds.\n\n"
        f"{markdown.table(_HEADER, rows, labels=2)}"
    )


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = flags.parser_of("resident", __doc__)
    flags.add_device(parser)
    for flag, default, text in (
        ("--tracks", 100_000, "of the filter"),
        ("--steps", 1000, f"of the first two rows; later ones end after {_ROW_SECONDS:g} s"),
        ("--warm-up", 30, "steps before those"),
        ("--hertz", 50, "steps a second in the second row; the others do not pause"),
        ("--order", 8192, "of the factor"),
        ("--chunk-kib", 1024, "of the measurements, with --route stream"),
    ):
        parser.add_argument(
            flag, type=flags.positive, default=default, help=f"{text} (default: %(default)s)"
        )
    flags.add_list(parser, "--only", flags.one_of(*_PARTS), f"default: {', '.join(_PARTS)}")
    flags.add_list(
        parser,
        "--route",
        flags.one_of("auto", "unary", "stream"),
        "default: auto, which is the client's own choice",
    )
    flags.add_list(
        parser, "--callers", flags.positive, "threads that share the tracks (default: 1)"
    )
    options = parser.parse_args(arguments)
    options.only = options.only or _PARTS
    options.route = options.route or ("auto",)
    options.callers = options.callers or (1,)
    return options


def main(arguments: Sequence[str]) -> int:
    return print_or_explain(lambda: _time(_parse(arguments)))
