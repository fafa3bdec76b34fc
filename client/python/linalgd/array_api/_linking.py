"""Joins the recipes of much work into one program, or into one recipe."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from linalgd._program.call import DType, Output, Shape
from linalgd._program.program import Input, OutputName, Parameter, Program, Step
from linalgd.array_api._graph import Node, Recipe, Work

Source = int | OutputName
# A recipe, and where each of its inputs comes from.
_Link = tuple[Recipe, tuple[Source, ...]]

_REMEMBERED_PROGRAMS = 128


class Draft:
    """Work in the order in which it runs. A node that none of it makes is a parameter.

    Those for which `must_upload` holds get a step of their own, whose output can be kept.
    """

    def __init__(self, must_upload: Callable[[Node], bool] = lambda _: False) -> None:
        self.parameters: list[Node] = []
        self.made: dict[Node, OutputName] = {}
        self._must_upload = must_upload
        self._numbers: dict[Node, int] = {}
        self._links: list[_Link] = []
        self._step_count = 0

    def add(self, work: Work) -> None:
        start = self._link(work.recipe, tuple([self.source(node) for node in work.inputs]))
        for reference, (step, name) in zip(work.outputs, work.recipe.outputs, strict=True):
            if (node := reference()) is not None:
                self.made[node] = start + step, name

    def source(self, node: Node) -> Source:
        if output := self.made.get(node):
            return output
        if node not in self._numbers:
            self._numbers[node] = len(self.parameters)
            self.parameters.append(node)
            if self._must_upload(node):
                return self.move("upload", node)
        return self._numbers[node]

    def move(self, op: str, node: Node) -> OutputName:
        """Adds the upload or download that makes an output of a parameter."""
        start = self._link(_move_recipe(op, node.shape, node.dtype), (self.source(node),))
        output = self.made[node] = start, "a"
        return output

    def program(
        self, parameters: Sequence[Parameter], fetch: Sequence[Node], keep: Sequence[Node]
    ) -> tuple[Program, tuple[str, ...]]:
        """The same object as for an equal draft, so the server can rerun it. And its labels."""
        names = [frozenset([self.made[node] for node in nodes]) for nodes in (fetch, keep)]
        return _program(tuple(self._links), tuple(parameters), *names)

    def recipe(self, outputs: Sequence[Node]) -> Recipe:
        steps, labels = _splice(self._links)
        return Recipe(steps, labels, tuple(self.made[node] for node in outputs), is_compiled=True)

    def _link(self, recipe: Recipe, sources: tuple[Source, ...]) -> int:
        """Returns the number of its first step."""
        start = self._step_count
        self._links.append((recipe, sources))
        self._step_count += len(recipe.steps)
        return start


@functools.lru_cache(_REMEMBERED_PROGRAMS)
def _move_recipe(op: str, shape: Shape, dtype: DType) -> Recipe:
    inputs, outputs = (Input("a", dtype, shape, 0, 0),), (Output("a", shape, dtype),)
    return Recipe.of(Step(op, b"", inputs, (), outputs, (), ()), op)


@functools.lru_cache(_REMEMBERED_PROGRAMS)
def _program(
    links: tuple[_Link, ...],
    parameters: tuple[Parameter, ...],
    fetch: frozenset[OutputName],
    keep: frozenset[OutputName],
) -> tuple[Program, tuple[str, ...]]:
    spliced, labels = _splice(links)
    steps = list(spliced)
    for number in {number for number, _ in fetch | keep}:
        names = [output.name for output in steps[number].outputs]
        steps[number] = steps[number]._replace(
            fetch=tuple(name for name in names if (number, name) in fetch),
            keep=tuple(name for name in names if (number, name) in keep),
        )
    return Program(tuple(steps), parameters, True), labels


def _splice(links: Sequence[_Link]) -> tuple[tuple[Step, ...], tuple[str, ...]]:
    steps: list[Step] = []
    labels: list[str] = []
    for recipe, sources in links:
        start = len(steps)
        for step in recipe.steps:
            inputs = []
            for each in step.inputs:
                own = each.source
                source = sources[own] if isinstance(own, int) else (start + own[0], own[1])
                inputs.append(each._replace(source=source))
            steps.append(step._replace(inputs=tuple(inputs)))
        labels += recipe.labels
    return tuple(steps), tuple(labels)
