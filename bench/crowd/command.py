"""Times one tenant's calls beside another's, and measures how two tenants share a device.

Each row has a server of its own on loopback, and each tenant a Python process. All is float64.

  eigvals  inv of (2000,32,32) beside another tenant's 8 callers of eigvals of order 2500, and alone
  eig      the same beside 8 callers of eig of (256,200,200)
  peer     the first row without a tenants' file, so that all callers are one peer
  4:16     tenants of weights 3 and 1, with 4 and 16 callers of svdvals of a resident (512,128,128)
  16:4     the same with 16 and 4 callers

A row does not wait for the calls that are under way at its end. The exit status is 1 if an answer
is wrong, came from another device or took a second attempt, or if the worker restarted. It does
not depend on the aims.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

import numpy as np

from bench import flags, markdown
from bench.crowd import latency, shares
from bench.crowd.problems import Eig, Eigvals
from bench.markdown import number
from bench.service.failures import print_or_explain

_MOST_SLOWDOWN = 5
_SHARE_TOLERANCE = 0.2
_THREADS = {"4:16": (4, 16), "16:4": (16, 4)}
_ROWS = ("eigvals", "eig", "peer", *_THREADS)
_HEADER = ("Row", "Figure", "First", "Second", "Ratio", "Aim")


def _aim(aim: str, is_met: bool) -> str:
    return f"{aim}: {'met' if is_met else '**missed**'}"


def latency_lines(timed: latency.Latencies) -> list[list[str]]:
    lines = []
    for percent in (50, 99):
        beside, alone = (1000 * np.percentile(t, percent) for t in (timed.beside, timed.alone))
        aim = _aim(f"at most {_MOST_SLOWDOWN}", bool(beside <= _MOST_SLOWDOWN * alone))
        figures = map(number, (beside, alone, beside / alone))
        lines.append([f"p{percent} ms, beside and alone", *figures, aim if percent == 99 else ""])
    counts = str(len(timed.beside)), str(len(timed.alone))
    return [*lines, [f"calls; the crowd ended {timed.crowd_answers}", *counts, "", ""]]


def share_lines(shared: shares.Shares) -> list[list[str]]:
    heavy, light = shares.WEIGHTS.values()
    wanted = heavy / light
    lines = []
    for what, (first, second) in (
        ("calls a second", shared.calls_per_second),
        ("device seconds", shared.device_seconds),
    ):
        ratio = first / second if second else None
        is_met = ratio is not None and abs(ratio / wanted - 1) <= _SHARE_TOLERANCE
        aim = _aim(f"{wanted:g} within {_SHARE_TOLERANCE:.0%}", is_met)
        figure = f"{what}, weights {heavy} and {light}"
        lines.append([figure, *map(number, (first, second, ratio)), aim])
    return lines


def _measure(row: str, options: argparse.Namespace) -> tuple[str, list[list[str]]]:
    """The device's model, and the row's lines."""

    def shrunk(size: int) -> int:
        return max(1, size // int(options.shrink))

    if row in _THREADS:
        shape = (shrunk(512), 128, 128)
        shared = shares.measure(options.device, options.seconds, shape, _THREADS[row])
        return shared.model, share_lines(shared)
    long = (Eig, (shrunk(256), 200, 200)) if row == "eig" else (Eigvals, (shrunk(2500),) * 2)
    quick = (shrunk(2000), 32, 32)
    timed = latency.measure(options.device, options.seconds, quick, long, named=row != "peer")
    return timed.model, latency_lines(timed)


def _report(options: argparse.Namespace) -> str:
    table = []
    for row in options.only or _ROWS:
        model, lines = _measure(row, options)
        for line in lines:
            table.append([row, *line])
            print(" ".join(table[-1]), file=sys.stderr, flush=True)
    sizes = f" Sizes are divided by {options.shrink}." if options.shrink > 1 else ""
    return (
        f"{options.device} ({model}); every answer was right, in one attempt and with no restart."
        f"{sizes}\n\n{markdown.table(_HEADER, table, labels=2)}"
    )


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = flags.parser_of("crowd", __doc__)
    flags.add_device(parser)
    flags.add_list(parser, "--only", flags.one_of(*_ROWS), f"default: {', '.join(_ROWS)}")
    for flag, default, text in (
        ("--seconds", 4, "of each measurement; the calls alone get half"),
        ("--shrink", 1, "divides the batches, and the order of eigvals"),
    ):
        parser.add_argument(
            flag, type=flags.positive, default=default, help=f"{text} (default: %(default)s)"
        )
    return parser.parse_args(arguments)


def main(arguments: Sequence[str]) -> int:
    return print_or_explain(lambda: _report(_parse(arguments)))
