"""What is timed, and what it is meant to reach."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from bench.kernels.contenders import PEERS
from bench.kernels.operations import DTYPES, Row, of_order

REAL = DTYPES[:2]
# The aim where we need only be level with the fastest peer.
LEVEL = 0.95


@dataclass(frozen=True)
class Mean:
    """An aim for the geometric mean of several cases' multiples."""

    name: str
    aim: float
    # Whether they are multiples of the release's speed, and not of the fastest peer's.
    of_release: bool = False


@dataclass(frozen=True)
class Case:
    row: Row
    # None where each contender's batch grows.
    batch: int | None = None
    suite: str = ""
    part: str = ""
    # The least multiple of the fastest of `peers`.
    aim: float | None = None
    peers: tuple[str, ...] = PEERS
    mean: Mean | None = None
    # The most nanoseconds for one matrix, on an H100.
    limit: float | None = None

    @property
    def key(self) -> tuple[Row, int | None]:
        """Equal for cases that time the same thing."""
        return self.row, self.batch

    @property
    def size(self) -> str:
        """The order, or the shape where the order does not tell it, after a fixed batch."""
        row = self.row
        if self.part == "shapes":
            return f"({self.batch},{row.m},{row.n})"
        matrix = str(row.n) if row == of_order(row.op, row.dtype, row.n) else f"{row.m}x{row.n}"
        return f"{self.batch} of {matrix}" if self.batch else matrix

    @property
    def title(self) -> str:
        return f"{self.row.op} {self.row.dtype} {self.size}"


def rows(dtypes: Sequence[str], orders: Sequence[int], ops: Sequence[str]) -> Iterator[Row]:
    """The operation varies fastest, so that neighbours share their inputs."""
    return (of_order(op, dtype, n) for dtype, n, op in product(dtypes, orders, ops))
