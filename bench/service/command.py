"""Times linalgd beside what a user would do instead, on servers that it starts on loopback.

The work is float64 `solve` with one right-hand side, on a batch of random 32x32 matrices
or on one of 8x8. Bytes are operands plus outputs, times are medians after a warm-up, and a
baseline that has several ways gets its best. Every answer is checked, and ours must come from the
device at the first attempt. The targets are for a GPU and PyTorch; without them NumPy stands in.
The exit status is 1 if a row failed or an answer was wrong, and does not depend on the targets.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from bench import flags
from bench.kernels.measure import describe
from bench.service import bulk, growth, pipeline, small
from bench.service.report import Comparison, Report, Result
from bench.service.testbed import Settings, Testbed

# A row's docstring is its line in the help.
ROWS: dict[str, Callable[[Testbed], Iterator[Comparison]]] = {
    "cpp": bulk.cpp,
    "python": bulk.python,
    "local": bulk.local,
    "empty": bulk.empty,
    "rate": small.rate,
    "latency": small.latency,
    "socket": small.socket,
    "mixed": small.mixed,
    "growth": growth.growth,
    "pipeline": pipeline.pipeline,
    "cpu": bulk.cpu,
}


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = flags.parser_of(
        "service",
        __doc__,
        epilog="rows:\n" + "\n".join(f"  {name:9}{row.__doc__}" for name, row in ROWS.items()),
    )
    flags.add_list(parser, "--row", flags.one_of(*ROWS), "default: all")
    flags.add_device(parser)
    parser.add_argument(
        "--seconds",
        type=float,
        default=0.75,
        metavar="S",
        help="for each figure, which takes 3 calls at least (default: %(default)s)",
    )
    parser.add_argument(
        "--batch", type=flags.positive, default=32768, help="of a bulk call (default: %(default)s)"
    )
    parser.add_argument(
        "--callers", type=flags.positive, default=64, help="in `rate` (default: %(default)s)"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="rewritten after each row")
    options = parser.parse_args(arguments)
    if not 0.001 <= options.seconds < math.inf:
        parser.error(f"--seconds is {options.seconds}; expected 0.001 or more")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    return options


def run_row(bed: Testbed, name: str) -> Result:
    result, start = Result(name), time.monotonic()
    try:
        for comparison in ROWS[name](bed):
            result.comparisons.append(comparison)
            print(comparison.summary(), file=sys.stderr, flush=True)
    except Exception as error:
        result.error = describe(error)
        traceback.print_exc()
        print(bed.logs(), file=sys.stderr)
        # The processes may be dead, or still busy with this row.
        with contextlib.suppress(AssertionError):
            bed.close()
    result.seconds = time.monotonic() - start
    return result


def main(arguments: Sequence[str]) -> int:
    options = parse_arguments(arguments)
    settings = Settings(options.device, options.seconds, options.batch, options.callers)
    with contextlib.closing(Testbed(settings)) as bed:
        report = Report(asdict(settings), bed.used)
        for name in dict.fromkeys(options.row or ROWS):
            report.results.append(run_row(bed, name))
            if options.json:
                options.json.write_text(json.dumps(report.to_json(), indent=1) + "\n")
        print(report.to_markdown(), flush=True)
    return 1 if any(result.error for result in report.results) else 0
