"""The sentences that the proto's comments, the clients' docs and the manual share."""

from __future__ import annotations

from generator.description import Form, Function, Operation, Option, Parameter, Term

_KINDS = {"": "", "real": "real ", "complex": "complex ", "int": "int32 "}
_OPERANDS = {1: "`a`", 2: "`a` and `b`", 3: "`a`, `b` and `c`"}
_DOMAINS = {
    "any": "of any type",
    "numbers": "of any type but bool",
    "ordered": "of any type that is not complex",
    "real": "of an integer or a real floating type",
    "bits": "of bool or an integer type",
    "floating": "as floating numbers",
    "real_floating": "as real floating numbers",
}


def shape(term: Term) -> str:
    return f"({', '.join(['...', *term.axes])})"


def outputs(op: Operation) -> list[str]:
    """A sentence for each form whose outputs differ, with the default first."""
    *others, default = op.forms
    sentences = [f"It returns {_terms(default.outputs)}."]
    for form in others:
        sentences.append(f"With {_condition(form)}, it returns {_terms(form.outputs)}.")
    return sentences


def failures(op: Operation) -> list[str]:
    if not op.can_fail:
        return ["NaN and Inf propagate, and no matrix fails."]
    ranges = ["i > 0"] if len(op.failure) == 1 else ["i in 1..n", "n + i"]
    return [f"info {i}: {text}." for i, text in zip(ranges, op.failure.values(), strict=False)]


def summary(op: Operation) -> list[str]:
    return [op.doc, " ".join(outputs(op)), *failures(op)]


def field(op: Operation, each: Term | Option) -> str:
    """What a field of the operation's message means."""
    if isinstance(each, Option):
        notes = [each.doc]
        notes += ["It has no default and must be set."] if each.required else []
        notes += [f"The default is {each.default}."] if each.default else []
        return " ".join(filter(None, notes))
    shapes = [_KINDS[each.kind] + shape(each)]
    for form in op.forms[:-1]:
        other = next(term for term in form.operands if term.name == each.name)
        if other.axes != each.axes:
            shapes.append(f"{shape(other)} with {_condition(form)}")
    shapes += ["vectors"] if op.has_columns(each) else []
    return f"{'Optional. ' if each.optional else ''}{', or '.join(shapes)}. {each.doc}".strip()


def parameter(op: Operation, each: Parameter) -> str:
    """What an argument of a client's function means."""
    option = each.field
    if isinstance(option, Term):
        return field(op, option)
    if each.is_complex:
        return "A real or a complex number."
    if each.name == "UPLO":
        return 'The triangle that is read, "L" or "U".'
    if each.name == option.opposite:
        return f"False sets `{option.name}`: {option.doc[0].lower()}{option.doc[1:]}"
    if option.choice is not None:
        words = (f'"{word}": {keys["doc"]}' for word, keys in option.choice.values.items())
        return " ".join([option.doc or option.choice.doc, *words])
    return field(op, option)


def function(each: Function) -> str:
    gives = "" if each.gives == "same" else f" The result is {each.gives}."
    return f"Takes {_OPERANDS[each.takes]} {_DOMAINS[each.domain]}.{gives} {each.doc}".strip()


def _condition(form: Form) -> str:
    return " and ".join(f"`{each.option.name}` {each.word}".strip() for each in form.when)


def _terms(terms: list[Term]) -> str:
    *first, last = (f"{_KINDS[term.kind]}`{term.name}` {shape(term)}" for term in terms)
    return f"{', '.join(first)} and {last}" if first else last
