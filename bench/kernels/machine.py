"""What the table says about the GPU."""

from __future__ import annotations

import os
import re
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from bench.kernels.arrays import Arrays

_COPY_BYTES = 1 << 30
_COPIES = 9


@dataclass(frozen=True)
class Machine:
    gpu: str
    driver: str
    cuda: str
    cores: int
    # Of a copy within the device, counting the bytes read and the bytes written.
    bytes_per_second: float


def survey(arrays: Arrays) -> Machine:
    """`arrays` must be PyTorch's, and the GPU otherwise idle."""
    torch = arrays.xp
    source = arrays.normal((_COPY_BYTES // 4,), "float32", seed=0)
    target = torch.empty_like(source)
    times = []
    for _ in range(_COPIES):
        arrays.synchronize()
        start = time.perf_counter()
        target.copy_(source)
        arrays.synchronize()
        times.append(time.perf_counter() - start)
    return Machine(
        gpu=torch.cuda.get_device_name(0),
        driver=_driver_version(),
        cuda=str(torch.version.cuda),
        cores=len(os.sched_getaffinity(0)),
        bytes_per_second=2 * _COPY_BYTES / statistics.median(times),
    )


def _driver_version() -> str:
    try:
        text = Path("/proc/driver/nvidia/version").read_text()
    except OSError:
        return "unknown"
    match = re.search(r"\d{3,}(\.\d+)+", text)
    return match[0] if match else "unknown"
