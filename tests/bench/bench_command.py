"""Runs bench/run, and reads its tables."""

import subprocess
import sys

from support.environment import ROOT, bin_dir
from support.server import clean_environment


def run(*arguments, programs=None):
    return subprocess.run(
        [ROOT / "bench" / "run", *arguments],
        capture_output=True,
        text=True,
        timeout=240,
        env=clean_environment(
            {"LINALGD_BIN_DIR": str(programs or bin_dir()), "PYTHON": sys.executable}
        ),
    )


def rows(markdown, table=0):
    """The cells below the header of one table. Without any table there are none."""
    tables = [block for block in markdown.split("\n\n") if block.startswith("|")]
    lines = tables[table].splitlines()[2:] if tables else []
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]
