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
    most: int | None = None
    """The items of a list, if that is not 16."""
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
class Condition:
    """That an option is set, or that a choice has the value `word`."""

    option: Option
    word: str = ""


@dataclass(frozen=True)
class Variant:
    """What runs in place of an operation, and of its fused kernels, when some option is set."""

    name: str
    routine: str
    check: str


@dataclass(frozen=True)
class Form:
    """The shapes and the cost of an operation, when all of `when` hold."""

    operands: list[Term]
    outputs: list[Term]
    flops: dict[str, str] = field(default_factory=dict)
    result: str | None = None
    """The name of Python's tuple, and then those of its fields unless they are the outputs'."""
    when: tuple[Condition, ...] = ()
    rules: list[str] = field(default_factory=list)
    j: str = ""
    """C++ for the size of the axis j, which the first option of `when` chooses."""
    variant: Variant | None = None

    @property
    def result_name(self) -> str | None:
        return self.result.split()[0] if self.result and len(self.outputs) > 1 else None

    @property
    def result_fields(self) -> list[str]:
        return (self.result or "").split()[1:] or [term.name for term in self.outputs]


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
    failure: dict[str, str] = field(default_factory=dict)
    rules: list[str] = field(default_factory=list)
    gpu_loop_seconds: str = ""
    can_fail: bool = True
    spectral: bool = False
    keeps_singular_factors: bool = False
    irregular: bool = False
    overloaded: bool = False

    @property
    def operands(self) -> list[Term]:
        return [each for each in self.fields if isinstance(each, Term)]

    @property
    def options(self) -> list[Option]:
        return [each for each in self.fields if isinstance(each, Option)]

    @property
    def has_second_cause(self) -> bool:
        return len(self.failure) > 1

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

    @property
    def runnable(self) -> list[Operation]:
        """The operations, and then each variant with the traits of its operation."""
        variants = {
            form.variant.name: replace(op, **vars(form.variant))
            for op in self.operations
            for form in op.forms
            if form.variant
        }
        return [*self.operations, *variants.values()]

    @property
    def results(self) -> dict[str, list[str]]:
        """The fields of each of Python's tuples."""
        forms = [form for op in self.operations for form in op.forms]
        return {form.result_name: form.result_fields for form in forms if form.result_name}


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
    shared = {"flops": keys.pop("flops", {}), "result": keys.pop("result", None)}
    default = _form(keys.pop("shapes"), **shared)
    forms = []
    for conditions, other in keys.pop("unless", {}).items():
        words = (condition.split() for condition in conditions.split(","))
        when = tuple(Condition(options[option], *word) for option, *word in words)
        forms.append(_form(**shared | other, when=when))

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


def _form(shapes: str, variant: dict[str, str] | None = None, **keys: Any) -> Form:
    operands, outputs = ([_term(word) for word in side.split()] for side in shapes.split("->"))
    if len(operands) > MOST_OPERANDS:
        raise ValueError(f"it has more than {MOST_OPERANDS} operands")
    known = {axis for term in operands for axis in term.axes}
    known |= {"k"} if {"m", "n"} <= known else set()
    known |= {"j"} if "j" in keys else set()
    for term in outputs:
        if not known.issuperset(term.axes):
            raise ValueError(f"no operand gives the size of each axis of `{term.name}`")
    return Form(operands, outputs, variant=Variant(**variant) if variant else None, **keys)


def _term(word: str) -> Term:
    match = _TERM.fullmatch(word)
    if match is None:
        raise ValueError(f"{word!r} is no term such as a:mn, b?:nn or s:k:real")
    return Term(match[1], match[3], match[4] or "", bool(match[2]))
