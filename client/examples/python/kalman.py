"""Steps a Kalman filter for many tracks, on the server whose address is the first argument.

Each track has a position and a velocity in space, of which the position is measured. States and
covariances stay on the server. A step is one call: measurements go in, and estimates come out.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import linalgd
from linalgd.results import Array

STATES, MEASURED = 6, 3
SECONDS = 0.02
NOISE = 0.5


class Model(NamedTuple):
    """Motion `f` with noise `q`, and measurement `h` with noise `r`."""

    f: Any
    q: Any
    h: Any
    r: Any


MODEL = Model(
    f=np.kron([[1, SECONDS], [0, 1]], np.eye(3)),
    q=np.kron([[SECONDS**3 / 3, SECONDS**2 / 2], [SECONDS**2 / 2, SECONDS]], np.eye(3)),
    h=np.eye(MEASURED, STATES),
    r=NOISE**2 * np.eye(MEASURED),
)


class Filter:
    """From states `x` (tracks, 6) and covariances `cov` (tracks, 6, 6)."""

    def __init__(self, client: linalgd.Client, x: Array, cov: Array) -> None:
        self._client = client
        self._model = Model(*map(client.upload, MODEL))
        self.x, self.cov = client.upload(x), client.upload(cov)

    def step(self, z: Array) -> Array:
        """The states after the measurements `z` (tracks, 3)."""
        f, q, h, r = self._model
        with self._client.pipeline() as p:
            # These steps need no measurement, so the server runs them while `z` is on its way.
            x = p.matmul(self.x, f, trans_b="T")
            cov = p.matmul(p.matmul(f, self.cov), f, trans_b="T", c=q)
            cross = p.matmul(cov, h, trans_b="T")
            gain_t = p.solve(p.matmul(h, cross, c=r), p.matmul(h, cov))
            cov = p.matmul(cross, gain_t, alpha=-1, c=cov, keep=True)

            surprise = p.matmul(x, h, trans_b="T", alpha=-1, c=z).reshape(-1, 1, MEASURED)
            x = p.matmul(surprise, gain_t, c=x.reshape(-1, 1, STATES), keep=True).reshape(
                -1, STATES
            )
            p.fetch(x)
        # The handles of the step before are dropped here, which releases them.
        self.x, self.cov = x.handle, cov.handle
        return x.array


def local_step(
    x: Any, cov: Any, z: Any, model: Model = MODEL, solve: Callable[..., Any] = np.linalg.solve
) -> tuple[Any, Any]:
    """The same step in this process."""
    f, q, h, r = model
    x, cov = x @ f.T, f @ cov @ f.T + q
    surprise, cross = z - x @ h.T, cov @ h.T
    gain_t = solve(h @ cross + r, h @ cov)
    return x + (surprise[:, None] @ gain_t)[:, 0], cov - cross @ gain_t


def first_guess(rng: np.random.Generator, tracks: int) -> tuple[Array, Array]:
    """Each track has a covariance of its own."""
    spread = rng.standard_normal((tracks, STATES, STATES))
    return rng.standard_normal((tracks, STATES)), spread @ spread.swapaxes(1, 2) + np.eye(STATES)


def main(address: str = "localhost:50051", tracks: str = "100000", steps: str = "10") -> None:
    rng = np.random.default_rng(0)
    x, cov = first_guess(rng, int(tracks))
    truth = x + rng.standard_normal(x.shape)

    with linalgd.Client(address, timeout=120) as client:
        remote = Filter(client, x, cov)
        for _ in range(int(steps)):
            truth = truth @ MODEL.f.T
            z = rng.normal(truth[:, :MEASURED], NOISE)
            x, cov = local_step(x, cov, z)
            np.testing.assert_allclose(remote.step(z), x, rtol=0, atol=1e-10)
        np.testing.assert_allclose(client.download(remote.cov), cov, rtol=0, atol=1e-10)
    print(f"{steps} steps of {tracks} tracks match NumPy")


if __name__ == "__main__":
    main(*sys.argv[1:])
