"""The server whose CUDA worker runs the GPU's kernels on the host."""

import pytest

from support import environment


def settings():
    """For a Server. The archive has no emulator, and a checkout must have one in CI."""
    folder = environment.bin_dir().parent / "emulated"
    is_archive = not (environment.ROOT / "CMakeLists.txt").exists()
    if not folder.is_dir() and (is_archive or not environment.in_ci()):
        pytest.skip(f"needs the emulated server in {folder}")
    return {"program": folder / "linalgd", "devices": "cuda:0"}
