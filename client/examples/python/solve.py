"""Solves a batch of systems, one of them singular, on the server whose address is the argument."""

import sys

import numpy as np

import linalgd


def show(done: int, total: int) -> None:
    print(f"{done} of {total} systems", file=sys.stderr)


def main(address: str = "localhost:50051") -> None:
    a = np.random.default_rng(0).standard_normal((20_000, 8, 8))
    a[7] = 0
    b = a.sum(axis=-1)  # So every x is all ones.

    with linalgd.Client(address, timeout=60) as client:
        try:
            x = client.solve(a, b, vector=True, progress=show)
        except linalgd.LinAlgError as error:
            print(error)
            x = error.result[error.info == 0]
    print(np.isclose(x, 1).all(axis=-1).sum(), "systems solved")


if __name__ == "__main__":
    main(*sys.argv[1:])
