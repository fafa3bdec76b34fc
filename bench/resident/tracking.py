"""The Kalman filter of client/examples/python/kalman.py, stepped in three ways."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from unittest import mock

import kalman
import numpy as np

import linalgd
from bench.kernels.arrays import Array
from bench.service.ours import Service
from bench.service.problems import WrongAnswerError
from bench.service.served import check_served
from linalgd._program.cutting import Cuts

# The measurements repeat after this many steps, so that making them takes no time.
_FRAMES = 7
_SAMPLED_TRACKS = 64
_TOLERANCE = 1e-10
_FEWEST_STEPS = 3


@dataclass(frozen=True)
class Run:
    """It ends early after `seconds`. A step starts no sooner than `period` after the last one."""

    tracks: int
    warm_up: int
    steps: int
    seconds: float = np.inf
    period: float = 0


@dataclass(frozen=True)
class Way:
    """How the steps travel. Each of `callers` threads has a client and a share of the tracks."""

    route: str
    """With "auto" the client chooses, and "unary" and "stream" overrule it."""
    callers: int
    chunk_bytes: int


@dataclass(frozen=True)
class Stepped:
    seconds: list[float]
    compute_seconds: float | None = None
    """The median of the server's own account."""


class Scene:
    def __init__(self, tracks: int) -> None:
        rng = np.random.default_rng(0)
        self.x, self.cov = kalman.first_guess(rng, tracks)
        self.frames = rng.standard_normal((_FRAMES, tracks, kalman.MEASURED))

    def time(self, step: Callable[[Array], list[Array]], run: Run) -> list[float]:
        """`step` returns the states in shares. Checks all of the first, and a sample of each."""
        sample = np.linspace(0, run.tracks - 1, _SAMPLED_TRACKS).astype(int)
        sampled, times, start, end = [], [], -np.inf, np.inf
        for index in range(run.warm_up + run.steps):
            if (pause := start + run.period - time.perf_counter()) > 0:
                time.sleep(pause)
            start = time.perf_counter()
            shares = step(self.frames[index % _FRAMES])
            times.append(time.perf_counter() - start)
            states = shares[0] if len(shares) == 1 else np.concatenate(shares)
            sampled.append(states[sample])
            if index == 0:
                _check(states, kalman.local_step(self.x, self.cov, self.frames[0])[0], index)
            if index == run.warm_up:
                end = start + run.seconds
            if start > end and index + 1 >= run.warm_up + _FEWEST_STEPS:
                break

        x, cov, frames = self.x[sample], self.cov[sample], self.frames[:, sample]
        for index, states in enumerate(sampled):
            x, cov = kalman.local_step(x, cov, frames[index % _FRAMES])
            _check(states, x, index)
        return times[run.warm_up :]


def time_service(service: Service, run: Run, way: Way) -> Stepped:
    scene = Scene(run.tracks)
    computing = []
    with contextlib.ExitStack() as stack:
        if way.route != "auto":
            chunk_bytes = way.chunk_bytes if way.route == "stream" else None

            def cut(client: object, program: Any, limits: object) -> Cuts:
                return Cuts(program, chunk_bytes=chunk_bytes)

            stack.enter_context(mock.patch.object(linalgd.Client, "_cut", cut))
        clients = [stack.enter_context(service.client()) for _ in range(way.callers)]
        shares = (np.array_split(array, way.callers) for array in (scene.x, scene.cov))
        filters = list(map(kalman.Filter, clients, *shares))
        each = map if way.callers == 1 else stack.enter_context(ThreadPoolExecutor(way.callers)).map

        def step_share(client: linalgd.Client, remote: kalman.Filter, z: Array) -> Array:
            states = remote.step(z)
            computing.append(check_served(service, client).compute_seconds)
            return states

        def step(z: Array) -> list[Array]:
            return list(each(step_share, clients, filters, np.array_split(z, way.callers)))

        return Stepped(scene.time(step, run), float(np.median(computing)))


def time_numpy(threads: int, run: Run) -> Stepped:
    """Each thread has a share of the tracks. Joining the shares is not timed."""
    scene = Scene(run.tracks)
    xs, covs = (np.array_split(array, threads) for array in (scene.x, scene.cov))

    with ThreadPoolExecutor(threads) as pool:

        def step(z: Array) -> list[Array]:
            stepped = list(pool.map(kalman.local_step, xs, covs, np.array_split(z, threads)))
            xs[:], covs[:] = zip(*stepped, strict=True)
            return xs

        return Stepped(scene.time(step, run))


def time_torch(device: str, run: Run) -> Stepped:
    """States and covariances stay on the device."""
    import torch

    def put(array: Array) -> Any:
        return torch.from_numpy(array).to(device)

    scene = Scene(run.tracks)
    model, x, cov = kalman.Model(*map(put, kalman.MODEL)), put(scene.x), put(scene.cov)

    def step(z: Array) -> list[Array]:
        nonlocal x, cov
        x, cov = kalman.local_step(x, cov, put(z), model, torch.linalg.solve)
        return [x.cpu().numpy()]

    return Stepped(scene.time(step, run))


def _check(states: Array, expected: Array, index: int) -> None:
    error = abs(states - expected).max()
    if not error <= _TOLERANCE:
        raise WrongAnswerError(f"step {index} of the filter is {error:.3g} away from NumPy's")
