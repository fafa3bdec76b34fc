"""Six programs, each written once against the Array API.

Each module has a pure `step`, and a `make(scale, seed)` that returns a Problem. The scale
multiplies the number of tracks, k-points, blocks and so on, and leaves each matrix its order.
"""

from collections.abc import Callable
from functools import partial

from workloads import bands, imaging, process, receiver, shampoo, tracking
from workloads.problem import Problem

WORKLOADS: dict[str, Callable[..., Problem]] = {
    "tracking": tracking.make,
    "bands-48": bands.make,
    "bands-200": partial(bands.make, order=200),
    "shampoo": shampoo.make,
    "process": process.make,
    "receiver": receiver.make,
    "imaging": imaging.make,
}
