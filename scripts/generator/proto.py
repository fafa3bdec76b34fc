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
    presence = "optional " if field.required or field.default != 0 else ""
    return presence + _TYPES.get(field.type, field.type)
