"""Times maps, reductions and transposes of 256 MiB on the device, beside PyTorch.

Each time is the median of calls that end with a wait for the device, and each answer is compared
with PyTorch's. Last comes one map of more than 2^31 elements. The exit status is 1 if an answer is
wrong.
"""

from __future__ import annotations

import functools
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from bench import flags
from bench.kernels.arrays import Array
from bench.kernels.contenders.ours import Ours
from bench.markdown import number, table

_BYTES = 256 << 20
_LEAST_SHARE = 0.8
_CALLS = 21


class Row(NamedTuple):
    """`step` names a MapFunction, or with `axes` a Reduction."""

    name: str
    step: str
    operands: Sequence[Array]
    peer: Callable[..., Array]
    axes: Sequence[int] = ()


def _maps(torch: Any, x: Array) -> Iterator[Row]:
    square = x.view(4096, -1)
    yield Row("add", "ADD", [x, x.flip(0)], torch.add)
    yield Row("times a scalar", "MULTIPLY", [x, x[5].clone()], torch.mul)
    yield Row("minus a column", "SUBTRACT", [square, square[:, :1].clone()], torch.sub)
    yield Row("minus a row", "SUBTRACT", [square, square[0].clone()], torch.sub)
    yield Row("exp", "EXP", [x], torch.exp)
    yield Row("sqrt", "SQRT", [x.abs()], torch.sqrt)
    yield Row("less", "LESS", [x, x.flip(0)], torch.lt)
    for side in (4096, 32, 4):
        stack = square if side == 4096 else x.view(-1, side, side)
        yield Row(f"transpose {tuple(stack.shape)}", "COPY", [stack.mT], torch.Tensor.contiguous)


def _reductions(torch: Any, x: Array) -> Iterator[Row]:
    peers = {
        "SUM": torch.sum,
        "MAX": torch.amax,
        "ARGMAX": torch.argmax,
        "VARIANCE": functools.partial(torch.var, correction=0),
    }
    shapes = [((-1,), 0), ((4096, -1), 0), ((4096, -1), 1), ((-1, 16), 0), ((-1, 16), 1)]
    for shape, axis in [*shapes, ((256, 256, -1), 1)]:
        a = x.view(shape)
        for step, peer in peers.items():
            name = f"{step.lower()} {tuple(a.shape)} over {axis}"
            yield Row(name, step, [a], functools.partial(peer, dim=axis), [axis])


def _seconds(run: Callable[[], object]) -> float:
    times = []
    for _ in range(_CALLS):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(ours: Ours, row: Row) -> tuple[float, float]:
    """Our time and PyTorch's."""
    torch = ours.arrays.xp
    expected = row.peer(*row.operands)
    result = torch.full_like(expected, 7)
    with ours.array_step(row.step, row.operands, row.axes, result) as run:
        torch.cuda.synchronize()
        own = _seconds(run)
    # A sum's rounding errors grow with its terms, which are about 1 each.
    terms = row.operands[0].numel() / expected.numel()
    slack = 16 * torch.finfo(row.operands[0].dtype).eps * terms**0.5
    rounds = expected.is_floating_point() and row.step not in ("MAX", "COPY")
    if not (torch.allclose(result, expected, slack, slack) if rounds else result.equal(expected)):
        raise RuntimeError(f"{row.name} of {row.operands[0].dtype} differs from PyTorch's")
    return own, _seconds(lambda: (row.peer(*row.operands), torch.cuda.synchronize()))


def check_huge_map(ours: Ours) -> int:
    """Returns its number of elements. Their rows are no whole runs, and lie past 2^31 too."""
    torch = ours.arrays.xp
    a = torch.randn((2**16 + 3, 2**15 + 1), device="cuda")
    column = torch.randn((len(a), 1), device="cuda")
    result = torch.zeros_like(a)
    with ours.array_step("ADD", [a, column], (), result) as run:
        torch.cuda.synchronize()
        run()
    if not torch.equal(result, a.add_(column)):
        raise RuntimeError(f"the map of {a.numel():,} elements is wrong")
    return int(a.numel())


def main(arguments: list[str]) -> int:
    flags.parser_of("arrays", __doc__).parse_args(arguments)
    lines, shares = [], []
    try:
        ours = Ours()
        torch = ours.arrays.xp
        torch.manual_seed(1)
        for name in ("float32", "float64"):
            dtype = getattr(torch, name)
            x = torch.randn(_BYTES // dtype.itemsize, dtype=dtype, device="cuda")
            for row in (*_maps(torch, x), *_reductions(torch, x)):
                own, peer = measure(ours, row)
                shares.append(peer / own)
                lines.append([row.name, name, *map(number, (own * 1e6, peer * 1e6, shares[-1]))])
        print(table(["step", "type", "ours, µs", "PyTorch, µs", "speed"], lines, labels=2))
        short = sum(share < _LEAST_SHARE for share in shares)
        print(f"\nThe least speed is {min(shares):.2f} of PyTorch's, and the geometric mean is")
        print(f"{statistics.geometric_mean(shares):.2f}. {short} rows are under {_LEAST_SHARE}.")
        print(f"A map of {check_huge_map(ours):,} elements is right.")
    except (ImportError, RuntimeError) as error:
        print(f"bench/run arrays: {error}", file=sys.stderr)
        return 1
    return 0
