"""The protobuf spelling of an operation's fields."""

from __future__ import annotations

from generator.description import Option, Term

# An operation's field in ComputeRequest is this plus its place in the description.
FIRST_OPERATION = 16

_TYPES = {
    "flag": "bool",
    "integer": "int64",
    "number": "double",
    "integers": "repeated int64",
    "numbers": "repeated double",
}


def type_of(field: Term | Option) -> str:
    if isinstance(field, Term):
        return "Tensor"
    # Without `optional`, a field that is not set could not be told from one that is 0.
    spelled = _TYPES.get(field.type, field.type)
    has_presence = (field.required or field.default != 0) and not spelled.startswith("repeated")
    return f"optional {spelled}" if has_presence else spelled
