"""Times a further step of a pipeline, sent whole and as a cached program.

Each pipeline inverts one float64 8x8 matrix again and again, through generated stubs over TCP. The
figure is the difference between the medians of a long pipeline and a short one, for each further
step. The exit status is 1 if an answer is wrong, came from another device or took a second attempt.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Sequence

import numpy as np

from bench import flags
from bench.markdown import number, table
from bench.service.failures import print_or_explain
from linalgd.v1.compute_pb2 import ComputeRequest
from support import raw
from support.server import Server

_SHORT = 2
_MOST_MICROSECONDS = 12
# Its inverse is another matrix, and exact, so an even number of steps gives it back bit for bit.
_MATRIX = np.roll(np.diag(2.0 ** np.arange(8)), 1, axis=0)


def _chain(steps: int) -> ComputeRequest:
    later = (raw.request("inv", a={"earlier": f"{k}.inverse"}) for k in range(steps - 1))
    return raw.pipeline(raw.request("inv", a=_MATRIX), *later)


def _cached(caller: raw.Caller, steps: int) -> ComputeRequest:
    message = _chain(steps)
    message.remember = True
    program = caller.compute(message).program
    return ComputeRequest(rerun={"program": program, "operands": [{"data": _MATRIX.tobytes()}]})


def _median_seconds(caller: raw.Caller, message: ComputeRequest, device: str, calls: int) -> float:
    times = []
    for _ in range(calls):
        start = time.perf_counter()
        reply = caller.compute(message)
        times.append(time.perf_counter() - start)
        if not np.array_equal(raw.to_array(reply.steps[-1].outputs["inverse"]), _MATRIX):
            raise AssertionError(f"a pipeline of {len(reply.steps)} steps gave a wrong answer")
        if (list(reply.execution.devices), reply.execution.attempts) != ([device], 1):
            raise AssertionError(f"an answer did not come from {device} at the first attempt")
    return statistics.median(times)


def _report(device: str, steps: int, calls: int) -> str:
    lengths = _SHORT, _SHORT + steps
    rows = []
    with Server(devices=device) as server, raw.Caller(server.address) as caller:
        for name, messages, aim in (
            ("whole", map(_chain, lengths), ""),
            ("cached", (_cached(caller, n) for n in lengths), f"at most {_MOST_MICROSECONDS}"),
        ):
            short, long = (_median_seconds(caller, each, device, calls) for each in messages)
            figures = 1e3 * short, 1e3 * long, 1e6 * (long - short) / steps
            rows.append([name, *map(number, figures), aim])
    header = ["Sent", *(f"{n} steps, ms" for n in lengths), "A further step, µs", "Aim on a GPU"]
    return table(header, rows, labels=1)


def main(arguments: Sequence[str]) -> int:
    parser = flags.parser_of("programs", __doc__)
    flags.add_device(parser)
    parser.add_argument(
        "--pairs", type=flags.positive, default=500, help="of further steps (default: %(default)s)"
    )
    parser.add_argument(
        "--calls", type=flags.positive, default=60, help="for each median (default: %(default)s)"
    )
    options = parser.parse_args(arguments)
    return print_or_explain(lambda: _report(options.device, 2 * options.pairs, options.calls))
