"""Protobuf's length-delimited fields, written and found without a copy of their content."""

from __future__ import annotations

import functools

from google.protobuf.message import DecodeError

from linalgd._program.call import REMEMBERED_SHAPES

# Protobuf's wire types.
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5


def field(number: int, content: bytes) -> bytes:
    """A field that holds an encoded message."""
    return prefix(number, len(content)) + content


@functools.lru_cache(REMEMBERED_SHAPES)
def prefix(number: int, length: int) -> bytes:
    """What precedes the `length` bytes of a field."""
    encoded = bytearray()
    for value in (number << 3 | _DELIMITED, length):
        while value > 0x7F:
            encoded.append(value & 0x7F | 0x80)
            value >>= 7
        encoded.append(value)
    return bytes(encoded)


def lift(message: memoryview, number: int) -> tuple[list[memoryview], bytes]:
    """Views of each occurrence of a length-delimited field, and the message without them."""
    lifted, rest, offset = [], [], 0
    while offset < len(message):
        tag, start = _read_varint(message, offset)
        if tag & 7 == _DELIMITED:
            length, start = _read_varint(message, start)
            end = start + length
        elif tag & 7 == _VARINT:
            end = _read_varint(message, start)[1]
        elif tag & 7 in (_FIXED64, _FIXED32):
            end = start + (8 if tag & 7 == _FIXED64 else 4)
        else:
            raise DecodeError(f"a field has wire type {tag & 7}")
        if end > len(message):
            raise DecodeError("a field is cut short")
        if tag == number << 3 | _DELIMITED:
            lifted.append(message[start:end])
        else:
            rest.append(message[offset:end])
        offset = end
    return lifted, b"".join(rest)


def last(occurrences: list[memoryview]) -> memoryview:
    """In protobuf the last occurrence of a field counts, and an absent one is empty."""
    return occurrences[-1] if occurrences else memoryview(b"")


def _read_varint(message: memoryview, offset: int) -> tuple[int, int]:
    value = 0
    for i, byte in enumerate(message[offset : offset + 10]):
        value |= (byte & 0x7F) << 7 * i
        if byte < 0x80:
            return value, offset + i + 1
    raise DecodeError("a number is cut short")
