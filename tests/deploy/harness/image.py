"""Builds and runs the image through scripts/image."""

import contextlib
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deploy.harness.tools import run
from support.environment import ROOT, bin_dir

SCRIPT = ROOT / "scripts/image"
_TOOLS = ROOT / ".deps/image"

# What buildah and mmdebstrap use of root's powers, by their bits in /proc/self/status.
_CAPABILITIES = {
    "CHOWN": 0,
    "DAC_OVERRIDE": 1,
    "FOWNER": 3,
    "FSETID": 4,
    "KILL": 5,
    "SETGID": 6,
    "SETUID": 7,
    "SETPCAP": 8,
    "NET_BIND_SERVICE": 10,
    "SYS_CHROOT": 18,
    "SYS_ADMIN": 21,
    "MKNOD": 27,
    "SETFCAP": 31,
}
# A sandbox can refuse these even to a root that has every capability.
_TRIAL = """
mkdir "$1/trial" && mknod "$1/trial/null" c 1 3 && chown 10001:10001 "$1/trial/null" &&
cp /bin/true "$1/trial" && "$1/trial/true" && mount --rbind /proc "$1/trial" &&
mount -t tmpfs none "$1/trial" && chroot --userspec=10001:10001 / true
"""


def why_it_cannot_be_built(folder: Path) -> str | None:
    """What this machine lacks to build an image in `folder`. It runs nothing of ours."""
    if os.geteuid() != 0:
        return "it needs root"
    for program in ("apt-get", "perl", "unshare"):
        if not shutil.which(program):
            return f"it needs {program}"
    if not Path("/usr/share/keyrings/debian-archive-keyring.gpg").exists():
        return "it needs the package debian-archive-keyring"
    held = int(Path("/proc/self/status").read_text().partition("CapEff:")[2].split()[0], 16)
    if missing := [name for name, bit in _CAPABILITIES.items() if not held >> bit & 1]:
        return f"root lacks the capabilities {', '.join(missing)}"
    trial = run("unshare", "--mount", "--uts", "sh", "-c", _TRIAL, "sh", folder, check=False)
    return f"root is confined: {trial.stderr.strip()}" if trial.returncode else None


@dataclass(frozen=True)
class Image:
    name: str
    settings: dict[str, str]

    @property
    def env(self) -> dict[str, str]:
        """For the script and for buildah."""
        return {
            **os.environ,
            **self.settings,
            "LINALGD_IMAGE": self.name,
            "CONTAINERS_HELPER_BINARY_DIR": str(_TOOLS / "lib/podman"),
        }

    def config(self) -> dict[str, Any]:
        inspect = (_TOOLS / "bin/buildah", "inspect", "--type=image", self.name)
        return json.loads(run(*inspect, env=self.env).stdout)["Docker"]["config"]

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        """Runs a program of the image, in a container of its own."""
        return run(SCRIPT, "exec", "--", *command, env=self.env, check=False)


@contextlib.contextmanager
def quick_image(folder: Path) -> Iterator[Image]:
    """The Dockerfile's last stage around the programs under test, in a store of its own."""
    storage = folder / "storage.conf"
    storage.write_text(
        f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/store"\nrunroot = "{folder}/run"\n'
    )
    settings = {"CONTAINERS_STORAGE_CONF": str(storage), "LINALGD_BIN_DIR": str(bin_dir())}
    image = Image("linalgd:quick", settings)
    try:
        run(SCRIPT, "build", "--quick", env=image.env, timeout=900)
        yield image
    finally:
        shutil.rmtree(folder / "store", ignore_errors=True)
