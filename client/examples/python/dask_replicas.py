"""Spreads a Dask array of matrices over the replicas whose addresses are the arguments.

Each of Dask's processes makes its own blocks and sends them itself, so no process ever holds the
whole array. A client travels to those processes as a pickle of its settings.
"""

import sys
from collections.abc import Sequence

import dask.array as da
import numpy as np

import linalgd
from linalgd.results import Array

BLOCKS, MATRICES_IN_A_BLOCK, ORDER = 8, 2_000, 16


def singular_values(
    block: Array, replicas: Sequence[linalgd.Client], block_id: tuple[int, ...]
) -> Array:
    """Dask fills in `block_id`, the block's place in the array."""
    return replicas[block_id[0] % len(replicas)].svdvals(block)


def main(*addresses: str) -> None:
    replicas = [linalgd.Client(address, timeout=60) for address in addresses or ["localhost:50051"]]
    rng = da.random.default_rng(0)  # type: ignore[no-untyped-call]
    # Only the batch is divided, since a block must hold whole matrices.
    a = rng.standard_normal(
        (BLOCKS * MATRICES_IN_A_BLOCK, ORDER, ORDER), chunks=(MATRICES_IN_A_BLOCK, -1, -1)
    )
    # With `meta`, Dask need not make a trial call to learn the type of the result.
    s = a.map_blocks(singular_values, replicas=replicas, drop_axis=2, meta=np.empty((0, 0)))

    # The squares of a matrix's singular values add up to those of its entries.
    agrees = da.isclose((s**2).sum(axis=1), (a**2).sum(axis=(1, 2)), rtol=1e-12, atol=0)
    count = agrees.sum().compute(scheduler="processes", num_workers=2)
    print(f"{count} of {len(a)} matrices have the right singular values")


if __name__ == "__main__":
    main(*sys.argv[1:])
