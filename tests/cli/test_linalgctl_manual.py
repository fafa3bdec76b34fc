"""The commands in linalgctl's manual print what it shows."""

import os
import re
import subprocess

import pytest

from support.environment import ROOT, bin_dir
from support.server import clean_environment


@pytest.mark.skipif(not (ROOT / "docs").is_dir(), reason="needs the source tree")
def test_the_samples(shared_server, tmp_path):
    page = (ROOT / "docs/linalgctl.md").read_text(encoding="utf-8")
    transcript = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    samples = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", transcript, re.MULTILINE)
    assert samples
    path = f"{bin_dir()}:{os.environ['PATH']}"
    env = clean_environment({"PATH": path, "LINALGD_SERVER": shared_server.address})
    for command, shown in samples:
        printed = subprocess.check_output(
            ["bash", "-c", command], cwd=tmp_path, env=env, stderr=subprocess.STDOUT, text=True
        )
        assert printed == shown, command
