"""What the server says about a call, and about itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Progress = Callable[[int, int], object]
"""Is told how many of a batch's matrices are done, and how many it has."""


class Failure(NamedTuple):
    """One failed matrix.

    `cause` is "singular", "not_positive_definite", "no_convergence", "not_finite",
    "invalid_pivots" or "overflow". `position` is its index in the broadcast batch.
    """

    position: tuple[int, ...]
    cause: str
    info: int


@dataclass(frozen=True)
class CallReport:
    """How a call was served. A large call travels in parts, each an RPC of its own."""

    devices: tuple[str, ...]
    """Those that computed some of the answer, such as "cuda:0" or "cpu"."""
    attempts: int
    """1, and 1 more for each worker lost under the part that lost the most."""
    retries: int
    """How often the client had to send a part again."""
    parts: int
    queue_seconds: float
    """Summed over the parts, which overlap, like `compute_seconds`."""
    compute_seconds: float
    wall_seconds: float
    request_ids: tuple[str, ...]
    """The parts' names in the server's log."""
    info: NDArray[np.int32] | None
    """As LinAlgError.info, or None if no matrix failed. A pipeline's is its first failed step's."""
    verified: bool = False
    """Whether the server checked every matrix that has an answer, and all of them passed."""


@dataclass(frozen=True)
class WorkerStatus:
    """One entry of the server's --devices. A pid is 0 while there is no such process."""

    device: str
    worker: int
    state: str
    """One of starting, ready, draining, faulted and quarantined."""
    pid: int
    standby_pid: int
    restarts: int
    uuid: str
    model: str
    last_error: str
    next_retry_seconds: float | None
    device_tensor_bytes: int = 0
    """What the tensors that live on its GPU alone hold there."""


@dataclass(frozen=True)
class Status:
    serving: bool
    queued_calls: int
    rescue_pid: int
    workers: tuple[WorkerStatus, ...]
    resident_tensors: int
    resident_bytes: int
    """Of those resident tensors that lie on the host."""
    device_tensors: int = 0
    """The others, which live on a GPU alone."""
    device_tensor_bytes: int = 0


@dataclass(frozen=True)
class Limits:
    """What one call, and all calls together, may ask of a server."""

    host_memory_bytes: int
    max_message_bytes: int
    max_calls: int
    max_matrices: int
    max_flops: float
    max_rank: int
    admission_wait_seconds: float
    transfer_timeout_seconds: float
    job_timeout_seconds: float
    max_connections: int
    max_streams_per_connection: int
    transport_memory_bytes: int
    max_shared_buffers: int
    resident_memory_bytes: int
    max_handles: int
    default_ttl_seconds: float
    max_ttl_seconds: float
    max_pipeline_steps: int
    max_many_call_bytes: int = 0
    program_cache_bytes: int = 0
    device_memory_bytes: int = 0
    max_mixed_items: int = 0


@dataclass(frozen=True)
class ServerInfo:
    version: str
    limits: Limits
    operations: tuple[str, ...]
    advertise_address: str
    shares_any_call: bool = False
    array_steps: tuple[str, ...] = ()
    knows_device_memory: bool = False
