"""Draws one call from a seed and its number, and makes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

import linalgd
from hunt.problems import OBLONG, OPERATIONS, VARIANTS, Form, Problem, draw_form, draw_problem
from hunt.structures import STRUCTURES, Dice
from linalgd.results import Array
from support.arrays import DTYPES
from support.clients import outputs_of


class Sizes(NamedTuple):
    orders: dict[tuple[int, int], float]
    """Ranges of orders, and the share of the cases that each has."""
    most_entries: int
    """Of a batch's first operand, unless it is one matrix."""
    most_matrices: int


SIZES = {
    "full": Sizes(
        {
            (1, 8): 0.25,
            (9, 32): 0.32,
            (33, 128): 0.26,
            (129, 256): 0.14,
            (257, 400): 0.02,
            (401, 600): 0.01,
        },
        most_entries=1_200_000,
        most_matrices=700,
    ),
    # For the emulator.
    "small": Sizes({(1, 8): 0.5, (9, 32): 0.38, (33, 48): 0.12}, 2000, 40),
}

# Iterations go wrong more often than eliminations, so these are drawn twice as often.
_DRAWN = (*OPERATIONS, "eigh", "svd")
# The orders beside which a GPU changes its path, or its libraries their blocks.
_EDGES = (4, 8, 16, 32, 64, 96, 128, 160, 192, 200, 224, 256, 384, 512, 600)
# The entries of the distinct matrices of a batch, each of which is made and judged in full.
_DISTINCT_ENTRIES = 130_000
_MOST_DISTINCT = 8
_MIXED_SHARE = 0.15


@dataclass(frozen=True)
class Case:
    """A call whose matrix i is `problems[places[i]]`."""

    form: Form
    dtype: str
    problems: list[Problem]
    structures: list[str]
    places: Array
    shared: tuple[str, ...] = ()
    """Operands that all matrices have in common, and that are sent once."""
    is_uncut: bool = False
    """Whether the server meets the batch at its full size."""

    @property
    def order(self) -> int:
        return min(self.form.m, self.form.n)

    def operands(self) -> dict[str, Array]:
        return {
            name: operand
            if name in self.shared
            else np.stack([self.problems[place].operands[name] for place in self.places])
            for name, operand in self.problems[0].operands.items()
        }

    def call(self, client: linalgd.Client, **options: object) -> Sequence[Sequence[Array]]:
        """Each output, for each matrix."""
        operation = getattr(client, self._method)
        return self._outputs(
            operation(**self.operands(), **self.form.options, check=False, **options)
        )

    def __str__(self) -> str:
        options = [f"{name}={value!r}" for name, value in self.form.options.items()]
        route = ", uncut" if self.is_uncut else ""
        return f"{self.dtype} {self.form.op}({', '.join(self._shapes() + options)}){route}"

    @property
    def _method(self) -> str:
        return VARIANTS.get(self.form.op, self.form.op)

    def _outputs(self, result: Any) -> tuple[Array, ...]:
        if self.form.op == "truncated_eigh":
            # The judge takes finite answers. Anything but +Inf in these places stays wrong.
            w, _, rank = result
            left_out = np.arange(w.shape[-1]) >= rank[..., None]
            w[left_out] = np.where(w[left_out] == np.inf, 0, np.nan)
        return tuple(outputs_of(result))

    def _shapes(self) -> list[str]:
        return [
            f"{name}={operand.shape if name in self.shared else (len(self.places), *operand.shape)}"
            for name, operand in self.problems[0].operands.items()
        ]


