"""Matrices whose structure troubles iterations, pivoting and scaling.

Each is made in double precision with entries of about 1 at most, and costs no factorization.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from linalgd.results import Array
from support import arrays

T = TypeVar("T")


class Dice:
    """The random choices of one case, whose matrices will have this `dtype`."""

    def __init__(self, rng: np.random.Generator, dtype: str) -> None:
        self.rng = rng
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.wide = np.result_type(dtype, np.float64)
        self.limits = np.finfo(self.dtype)
        self.ulp = float(self.limits.eps)

    def pick(self, *choices: T) -> T:
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, least: int, most: int) -> int:
        return int(self.rng.integers(least, most + 1))

    def normal(self, *shape: int) -> Array:
        entries: Array = arrays.normal(self.rng, shape, self.wide)
        return entries

    def signs(self, *shape: int) -> Array:
        units = (1, -1, 1j, -1j) if self.dtype.kind == "c" else (1, -1)
        return self.rng.choice(np.array(units, self.wide), shape)

    def eye(self, m: int, n: int) -> Array:
        return np.eye(m, n, dtype=self.wide)

    def dust(self) -> float:
        """A size under eps: often one whose square underflows, or a subnormal one."""
        underflow, digits = int(self.limits.minexp), int(self.limits.nmant)
        exponent = self.pick(
            self.between(underflow, -digits),
            self.between((underflow - digits) // 2 - 4, underflow // 2 + 4),
            self.between(underflow - digits, underflow + 4),
        )
        return 2.0**exponent


def _random(dice: Dice, m: int, n: int) -> Array:
    return dice.normal(m, n)


def _low_rank(dice: Dice, m: int, n: int) -> Array:
    k = min(m, n)
    rank = min(dice.pick(1, 1, 2, 3, k // 2, k - 1), k)
    if dice.chance(0.3):
        return dice.normal(m, max(rank, 1))[:, dice.rng.integers(max(rank, 1), size=n)]
    return dice.normal(m, rank) @ dice.normal(rank, n)


def _ones(dice: Dice, m: int, n: int) -> Array:
    ones = np.ones((m, n), dice.wide)
    form = dice.pick("plain", "plain", "plain", "multiple", "shifted", "triangle")
    if form == "multiple":
        return ones * dice.normal(1)
    if form == "shifted":
        return ones + dice.pick(-1, 1, n) * dice.eye(m, n)
    return np.triu(ones) if form == "triangle" else ones


def _grades(dice: Dice, count: int) -> Array:
    least = dice.pick(1e-3, dice.ulp**0.5, dice.ulp, dice.ulp**2)
    grades = np.geomspace(1, least, count)
    return dice.pick(grades, grades[::-1], dice.rng.permutation(grades))


def _graded_rows(dice: Dice, m: int, n: int) -> Array:
    return _grades(dice, m)[:, None] * dice.normal(m, n)


def _graded_columns(dice: Dice, m: int, n: int) -> Array:
    return dice.normal(m, n) * _grades(dice, n)


def _graded(dice: Dice, m: int, n: int) -> Array:
    grades = _grades(dice, max(m, n))
    return grades[:m, None] * dice.normal(m, n) * grades[:n] ** dice.pick(1, 1, -0.5)


def _permutation(dice: Dice, m: int, n: int) -> Array:
    rows = np.arange(m)
    shuffled = dice.rng.permutation(rows)
    a = dice.eye(m, n)[dice.pick(shuffled, shuffled, shuffled, np.roll(rows, 1), rows[::-1])]
    return a * dice.signs(m, 1) if dice.chance(0.25) else a


def _signs(dice: Dice, m: int, n: int) -> Array:
    return dice.signs(m, 1) * dice.signs(n) if dice.chance(0.2) else dice.signs(m, n)


def _sparse(dice: Dice, m: int, n: int) -> Array:
    count = dice.pick(1, 1, 2, 5) * max(m, n) // dice.pick(1, 1, 4)
    a = dice.pick(0, 1) * dice.eye(m, n)
    a.flat[dice.rng.integers(m * n, size=count)] = dice.pick(dice.normal, dice.signs)(count)
    return a


def _near_identity(dice: Dice, m: int, n: int) -> Array:
    distance = dice.pick(0, dice.ulp / 8, dice.ulp, 3 * dice.ulp, 100 * dice.ulp, dice.ulp**0.5)
    return dice.eye(m, n) + distance * dice.normal(m, n)


def _dust(dice: Dice, m: int, n: int) -> Array:
    base = dice.pick(Dice.eye, Dice.eye, _permutation, _sparse, _repeated_blocks)
    return base(dice, m, n) + dice.dust() * dice.normal(m, n)


def _repeated_blocks(dice: Dice, m: int, n: int) -> Array:
    size = dice.pick(2, 3, 4, 4, 7, max(min(m, n) // 2, 1))
    block = dice.normal(size, size)
    if size <= 7 and dice.chance(0.3):
        block = np.vander((np.arange(size) - 1) * np.pi / 20).astype(dice.wide)
    copies = -(-m // size), -(-n // size)
    return np.kron(np.ones(copies) if dice.chance(0.2) else np.eye(*copies), block)[:m, :n]


def _clusters(dice: Dice, m: int, n: int) -> Array:
    """A few values, each many times over, under reflections that are a similarity if m is n."""
    k = min(m, n)
    centres = dice.pick((1, 2), (1, -1), (1, 0), (1, dice.ulp), (1, 0.5, 1e-3, -2))
    width = dice.pick(0, 0, dice.ulp, 30 * dice.ulp, dice.ulp**0.5)
    a = dice.eye(m, n)
    np.fill_diagonal(a, dice.rng.choice(centres, k) * (1 + width * dice.rng.standard_normal(k)))
    for _ in range(dice.pick(0, 1, 3, 3)):
        v = dice.normal(max(m, n))
        left, right = (v[:size] * 2**0.5 / np.linalg.norm(v[:size]) for size in (m, n))
        a -= np.outer(left, left.conj() @ a)
        a -= np.outer(a @ right, right.conj())
    return a


def _tridiagonal(dice: Dice, m: int, n: int) -> Array:
    """With tiny entries beside the diagonal, some of which glue Wilkinson's matrices together."""
    k = min(m, n)
    rows = np.arange(k)
    diagonal = dice.pick(np.zeros(k), np.ones(k), abs(rows % 21 - 10.0), dice.normal(k))
    tiny = dice.pick(dice.ulp, dice.ulp**0.5, dice.dust(), dice.dust())
    is_tiny = dice.pick(rows % 21 == 20, dice.rng.random(k) < 0.3, rows >= 0)
    beside = (dice.pick(np.ones(k), dice.normal(k)) * np.where(is_tiny, tiny, 1))[:-1]
    a = np.zeros((m, n), dice.wide)
    a[rows, rows] = diagonal
    a[rows[:-1], rows[1:]] = beside
    a[rows[1:], rows[:-1]] = dice.pick(beside.conj(), beside.conj(), -beside, np.ones(k - 1))
    return a


