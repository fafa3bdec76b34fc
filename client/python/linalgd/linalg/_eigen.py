"""Eigenproblems."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linalgd._default import default_client
from linalgd.linalg import _failures
from linalgd.linalg._operands import narrowed, squares, widened, wrapped
from linalgd.results import Array, EighResult, EigResult


def eigh(a: ArrayLike, UPLO: str = "L") -> EighResult[Any]:
    """The ascending eigenvalues and the eigenvectors of Hermitian matrices, from one triangle."""
    triangle, stack = _triangle(UPLO), squares(a)
    values, vectors = _run(default_client().eigh, np.linalg.eigh, stack, UPLO=triangle)
    return EighResult(narrowed(values, stack), wrapped(narrowed(vectors, stack), a))


def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Any:
    """The eigenvalues of `eigh` alone."""
    triangle, stack = _triangle(UPLO), squares(a)
    values = _run(default_client().eigvalsh, np.linalg.eigvalsh, stack, UPLO=triangle)
    return narrowed(values, stack)


def eig(a: ArrayLike) -> EigResult[Any]:
    """The eigenvalues and right eigenvectors, which are real where the installed NumPy's are."""
    stack = squares(a)
    values, vectors = _run(default_client().eig, np.linalg.eig, stack)
    if _comes_as_real(values, stack):
        values, vectors = values.real.copy(), vectors.real.copy()
    return EigResult(narrowed(values, stack), wrapped(narrowed(vectors, stack), a))


def eigvals(a: ArrayLike) -> Any:
    """The eigenvalues of `eig` alone."""
    stack = squares(a)
    values = _run(default_client().eigvals, np.linalg.eigvals, stack)
    return narrowed(values.real.copy() if _comes_as_real(values, stack) else values, stack)


def _run(
    on_server: Callable[..., Any], at_home: Callable[..., Any], stack: Array, **options: object
) -> Any:
    wide = widened(stack)
    return _failures.run(on_server, at_home, wide, heading=_failures.NO_EIGENVALUES, **options)


def _triangle(name: str) -> str:
    if name.upper() not in ("L", "U"):
        raise ValueError(f"`UPLO` is {name!r}; expected 'L' or 'U'")
    return name.upper()


def _comes_as_real(values: Array, stack: Array) -> bool:
    return stack.dtype.kind != "c" and _numpy_gives_real_eigenvalues() and not values.imag.any()


@functools.cache
def _numpy_gives_real_eigenvalues() -> bool:
    """NumPy 2.5 returns complex numbers always, and earlier ones only where they must."""
    return np.isrealobj(np.linalg.eigvals([[1.0]]))
