"""Times a batch of mixed orders on the device, beside the same matrices padded to one order."""

from __future__ import annotations

import functools
import math
import statistics
import time
from collections.abc import Sequence

import numpy as np

from bench.kernels.arrays import Array, Tensors
from bench.kernels.contenders.ours import Ours, PlannedCall
from bench.kernels.operations import OPERATIONS, Row, judge, name_outputs
from bench.kernels.stacks import Stacks
from bench.service.problems import WrongAnswerError

TIMED = ("eigh", "svd", "solve", "cholesky")
_WARM_UP_CALLS, _CALLS = 2, 9


@functools.cache
def _ours() -> Ours:
    return Ours()


def prepare() -> None:
    """Loads PyTorch and our kernels."""
    _ours().arrays.xp.zeros(1, device="cuda")


def time_both(op: str, orders: Sequence[int], padded_order: int) -> tuple[float, float]:
    """The seconds of the mixed batch, and of the padded one. The identity pads a matrix."""
    ours, torch, sizes = _ours(), _ours().arrays.xp, np.array(orders)
    stacks, whole = Stacks(ours.arrays), Row(op, "float32", padded_order, padded_order)
    places = {int(n): np.flatnonzero(sizes == n) for n in np.unique(sizes)}
    rows = {n: Row(op, "float32", n, n) for n in places}
    inputs = {n: stacks.first(rows[n], len(own), len(own)) for n, own in places.items()}

    def entries(n: int, shape: Sequence[int], power: int) -> Array:
        """Where the items of order n lie in a flat tensor, in which each has its order^power."""
        starts = np.cumsum(sizes**power) - sizes**power
        first = torch.as_tensor(starts[places[n]], device="cuda")
        return (first[:, None] + torch.arange(math.prod(shape), device="cuda")).reshape(-1, *shape)

    packed, padded = {}, {}
    for name, operand in OPERATIONS[op].operands.items():
        power = 1 if operand.one_column else 2
        packed[name] = torch.empty(int(np.sum(sizes**power)), device="cuda")
        count, *shape = whole.shape(operand, len(orders))
        padded[name] = torch.eye(*shape, device="cuda").repeat(count, 1, 1)
        for n, own in places.items():
            stack = inputs[n][name]
            packed[name][entries(n, stack.shape[1:], power)] = stack
            padded[name][torch.as_tensor(own, device="cuda"), :n, : stack.shape[2]] = stack

    mixed_seconds, flat = _time(ours.bind_mixed(op, packed, orders))
    for n, row in rows.items():
        outputs = []
        for tensor, axes in zip(flat, OPERATIONS[op].outputs.values(), strict=True):
            shape = [1 if axis == "1" else n for axis in axes]
            outputs.append(tensor[entries(n, shape, len(axes.replace("1", "")))])
        _check(row, inputs[n], outputs)
    padded_seconds, dense = _time(ours.bind(op, op, padded))
    _check(whole, padded, dense)
    return mixed_seconds, padded_seconds


def _time(call: PlannedCall) -> tuple[float, Sequence[Array]]:
    """The median time, and the last answer. A matrix that needs a second try is an error."""
    _ours().arrays.xp.cuda.synchronize()
    times = []
    for _ in range(_WARM_UP_CALLS + _CALLS):
        start = time.perf_counter()
        call.run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[_WARM_UP_CALLS:]), call.collect(None)


def _check(row: Row, inputs: Tensors, outputs: Sequence[Array]) -> None:
    verdict = judge(_ours().arrays, row, inputs, name_outputs(row.op, tuple(outputs)))
    if not verdict.right:
        raise WrongAnswerError(
            f"{row.op} of order {row.n} has the ratio {verdict.ratio:.3g} ({verdict.where})"
        )
