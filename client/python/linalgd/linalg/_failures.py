"""Turns the server's failed matrices into what NumPy raises or returns for them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from linalgd.errors import LinAlgError
from linalgd.results import Array

# Programs tell NumPy's errors apart by these words, so ours begin with them.
SINGULAR = "Singular matrix"
NOT_DEFINITE = "Matrix is not positive definite"
NO_EIGENVALUES = "Eigenvalues did not converge"
NO_SVD = "SVD did not converge"


def headed(error: LinAlgError, heading: str) -> LinAlgError:
    return LinAlgError(f"{heading}: {error}", error.info, error.result, error.failures)


def run(
    on_server: Callable[..., Any],
    at_home: Callable[..., Any],
    *stacks: Array,
    heading: str = "Factorization failed",
    **options: object,
) -> Any:
    """The result of `on_server`, with that of `at_home` for matrices that hold NaN or Inf.

    The server declines those. NumPy raises for some and answers others, by where the entry lies and
    by its build of LAPACK, so only NumPy itself can say which. Both functions get the `options`.
    """
    try:
        return on_server(*stacks, **options)
    except LinAlgError as error:
        if (error.info > 0).any():
            raise headed(error, heading) from None
        declined, result = np.asarray(error.info != 0), error.result

    stacks = tuple(np.broadcast_to(a, declined.shape + a.shape[-2:]) for a in stacks)
    answer = at_home(*(a[declined] for a in stacks), **options)
    if isinstance(result, tuple):
        return tuple(_filled(*pair, declined) for pair in zip(result, answer, strict=True))
    return _filled(result, answer, declined)


def _filled(output: Array, answer: Array, declined: Array) -> Any:
    output = np.asarray(output)
    output[declined] = answer
    return output[()]
