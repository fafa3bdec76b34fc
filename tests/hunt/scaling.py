"""Brings matrices near 1 by powers of two, so that judging them neither overflows nor rounds."""

from __future__ import annotations

import math

import numpy as np

from linalgd.results import Array

# Entries this far under the largest change no ratio, and their subnormal products are very slow.
_DUST = 2.0**-200


def _parts(a: Array) -> Array:
    return np.array(a, np.result_type(a, np.float64), order="C", ndmin=1).view(np.float64)


def times_two_to(a: Array, exponent: int) -> Array:
    """In double precision, and without dust: the result should be near 1."""
    parts = _parts(a)
    if exponent:
        np.ldexp(parts, exponent, out=parts)
    parts[abs(parts) < _DUST] = 0
    return parts.view(np.result_type(a, np.float64))


def near_one(a: Array) -> tuple[Array, int]:
    """`a` over 2 to the exponent that comes with it."""
    largest = max(abs(a.real).max(), abs(a.imag).max() if a.dtype.kind == "c" else 0)
    exponent = math.frexp(largest)[1]
    return times_two_to(a, -exponent), exponent
