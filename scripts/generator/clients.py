"""The Python and C++ spelling of the clients' functions."""

from __future__ import annotations

from typing import NamedTuple

from generator.description import Condition, Form, Operation, Option, Parameter, Term


class Spelling(NamedTuple):
    type: str
    default: str
    reader: str = ""
    """The function of linalgd._program.arguments that checks such an argument."""


_PYTHON = {
    "flag": Spelling("bool", "False", "flag"),
    "integer": Spelling("int", "0", "integer"),
    "number": Spelling("float", "0", "real"),
    "integers": Spelling("Sequence[int]", "()", "integers"),
    "numbers": Spelling("Sequence[float]", "()", "reals"),
}
_CPP = {
    "flag": Spelling("bool", "false"),
    "integer": Spelling("int64_t", "0"),
    "number": Spelling("double", "0"),
    "integers": Spelling("const std::vector<int64_t>&", "{}"),
    "numbers": Spelling("const std::vector<double>&", "{}"),
}


def _words(signature: str) -> list[str]:
    return [word.strip() for word in signature.split(",")]


def python_parameters(op: Operation) -> list[Parameter]:
    """In the order of the signature. `UPLO` is NumPy's way to say `upper`."""
    known = op.parameters
    if "upper" in known:
        known["UPLO"] = Parameter("UPLO", known["upper"].field)
    names = _words(op.signature) if op.signature else list(op.parameters)
    return [known[name] for name in names if name != "*"]


def python_spelling(each: Parameter) -> Spelling:
    option = each.field
    if isinstance(option, Term):
        return Spelling("Value | None", "None") if option.optional else Spelling("Value", "")
    if each.name == "UPLO":
        return Spelling('Literal["L", "U"]', '"L"')
    if option.choice is not None:
        words = ", ".join(f'"{word}"' for word in option.choice.values)
        return Spelling(f"Literal[{words}]", f'"{option.choice.default}"')
    plain = _PYTHON[option.type]
    if option.required:
        return plain._replace(default="")
    if option.default is None:
        return plain._replace(type=f"{plain.type} | None", default="None")
    if each.is_complex:
        return Spelling("complex", str(option.default))
    default = "True" if each.name == option.opposite else str(option.default or plain.default)
    return plain._replace(default=default)


def python_signature(op: Operation, typed: bool = True, **narrowed: Spelling) -> str:
    spelled = []
    for each in python_parameters(op):
        annotation, default, _ = narrowed.get(each.name) or python_spelling(each)
        name = f"{each.name}: {annotation}" if typed else each.name
        spelled.append(f"{name}={default}" if default else name)
    if "*" in op.signature:
        spelled.insert(_words(op.signature).index("*"), "*")
    return ", ".join(spelled)


def python_overloads(op: Operation) -> list[tuple[str, Form]]:
    """The signatures without and with the option that adds an output, if there is one."""
    default = op.forms[-1]
    longer = [form for form in op.forms if len(form.outputs) > len(default.outputs)]
    if op.overloaded or not longer:
        return []
    (form,) = longer
    option = form.when[0].option
    off, on = Spelling("None", "None"), _PYTHON[option.type]._replace(default="")
    if option.type == "flag":
        off, on = Spelling("Literal[False]", "False"), Spelling("Literal[True]", "")
    return [
        (python_signature(op, True, **{option.name: spelling}), gives)
        for spelling, gives in ((off, default), (on, form))
    ]


def python_condition(each: Condition) -> str:
    option = each.option
    value = f'fields["{option.name}"]'
    if option.choice is not None:
        return f"{value} == pb.{option.choice.constant(each.word)}"
    return value if option.type == "flag" else f"{value} is not None"


def python_field(each: Parameter) -> str:
    """The checked value of the option that a parameter sets."""
    option, name = each.field, each.name
    assert isinstance(option, Option)
    if name == "UPLO":
        return 'arguments.choice("UPLO", UPLO, {"L": False, "U": True})'
    if name == "vector":
        return "not r"
    if option.choice is not None:
        return f'arguments.choice("{name}", {name}, {option.choice.prefix})'
    read = f'arguments.{_PYTHON[option.type].reader}("{name}", {name})'
    if option.default is None:
        return f"None if {name} is None else {read}"
    return f"not {read}" if name == option.opposite else read


def python_shapes(op: Operation, form: Form) -> str:
    """The string that describe() takes. Its placeholders are set by the lines before it."""

    def spell(term: Term) -> str:
        axes = f"{term.axes[:-1]}{{r}}" if op.has_columns(term) else term.axes
        return f"{term.name}:{axes}" + (f":{term.kind}" if term.kind else "")

    operands = [f"{{{t.name}_term}}" if t.optional else spell(t) for t in form.operands]
    text = f"{' '.join(operands)} -> {' '.join(map(spell, form.outputs))}"
    return f'{"f" if "{" in text else ""}"{text}"'


def python_result(forms: list[Form], element: str = "") -> str:
    """The type of what one of the forms returns, where each output is an `element`."""
    generic = f"[{element}]" if element else ""
    types = [
        f"results.{form.result_name}{generic}" if form.result_name else element or "Array"
        for form in reversed(forms)
    ]
    return " | ".join(dict.fromkeys(types))


def cpp_signature(op: Operation, defaults: bool) -> str:
    spelled = []
    for name in _words(op.cpp_signature) if op.cpp_signature else list(op.parameters):
        if name in op.parameters:
            kind, default, _ = _cpp_spelling(op.parameters[name])
        else:
            kind, name, default = f"const {name}&", "options", "{}"
        spelled.append(f"{kind} {name}" + (f" = {default}" if defaults and default else ""))
    return ", ".join(spelled)


def _cpp_spelling(each: Parameter) -> Spelling:
    option = each.field
    if isinstance(option, Term):
        return Spelling("Tensor", "{}" if option.optional else "")
    if option.choice is not None:
        return Spelling(
            f"v1::{option.type}", f"v1::{option.choice.constant(option.choice.default)}"
        )
    plain = _CPP[option.type]
    if option.required:
        return plain._replace(default="")
    if option.default is None and option.type not in ("integers", "numbers"):
        return Spelling(f"std::optional<{plain.type}>", "{}")
    if each.is_complex:
        return Spelling("std::complex<double>", str(option.default))
    default = "true" if each.name == option.opposite else str(option.default or plain.default)
    return plain._replace(default=default)


def cpp_statements(op: Operation) -> list[str]:
    """Those that fill `request` and its `message`."""
    statements = []
    for name, each in op.parameters.items():
        is_own = not op.cpp_signature or name in _words(op.cpp_signature)
        value, option = name if is_own else f"options.{name}", each.field
        if isinstance(option, Term):
            value = f"std::move({value})" if is_own else value
            statements.append(f'request.operands.emplace("{name}", {value});')
        elif each.is_complex:
            statements.append(f"message.set_{name}({value}.real());")
            statements.append(f"message.set_{name}_imag({value}.imag());")
            first = op.operands[0].name
            statements.append(f'if ({value}.imag() != 0) MakeComplex(request.operands["{first}"]);')
        elif option.type in ("integers", "numbers"):
            statements.append(f"message.mutable_{name}()->Assign({value}.begin(), {value}.end());")
        elif option.default is None:
            statements.append(f"if ({value}) message.set_{name}(*{value});")
        else:
            negation = "!" if name == option.opposite else ""
            statements.append(f"message.set_{option.name}({negation}{value});")
    return statements
