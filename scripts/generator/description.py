"""Reads the description of the operations, and refuses one that contradicts itself."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

# Batch::Of() gives each operand one bit of a word.
MOST_OPERANDS = 32
OPTION_TYPES = ("flag", "integer", "number", "integers", "numbers")
_TERM = re.compile(r"(\w+)(\?)?:([a-z]{0,2})(?::(real|complex|int))?")


def camel(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


@dataclass(frozen=True)
class Choice:
    """An enum. Its values are numbered from 1, and the first is the default."""

    name: str
    doc: str
    values: dict[str, dict[str, str]]

    @property
    def prefix(self) -> str:
        return re.sub("(?<!^)(?=[A-Z])", "_", self.name).upper()

    @property
    def default(self) -> str:
        return next(iter(self.values))

    def constant(self, word: str) -> str:
        return f"{self.prefix}_{word.upper()}"


@dataclass(frozen=True)
class Option:
    name: str
    type: str
    doc: str = ""
    default: float | None = 0
    opposite: str = ""
    """The clients' name for the negation of a flag."""
    choice: Choice | None = None
    required: bool = False


@dataclass(frozen=True)
class Term:
    """An operand or an output: `s:k:real` is named s, has the axis k and is real."""

    name: str
    axes: str
    kind: str = ""
    optional: bool = False
    doc: str = ""


@dataclass(frozen=True)
class Form:
    """The shapes and the cost of an operation, when the option `when` has the value `word`."""

    operands: list[Term]
    outputs: list[Term]
    flops: dict[str, str]
    when: Option | None = None
    word: str = ""


@dataclass(frozen=True)
class Parameter:
    """An argument of a client's function."""

    name: str
    field: Term | Option
    is_complex: bool = False
    """It sets both `field` and the option of that name with `_imag`."""


@dataclass(frozen=True)
class Operation:
    name: str
    doc: str
    fields: list[Term | Option]
    forms: list[Form]
    """The last is the default."""
    routine: str
    check: str
    signature: str = ""
    cpp_signature: str = ""
    result: str | None = None
    failure: dict[str, str] = field(default_factory=dict)
    rules: list[str] = field(default_factory=list)
    gpu_loop_seconds: str = ""
    can_fail: bool = True
    spectral: bool = False
    irregular: bool = False
    overloaded: bool = False

    @property
    def operands(self) -> list[Term]:
        return [each for each in self.fields if isinstance(each, Term)]

    @property
    def options(self) -> list[Option]:
        return [each for each in self.fields if isinstance(each, Option)]

    @property
    def parameters(self) -> dict[str, Parameter]:
        """By name, in the order of the fields."""
        names = {each.name for each in self.fields}
        found = {}
        for each in self.fields:
            name = each.opposite or each.name if isinstance(each, Option) else each.name
            if not name.endswith("_imag"):
                found[name] = Parameter(name, each, f"{name}_imag" in names)
        return found

    def has_columns(self, term: Term) -> bool:
        """Whether the term's last axis is that of a right-hand side, which vectors lack."""
        return term.axes.endswith("r") and any(each.name == "vector" for each in self.options)


@dataclass(frozen=True)
class Function:
    """What a map does to each element."""

    name: str
    takes: int
    domain: str
    gives: str = "same"
    doc: str = ""


@dataclass(frozen=True)
class Description:
    choices: list[Choice]
    options: list[Option]
    """An option is `required` here if some operation requires it."""
    operations: list[Operation]
    functions: list[Function]


def read(operations_yaml: str, functions_yaml: str) -> Description:
    source = yaml.safe_load(operations_yaml)
    choices = {name: Choice(name, **keys) for name, keys in source["choices"].items()}
    options = {}
    for name, keys in source["options"].items():
        if keys["type"] not in (*OPTION_TYPES, *choices):
            raise ValueError(f"the option `{name}` has the unknown type {keys['type']!r}")
        options[name] = Option(name, choice=choices.get(keys["type"]), **keys)
    operations = []
    for name, keys in source["operations"].items():
        try:
            operations.append(_operation(name, dict(keys), options))
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{name}: {type(error).__name__}: {error}") from error
    required = {each.name for op in operations for each in op.options if each.required}
    shared = [replace(option, required=name in required) for name, option in options.items()]
    functions = [Function(name, **keys) for name, keys in yaml.safe_load(functions_yaml).items()]
    return Description(list(choices.values()), shared, operations, functions)


def _operation(name: str, keys: dict[str, Any], options: dict[str, Option]) -> Operation:
    default = _form(keys.pop("shapes"), keys.pop("flops", {}))
    forms = []
    for condition, other in keys.pop("unless", {}).items():
        option, _, word = condition.partition(" ")
        form = _form(other["shapes"], other.get("flops", default.flops))
        forms.append(replace(form, when=options[option], word=word))

    operands = {term.name: term for term in default.operands}
    required = keys.pop("required", [])
    fields: list[Term | Option] = []
    for key, doc in keys.pop("fields").items():
        if key in operands:
            fields.append(replace(operands[key], doc=doc or ""))
        else:
            option = options[key]
            fields.append(replace(option, doc=doc or option.doc, required=key in required))
    operation = Operation(name, fields=fields, forms=[*forms, default], **keys)
    for form in operation.forms:
        if [term.name for term in form.operands] != [term.name for term in operation.operands]:
            raise ValueError("`shapes` and `fields` must name the same operands in the same order")
    return operation


def _form(shapes: str, flops: dict[str, str]) -> Form:
    operands, outputs = ([_term(word) for word in side.split()] for side in shapes.split("->"))
    if len(operands) > MOST_OPERANDS:
        raise ValueError(f"it has more than {MOST_OPERANDS} operands")
    known = {axis for term in operands for axis in term.axes}
    known |= {"k"} if {"m", "n"} <= known else set()
    for term in outputs:
        if not known.issuperset(term.axes):
            raise ValueError(f"no operand gives the size of each axis of `{term.name}`")
    return Form(operands, outputs, flops)


def _term(word: str) -> Term:
    match = _TERM.fullmatch(word)
    if match is None:
        raise ValueError(f"{word!r} is no term such as a:mn, b?:nn or s:k:real")
    return Term(match[1], match[3], match[4] or "", bool(match[2]))
