"""What the table says about the GPU."""

from __future__ import annotations

import os
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.kernels.arrays import Arrays

_COPY_BYTES = 1 << 30
_PRODUCT_ORDER = 4096
_CALLS = 7


@dataclass(frozen=True)
class Machine:
    gpu: str
    driver: str
    cuda: str
    cores: int
    # Of a copy within the device, counting the bytes read and the bytes written.
    bytes_per_second: float
    # Of a large matrix product, by real type.
    flops_per_second: dict[str, float]


def survey(arrays: Arrays) -> Machine:
    """`arrays` must be PyTorch's, and the GPU otherwise idle."""
    torch = arrays.xp
    source = arrays.normal((_COPY_BYTES // 4,), "float32", seed=0)
    target = torch.empty_like(source)
    return Machine(
        gpu=torch.cuda.get_device_name(0),
        driver=_driver_version(),
        cuda=str(torch.version.cuda),
        cores=len(os.sched_getaffinity(0)),
        bytes_per_second=2 * _COPY_BYTES / _seconds(arrays, lambda: target.copy_(source)),
        flops_per_second={dtype: _flops(arrays, dtype) for dtype in ("float32", "float64")},
    )


def _flops(arrays: Arrays, dtype: str) -> float:
    a = arrays.normal((_PRODUCT_ORDER, _PRODUCT_ORDER), dtype, seed=0)
    return 2 * _PRODUCT_ORDER**3 / _seconds(arrays, lambda: a @ a)


def _seconds(arrays: Arrays, call: Callable[[], object]) -> float:
    times = []
    for _ in range(_CALLS):
        arrays.synchronize()
        start = time.perf_counter()
        call()
        arrays.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _driver_version() -> str:
    try:
        text = Path("/proc/driver/nvidia/version").read_text()
    except OSError:
        return "unknown"
    match = re.search(r"\d{3,}(\.\d+)+", text)
    return match[0] if match else "unknown"
