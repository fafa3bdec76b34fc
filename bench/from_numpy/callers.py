"""The three ways to get the answer. Each returns a call's median time in seconds."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from bench.from_numpy.problem import Problem
from bench.kernels.arrays import Array
from bench.kernels.operations import Row
from bench.service.ours import Service
from bench.service.served import check_no_restart, check_served
from bench.service.timing import Work

# Each figure takes a warm-up, and then three calls or as many as fit into this.
_SECONDS = 0.5


def time_service(service: Service, row: Row, batch: int) -> float:
    problem = Problem(row, batch)
    with service.client() as client:
        function = _function(client, row)

        def check(answer: Sequence[Array]) -> None:
            check_served(service, client)
            problem.check(answer)

        seconds = Work(lambda: function(problem.a), check).median(_SECONDS)
    check_no_restart(service)
    return seconds


def start_torch(device: str) -> str | None:
    """Returns PyTorch's version. Only a run on the CPU may go without it."""
    try:
        import torch
    except ImportError:
        if device == "cpu":
            return None
        raise
    torch.linalg.svd(torch.eye(2, device=device))[0].cpu()
    return str(torch.__version__)


def time_torch(device: str, row: Row, batch: int) -> float:
    import torch

    problem, function = Problem(row, batch), _function(torch.linalg, row)

    def call() -> list[Array]:
        return [output.cpu().numpy() for output in function(torch.from_numpy(problem.a).to(device))]

    return Work(call, problem.check).median(_SECONDS)


def time_numpy(threads: int, row: Row, batch: int) -> float:
    """Each thread takes a share of the batch. Joining the shares is not timed."""
    problem, function = Problem(row, batch), _function(np.linalg, row)
    shares = np.array_split(problem.a, min(threads, batch))

    def check(answers: Sequence[Sequence[Array]]) -> None:
        problem.check([np.concatenate(pieces) for pieces in zip(*answers, strict=True)])

    with ThreadPoolExecutor(threads) as pool:
        return Work(lambda: list(pool.map(function, shares)), check).median(_SECONDS)


def _function(library: Any, row: Row) -> Callable[[Array], Any]:
    options = {"full_matrices": False} if row.op == "svd" else {}
    return functools.partial(getattr(library, row.op), **options)