def _to_be_scaled(dice: Dice, m: int, n: int) -> Array:
    return dice.pick(_random, _random, _ones, _low_rank, _permutation, _clusters)(dice, m, n)


STRUCTURES: dict[str, Callable[[Dice, int, int], Array]] = {
    "random": _random,
    "low rank": _low_rank,
    "ones": _ones,
    "graded rows": _graded_rows,
    "graded columns": _graded_columns,
    "graded": _graded,
    "permutation": _permutation,
    "signs": _signs,
    "sparse": _sparse,
    "near identity": _near_identity,
    "dust": _dust,
    "repeated blocks": _repeated_blocks,
    "clusters": _clusters,
    "tridiagonal": _tridiagonal,
    "huge": _to_be_scaled,
    "tiny": _to_be_scaled,
}


def scale_of(dice: Dice, structure: str) -> float:
    """The size of a matrix's largest entry, if that is what its structure is about, and else 1.

    The extremes are those of LAPACK's tests: safemin / (4 eps), its reciprocal, and their roots.
    """
    if structure not in ("huge", "tiny"):
        return 1.0
    extreme = -int(dice.limits.minexp) - int(dice.limits.nmant) + 1
    root = int(dice.limits.maxexp) // 2 + dice.between(-4, 12)
    exponent = dice.pick(extreme, root, dice.between(20, extreme))
    return 2.0 ** (exponent if structure == "huge" else -exponent)
