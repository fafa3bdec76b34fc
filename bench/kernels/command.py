"""Times our CUDA backend beside PyTorch, CuPy and JAX, and checks every answer that is timed.

The data is on the device. LAPACK on all cores, with the data on the host, is a peer for eig, powh,
polar, pivoted_qr and ldl_factor. In its suite, solve_with_condition is held against our own solve.

Inputs are random normal: n x n, but G G^H / n + I for the Cholesky rows, eigh and powh, G + G^H
for ldl_factor, 2 G / sqrt(n) for expm, and 2n x n for lstsq. There is one right-hand side, vectors
are computed, and the SVD is thin. Each contender's batch grows until A holds 256 MiB or a call
takes 0.1 s, and its figure is the median wall-clock time after a warm-up: of 3 to 15 short calls,
or of one or two long ones. A call of over a second may be warmed up by a smaller problem. PyTorch
is needed: it makes the inputs and computes the checks. JAX compiles expm, powh, polar and lstsq
without tuning their products, which would take minutes. The exit status is 1 if a result of ours is
wrong or missing, and does not depend on the aims.
"""

from __future__ import annotations

import argparse
import itertools
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from bench import flags
from bench.kernels import compact, on_host, result_file, selection, table
from bench.kernels.contenders import CLASSES, OURS, PEERS
from bench.kernels.contest import Contest
from bench.kernels.earlier import Earlier
from bench.kernels.isolation import ContenderError, ContenderProcess
from bench.kernels.results import Result, Run, tally


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = flags.parser_of(
        "kernels",
        __doc__,
        epilog="examples:\n"
        "  bench/run kernels --op solve,cholesky --dtype float64 --n 4,32\n"
        "  bench/run kernels --suite spectral --json spectral.json\n"
        "  bench/run kernels --suite spectral --part grid --peer none --against spectral.json",
    )
    selection.add_flags(parser)
    peer = flags.one_of(*PEERS, "none")
    flags.add_list(parser, "--peer", peer, f"of {', '.join(PEERS)}, or none; default: all")
    flags.add_list(parser, "--against", Path, "with --peer none: JSON files with peers' figures")
    parser.add_argument("--json", type=Path, metavar="FILE", help="rewritten after each case")
    parser.add_argument(
        "--format", choices=("compact", "table"), help="default: compact for a suite"
    )
    parser.add_argument(
        "--quick", action="store_true", help="time a long call of ours once, with no warm-up"
    )
    parser.add_argument(
        "--timeout",
        type=flags.positive,
        default=15,
        metavar="SECONDS",
        help="for one contender on one case, tripled for a large matrix (default: %(default)s)",
    )
    parser.add_argument(
        "--crashes",
        type=flags.positive,
        default=4,
        metavar="COUNT",
        help="of ours in one operation, after which the rest is skipped (default: %(default)s)",
    )
    options = parser.parse_args(arguments)
    options.compact = options.format == "compact" or bool(options.suite and not options.format)
    if options.against and options.peer != ["none"]:
        parser.error("--against needs --peer none")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"there is no folder {options.json.parent}")
    if options.json and options.json.resolve() in map(Path.resolve, options.against or ()):
        parser.error("--json would overwrite the file of --against")
    try:
        options.cases = selection.select(options)
        options.earlier = Earlier(options.against) if options.against else None
    except ValueError as error:
        parser.error(str(error))
    return options


def _contender_names(options: argparse.Namespace) -> list[str]:
    needed = {
        peer
        for case in options.cases
        for peer in case.peers
        if peer != "lapack" or case.row.op in ("eig", *on_host.FUNCTIONS)
    }
    return [OURS, *(peer for peer in PEERS if peer in needed and peer in (options.peer or PEERS))]


def _time_cases(contest: Contest, run: Run, options: argparse.Namespace) -> list[Result]:
    """Adds to `run` and prints as it goes. Returns the results beside any earlier figures."""
    writer = result_file.Writer(options.json, run) if options.json else None
    shown: list[Result] = []
    for _, group in itertools.groupby(options.cases, lambda c: (c.suite, c.part, c.row.dtype)):
        cases = list(group)
        contest.prepare(cases)  # For a peer whose process has been replaced.
        for case in cases:
            result = contest.run(case)
            run.results.append(result)
            if writer:
                writer.write()
            shown.append(options.earlier.beside(result) if options.earlier else result)
            if not options.compact:
                print(table.progress(result), file=sys.stderr, flush=True)
        if options.compact:
            print(compact.block(shown[-len(cases) :]), flush=True)
    return shown


def main(arguments: Sequence[str]) -> int:
    options = parse_arguments(arguments)
    start = time.monotonic()
    with ExitStack() as stack:
        processes = {
            name: stack.enter_context(closing(ContenderProcess(CLASSES[name], options.timeout)))
            for name in _contender_names(options)
        }
        contenders, absent = {}, {}
        for name, process in processes.items():
            try:
                contenders[name] = (process, process.profile())
            except ContenderError as error:
                if name == OURS:
                    print(f"bench/run: cannot time our backend: {error}", file=sys.stderr)
                    return 1
                absent[name] = str(error)

        versions = {name: profile.version for name, (_, profile) in contenders.items()}
        run = Run(processes[OURS].survey(), versions, absent, quick=options.quick)
        starting = time.monotonic() - start
        contest = Contest(contenders, crashes=options.crashes, quick=options.quick)
        contest.prepare(options.cases)
        if options.compact:
            print(compact.LEGEND, flush=True)
        shown = replace(run, results=_time_cases(contest, run, options))

    if options.compact:
        print(f"{table.setting(run)}\n{compact.ending(shown)}")
    else:
        print(table.to_markdown(shown) + (f"\n\n{tally(shown.results)}" if options.suite else ""))
    if options.earlier:
        print(f"\n{options.earlier.label}")
    sys.stdout.flush()
    spent = {"starting": starting, **contest.seconds, "in all": time.monotonic() - start}
    print("Seconds:", ", ".join(f"{k} {v:.1f}" for k, v in spent.items()), file=sys.stderr)
    if failures := sum(result.failed for result in run.results):
        print(f"bench/run: {failures} of our results are wrong or missing", file=sys.stderr)
    return 1 if failures else 0
