"""The flags that choose the cases."""

from __future__ import annotations

import argparse
import functools
import itertools

from bench import flags
from bench.kernels.cases import Case
from bench.kernels.operations import DTYPES, OPERATIONS, Row, of_order
from bench.kernels.suites import PARTS, SUITES


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = functools.partial(flags.add_list, parser)
    add("--suite", flags.one_of(*SUITES), f"of {', '.join(SUITES)}; the next five then filter it")
    add("--part", flags.one_of(*PARTS), f"of a suite: {', '.join(PARTS)}")
    add("--op", flags.one_of(*OPERATIONS), f"of {', '.join(OPERATIONS)}; default: up to eig")
    add("--dtype", flags.one_of(*DTYPES), f"of {', '.join(DTYPES)}; default: the real ones")
    add("--n", _size, "any orders, or MxN for qr, lstsq and svd; default: 4, 8 and so on to 1024")
    add("--batch", flags.positive, "fixed batch sizes, in place of growing one")


def select(options: argparse.Namespace) -> list[Case]:
    """Raises ValueError for flags that do not go together."""
    if options.part and not options.suite:
        raise ValueError("--part needs --suite")
    cases = _from_suites(options) if options.suite else _from_flags(options)
    if not cases:
        raise ValueError("these flags leave nothing to time")
    return cases


def _size(text: str) -> tuple[int, ...]:
    return tuple(map(flags.positive, text.split("x", 1)))


def _from_suites(options: argparse.Namespace) -> list[Case]:
    def wanted(case: Case) -> bool:
        row = case.row
        filters = (
            (options.part, [case.part]),
            (options.op, [row.op]),
            (options.dtype, [row.dtype]),
            (options.n, [(row.n,), (row.m, row.n)]),
            (options.batch, [case.batch]),
        )
        return all(not chosen or set(chosen) & set(own) for chosen, own in filters)

    return [case for name in dict.fromkeys(options.suite) for case in SUITES[name] if wanted(case)]


def _from_flags(options: argparse.Namespace) -> list[Case]:
    ops = options.op or [op for op, operation in OPERATIONS.items() if operation.orders]
    cases = []
    for dtype, op in itertools.product(options.dtype or DTYPES[:2], ops):
        operation = OPERATIONS[op]
        sizes = options.n or [(n,) for n in operation.orders]
        for size, batch in itertools.product(sizes, options.batch or [None]):
            row = Row(op, dtype, *size) if len(size) == 2 else of_order(op, dtype, size[0])
            if row.m != row.n and not operation.rectangular:
                raise ValueError(f"{op} is timed on square matrices, not on {row.m}x{row.n}")
            cases.append(Case(row, batch))
    return cases
