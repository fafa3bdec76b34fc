"""Times float64 calls whose data starts and ends on the GPU, and checks every answer.

The first table has inv of a device tensor, with the result kept on the device. The second has calls
on PyTorch's tensors, in which A holds 128 MiB, through the local socket of a server that this
command starts. Beside them are our kernels alone, and the fastest of PyTorch, CuPy and JAX in
process. A peer is timed as in `kernels`, on a batch of its own, and its time is scaled to ours. The
exit status is 1 if an answer of ours is wrong, came from another device or took a second attempt,
or if the worker restarted. It does not depend on the aims.
"""

from __future__ import annotations

import argparse
import itertools
import os
import statistics
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple
from unittest import mock

from bench import flags, markdown
from bench.from_gpu import resident, served
from bench.kernels.cases import Case
from bench.kernels.contenders import CLASSES, GPU_PEERS, OURS
from bench.kernels.contest import Contest
from bench.kernels.isolation import ContenderError, ContenderProcess
from bench.kernels.operations import Row
from bench.markdown import number
from bench.service.failures import print_or_explain
from bench.service.ours import Service
from bench.service.problems import WrongAnswerError
from bench.service.processes import HANG_SECONDS, ChildError
from bench.service.served import check_no_restart

_OPS = ("solve", "cholesky", "qr", "eigh", "svd")
_ORDERS = (8, 32, 128, 512)
_A_BYTES = 128 << 20
_RESIDENT_AIM_MS = 1
_MEAN_AIM = 2.5
_TABLES = ("resident", "tensors")


class Times(NamedTuple):
    """Milliseconds for one row's whole batch."""

    row: Row
    kernel: float
    served: float
    peer: tuple[str, float] | None

    @property
    def allowed(self) -> float:
        return 1 + 1.3 * self.kernel


def _marked(value: float, is_short: bool) -> str:
    return f"**{number(value)}**" if is_short else number(value)


def tensors_table(rows: Sequence[Times]) -> str:
    cells, multiples = [], []
    for each in rows:
        beside = ["-", "-", "-"]
        if each.peer:
            multiples.append(each.peer[1] / each.served)
            beside = [each.peer[0], number(each.peer[1]), number(multiples[-1])]
        ours = [number(each.kernel), _marked(each.served, each.served > each.allowed)]
        cells.append([f"`{each.row.op}`", str(each.row.n), *ours, number(each.allowed), *beside])
    header = ["Operation", "Order", "Our kernel", "linalgd", "Aim", "Peer", "Its time", "Multiple"]
    text = markdown.table(header, cells, labels=1)
    if not multiples:
        return text
    mean = statistics.geometric_mean(multiples)
    return (
        f"{text}\n\nThe geometric mean of {len(multiples)} multiples is "
        f"{_marked(mean, mean < _MEAN_AIM)}, and its aim is {_MEAN_AIM}."
    )


def _resident_table(service: Service, batch: int) -> str:
    median = 1000 * statistics.median(resident.time_inverses(service, batch))
    print("resident inv", median, file=sys.stderr, flush=True)
    shape = f"({batch},{resident.ORDER},{resident.ORDER})"
    row = [f"`inv` of {shape}", _marked(median, median > _RESIDENT_AIM_MS), str(_RESIDENT_AIM_MS)]
    return markdown.table(["Work", "linalgd", "Aim"], [row], labels=1)


def _contest(processes: Mapping[str, ContenderProcess]) -> Contest:
    try:
        return Contest({name: (p, p.profile()) for name, p in processes.items()}, crashes=1)
    except ContenderError as error:
        raise ChildError(f"a contender did not start: {error}") from None


def _our_milliseconds(contest: Contest, case: Case) -> float:
    cell = contest.run(case).cells[OURS]
    if cell.outcome != "right":
        raise WrongAnswerError(f"{case.title}: {cell.note}")
    return 1000 * statistics.median(cell.seconds)


def _time_tensors(service: Service, rows: Sequence[Row], names: Sequence[str]) -> list[Times]:
    with ExitStack() as stack:

        def start(location: str) -> ContenderProcess:
            return stack.enter_context(closing(ContenderProcess(location, HANG_SECONDS)))

        found_by = {served.ADDRESS: service.server.address, served.SOCKET: service.socket}
        stack.enter_context(mock.patch.dict(os.environ, found_by))
        groups = [{OURS: start(f"{served.__name__}:Served")}, {OURS: start(CLASSES[OURS])}]
        groups.append({name: start(CLASSES[name]) for name in names})
        client, kernels, peers = map(_contest, groups)
        if names:
            peers.prepare([Case(row) for row in rows])
        times = []
        for row in rows:
            batch, peer = _A_BYTES // row.matrix_bytes, None
            result = peers.run(Case(row))
            if name := result.fastest_peer:
                peer = name, result.cells[name].nanoseconds * batch / 1e6
            ours = (_our_milliseconds(each, Case(row, batch)) for each in (kernels, client))
            times.append(Times(row, next(ours), next(ours), peer))
            print(row.op, row.n, *times[-1][1:], file=sys.stderr, flush=True)
        return times


def _time(options: argparse.Namespace) -> str:
    tables = []
    with closing(Service(options.device)) as service:
        model = service.model()
        if "resident" in options.only:
            tables.append(_resident_table(service, options.batch))
        if "tensors" in options.only:
            grid = itertools.product(options.op or _OPS, options.n or _ORDERS)
            rows = [Row(op, "float64", n, n) for op, n in grid]
            names = [name for name in GPU_PEERS if name in (options.peer or GPU_PEERS)]
            tables.append(tensors_table(_time_tensors(service, rows, names)))
        check_no_restart(service)
    about = (
        f"{options.device} ({model}); every answer was right, in one attempt and with no restart.\n"
        "Times are medians in milliseconds. One in bold misses its aim."
    )
    return "\n\n".join([about, *tables])


def main(arguments: Sequence[str]) -> int:
    parser = flags.parser_of("from-gpu", __doc__)
    flags.add_device(parser)
    flags.add_list(parser, "--only", flags.one_of(*_TABLES), f"default: {', '.join(_TABLES)}")
    flags.add_list(parser, "--op", flags.one_of(*_OPS), f"default: {', '.join(_OPS)}")
    flags.add_list(parser, "--n", flags.positive, f"default: {', '.join(map(str, _ORDERS))}")
    flags.add_list(parser, "--peer", flags.one_of(*GPU_PEERS, "none"), "default: all")
    parser.add_argument(
        "--batch", type=flags.positive, default=32768, help="of the first table (default: 32768)"
    )
    options = parser.parse_args(arguments)
    options.only = options.only or _TABLES
    if "tensors" in options.only and options.device != "cuda:0":
        parser.error("the table of tensors needs cuda:0; add --only resident")
    return print_or_explain(lambda: _time(options))
