"""inv of a device tensor, whose result stays on the device too."""

from __future__ import annotations

import time

import numpy as np

from bench.kernels.arrays import NumpyArrays
from bench.kernels.operations import Row, judge
from bench.service.ours import Service
from bench.service.problems import WrongAnswerError
from bench.service.served import check_served

ORDER = 32
_CALLS = 12


def time_inverses(service: Service, batch: int) -> list[float]:
    """The calls follow each other as in a loop, and their answers are checked afterwards."""
    a = np.random.default_rng(0).standard_normal((batch, ORDER, ORDER))
    with service.client(local=True) as client:
        h = client.upload(a, on_device=True)
        # These leave the slabs that a loop would use again.
        for unused in [client.inv(h, keep=True, on_device=True) for _ in range(_CALLS)]:
            client.release(unused)
        times, answers = [], []
        for _ in range(_CALLS):
            start = time.perf_counter()
            answers.append(client.inv(h, keep=True, on_device=True))
            times.append(time.perf_counter() - start)
            check_served(service, client)
        if service.device != "cpu" and client.status().device_tensors != _CALLS + 1:
            raise WrongAnswerError("the tensors are not on the device alone")

        right, answer = None, np.empty_like(a)
        for handle in answers:
            client.download(handle, out=answer)
            if right is None or not np.array_equal(answer, right):
                row, right = Row("inv", "float64", ORDER, ORDER), answer.copy()
                verdict = judge(NumpyArrays(), row, {"a": a}, {"inverse": right})
                if not verdict.right:
                    raise WrongAnswerError(f"inv has the ratio {verdict.ratio:.3g}")
    return times
