"""scripts/demo, on the programs under test."""

import re
import subprocess

import pytest

from support import processes
from support.environment import ROOT, bin_dir
from support.server import clean_environment

DEMO = ROOT / "scripts" / "demo"

pytestmark = [
    pytest.mark.alone,
    pytest.mark.skipif(not DEMO.exists(), reason="the archive has no scripts/demo"),
]


def run_demo(devices, cwd):
    return subprocess.run(
        [DEMO, "--devices", devices],
        capture_output=True,
        text=True,
        timeout=120,
        cwd=cwd,
        env=clean_environment({"LINALGD_BIN_DIR": str(bin_dir())}),
    )


def test_the_demo_kills_a_worker_loses_no_call_and_leaves_no_process(tmp_path):
    result = run_demo("cpu", tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "array([2., 3.])" in result.stdout
    assert re.search(r"right answers: +[1-9]", result.stdout)
    assert re.search(r"failed or wrong: +0\n", result.stdout)
    assert re.search(r"recovery took: +[\d,.]+ ms", result.stdout)

    before, after = re.findall(r"cpu +ready +(\d+) +(\d+) +(\d+)", result.stdout)
    assert f"kill -9 {before[0]}," in result.stdout
    assert (after[0], after[2]) == (before[1], "1")
    assert not any(map(processes.is_alive, before[:2] + after[:2]))


def test_the_demo_fails_with_the_servers_words_if_that_cannot_start(tmp_path):
    result = run_demo("abacus", tmp_path)
    assert result.returncode == 1
    assert "is not cpu, cuda" in result.stderr
    assert "Traceback" not in result.stderr
