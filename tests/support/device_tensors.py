"""A server whose GPU keeps tensors: the real one if the tests have one, or else the emulator."""

import contextlib
import os
from pathlib import Path

from support import emulator, environment
from support.arrays import whole_numbers
from support.server import wait_until

MIB = 1 << 20
SLAB = 2 * MIB


def gpu_settings():
    return {"devices": environment.device()} if environment.on_gpu() else emulator.settings()


def large(rng):
    """The smallest tensor that lives on a device. Sums and products of its entries are exact."""
    return whole_numbers(rng, (512, 16, 16))


def slab_bytes(server, kind, **labels):
    return server.metric("linalgd_device_slab_bytes", kind=kind, **labels)


def device_files(pid):
    """How many descriptors and mappings a process has of a GPU's driver, or of emulated slabs."""
    names = Path(f"/proc/{pid}/maps").read_text().splitlines()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(os.readlink(link))
    return sum("/dev/nvidia" in name or "/memfd:GPU-" in name for name in names)


def wait_until_empty(server):
    wait_until(lambda: slab_bytes(server, "held") == 0, "the slabs to be given back")
