"""The C++ spelling of options, planners and dispatch, for the server and the workers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from generator.description import Condition, Form, Operation, Option, Term, camel

_TYPES = {
    "flag": "bool",
    "integer": "int64_t",
    "number": "double",
    "integers": "OptionList<int64_t>",
    "numbers": "OptionList<double>",
}
_DTYPES = {
    "": "",
    "real": "RealOf(call.dtype()), ",
    "complex": "ComplexOf(call.dtype()), ",
    "int": "DType::kInt32, ",
}


class Routine(NamedTuple):
    family: str
    header: str
    function: str


def routine(op: Operation) -> Routine:
    return Routine(*op.routine.split())


def member(option: Option) -> str:
    """Its declaration in Options."""
    spelled = _TYPES.get(option.type, option.type)
    if spelled.startswith("OptionList"):
        room = f", {option.most}" if option.most else ""
        return f"{spelled[:-1]}{room}> {option.name};"
    if option.required or option.default is None:
        return f"std::optional<{spelled}> {option.name};"
    if option.choice is not None:
        first = option.choice.values[option.choice.default]["member"]
        return f"{spelled} {option.name} = {spelled}::{first};"
    return f"{spelled} {option.name} = {'false' if option.type == 'flag' else option.default};"


def operand(term: Term) -> str:
    """Its Parameter."""
    if term.optional:
        return f'{{"{term.name}", Role::kOptional}}'
    if len(term.axes) == 1:
        return f'{{"{term.name}", Role::{"kPivots" if term.kind == "int" else "kVector"}}}'
    return f'{{"{term.name}"}}'


def condition(each: Condition) -> str:
    option = each.option
    value = f"call.options().{option.name}"
    if option.choice is not None:
        return f"{value} == {option.type}::{option.choice.values[each.word]['member']}"
    return f"{value}.size > 0" if option.type in ("integers", "numbers") else value


def plan(op: Operation, form: Form) -> list[str]:
    """The statements that check the operands of one form, and declare its outputs and its cost."""
    rest = [f"{rule};" for rule in [*op.rules, *form.rules]]
    rest += [f"const int64_t j = {form.j};"] if form.j else []
    rest += [f"call.Become(Op::k{camel(form.variant.name)});"] if form.variant else []
    for term in form.outputs:
        axes = f"{{{', '.join(term.axes)}}}"
        if op.has_columns(term):
            axes = f"columns.After({{{', '.join(term.axes[:-1])}}})"
        rest.append(f'call.Output("{term.name}", {_DTYPES[term.kind]}{axes});')
    cost = [f".{name}_flops = {flops}" for name, flops in form.flops.items()]
    cost += [f".gpu_loop_seconds = {op.gpu_loop_seconds}"] if op.gpu_loop_seconds else []
    rest.append(f"call.SetCost({{{', '.join(cost)}}});")
    uses_k = any(re.search(r"\bk\b", statement) for statement in rest)
    return [*_operands(op, form), *(["const int64_t k = std::min(m, n);"] if uses_k else []), *rest]


def _operands(op: Operation, form: Form) -> Iterator[str]:
    known: set[str] = set()
    for index, term in enumerate(form.operands):
        statement = _declaration(op, index, term, known)
        yield f"if (call.Has({index})) {statement}" if term.optional else statement
        known.update(term.axes)


def _declaration(op: Operation, index: int, term: Term, known: set[str]) -> str:
    """An axis that is `known` is compared, and any other is given a name."""
    axes = term.axes
    if op.has_columns(term):
        return (
            f"const Columns columns = call.RightHandSide({index}, {axes[0]});"
            "const int64_t r = columns.count;"
        )
    match [axis in known for axis in axes], len(set(axes)):
        case [False], _:
            return f"const int64_t {axes} = call.Vector({index});"
        case [True], _:
            return f"call.VectorOfLength({index}, {axes});"
        case [False, False], 1:
            return f"const int64_t {axes[0]} = call.Square({index});"
        case [True, True], 1:
            return f"call.SquareOfOrder({index}, {axes[0]});"
        case [False, False], 2:
            return f"const auto [{axes[0]}, {axes[1]}] = call.Matrix({index});"
        case [True, False], _:
            return f"const int64_t {axes[1]} = call.MatrixWithRows({index}, {axes[0]}).cols;"
        case [False, True], _:
            return f"const int64_t {axes[0]} = call.MatrixWithColumns({index}, {axes[1]}).rows;"
    raise ValueError(f"{op.name}: the shape of `{term.name}` needs a planner by hand: `irregular`")


def cases(operations: list[Operation]) -> str:
    return " ".join(f"case Op::k{camel(op.name)}:" for op in operations)
