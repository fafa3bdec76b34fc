"""The environment variables that steer the tests."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def bin_dir() -> Path:
    """The folder that holds linalgd, linalgctl and the workers."""
    return Path(os.environ.get("LINALGD_BIN_DIR") or ROOT / "build" / "bin").resolve()


def device() -> str:
    """The device under test: "cpu" or "cuda:N"."""
    return os.environ.get("LINALGD_TEST_DEVICE") or "cpu"


def on_gpu() -> bool:
    return device() != "cpu"


def large_enabled() -> bool:
    return os.environ.get("LINALGD_TEST_LARGE") == "1"


def in_ci() -> bool:
    """In CI a missing tool fails a test that would otherwise be skipped."""
    return os.environ.get("CI") == "true"


def matrices_dir() -> Path | None:
    """The folder of public matrices, if one is named."""
    folder = os.environ.get("LINALGD_TEST_MATRICES")
    return Path(folder) if folder else None
