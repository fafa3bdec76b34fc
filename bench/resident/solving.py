"""lu_solve for one vector, against a factor that is resident and one that is sent."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bench.kernels.arrays import Array
from bench.service.ours import Service
from bench.service.problems import WrongAnswerError
from bench.service.served import check_served
from bench.service.timing import Work

_SECONDS = 1.0
# LAPACK's own bound on |b - a x| / (|a| |x| eps).
_MOST_RATIO = 30


class Solved(NamedTuple):
    """Each call's seconds."""

    resident: list[float]
    sent: list[float]


def time_solves(service: Service, order: int) -> Solved:
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-1, 1, (order, order)), rng.standard_normal(order)
    right: list[Array] = []
    scale = np.linalg.norm(a, 1) * np.finfo(a.dtype).eps

    with service.client() as client:

        def check(x: Array) -> None:
            check_served(service, client)
            if not any(np.array_equal(x, known) for known in right):
                # Not by BLAS, whose threads would still spin during the next call.
                ratio = abs(b - np.einsum("ij,j", a, x)).sum() / (scale * abs(x).sum())
                if not ratio <= _MOST_RATIO:
                    raise WrongAnswerError(f"lu_solve has the ratio {ratio:.3g}")
                right.append(x)

        def times(*factors: Array) -> list[float]:
            work = Work(lambda: client.lu_solve(factors[0], factors[1], b), check)
            work.warm_up(_SECONDS)
            return work.times(_SECONDS)

        kept = client.lu_factor(a, keep=True)
        return Solved(times(*kept), times(*map(client.download, kept)))