class MixedCase(Case):
    """Its problems differ in size, and none is smaller than `form` says."""

    def operands(self) -> dict[str, Array]:
        """Those of each distinct problem."""
        return {
            f"{name}{number}": operand
            for number, problem in enumerate(self.problems)
            for name, operand in problem.operands.items()
        }

    def call(self, client: linalgd.Client, **options: Any) -> Sequence[Sequence[Array]]:
        items = [self.problems[place].operands.values() for place in self.places]
        lists = zip(*items, strict=True)
        results = client.map(self._method, *lists, **self.form.options, check=False, **options)
        return list(zip(*map(self._outputs, results), strict=True))

    def _shapes(self) -> list[str]:
        firsts = [next(iter(problem.operands.values())) for problem in self.problems]
        return [f"{len(self.places)} items of {' '.join(str(a.shape) for a in firsts)}"]


def draw_case(seed: int, number: int, sizes: Sizes) -> Case:
    rng = np.random.default_rng([seed, number])
    dice = Dice(rng, DTYPES[rng.integers(len(DTYPES))])
    op = dice.pick(*_DRAWN)
    m, n = _shape(dice, op, sizes)
    form = draw_form(dice, op, m, n)
    count = _batch_size(dice, max(m, n), sizes)

    most = min(count, _MOST_DISTINCT, max(_DISTINCT_ENTRIES // max(m, n) ** 2, 2))
    mixture = dice.pick("one matrix", "one structure", "many structures")
    structures = [dice.pick(*STRUCTURES) for _ in range(1 if mixture == "one matrix" else most)]
    if mixture == "one structure":
        structures = structures[:1] * most
    if count > 1 and dice.chance(_MIXED_SHARE):
        structures = (structures * most)[:most]
        problems = [draw_problem(dice, _grown(dice, form), structure) for structure in structures]
        places = rng.permutation(np.arange(count) % most)
        return MixedCase(form, dice.dtype.name, problems, structures, places)
    problems = [draw_problem(dice, form, structure) for structure in structures]
    places = rng.permutation(np.arange(count) % len(problems))

    *leading, last = problems[0].operands
    shared: tuple[str, ...] = ()
    if leading and op != "orgqr" and dice.chance(0.15):
        shared = dice.pick(tuple(leading), (last,))
        for problem in problems:
            problem.operands.update({name: problems[0].operands[name] for name in shared})
        if shared != (last,):
            structures = structures[:1] * len(problems)
    return Case(form, dice.dtype.name, problems, structures, places, shared, dice.chance(0.5))


def _grown(dice: Dice, form: Form) -> Form:
    """A GPU takes similar sizes together, so most grow only a little. The options still hold."""

    def growth() -> int:
        return dice.between(0, dice.pick(2, 6, 20))

    rows = growth()
    columns = growth() if form.op in OBLONG and dice.chance(0.5) else rows
    return replace(
        form, m=form.m + rows, n=form.n + columns, columns=form.columns + dice.pick(0, 0, 1)
    )


def _shape(dice: Dice, op: str, sizes: Sizes) -> tuple[int, int]:
    ranges = list(sizes.orders)
    least, most = ranges[dice.rng.choice(len(ranges), p=list(sizes.orders.values()))]
    order = dice.between(least, most)
    edges = [edge + step for edge in _EDGES for step in (-1, 0, 1) if least <= edge + step <= most]
    if dice.chance(0.3):
        order = dice.pick(*edges)
    if op not in OBLONG or dice.chance(0.35):
        return order, order
    longest = ranges[-1][1]
    reach = longest if dice.chance(0.15) else min(dice.pick(order + 3, 2 * order), longest)
    other = dice.between(order, reach)
    return dice.pick((other, order), (other, order), (order, other))


def _batch_size(dice: Dice, side: int, sizes: Sizes) -> int:
    few, dozens, hundreds = dice.between(2, 8), dice.between(12, 60), dice.between(100, 700)
    if side <= 32:
        count = dice.pick(1, few, dozens, hundreds)
    elif side <= 128:
        count = dice.pick(1, 1, 1, 1, few, few, few, dozens, dozens, hundreds // 2)
    else:
        count = dice.pick(1, 1, 1, 1, 1, 1, few, few, few, dozens)
    return max(min(count, sizes.most_matrices, sizes.most_entries // side**2), 1)
