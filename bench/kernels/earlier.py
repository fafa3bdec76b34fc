"""The peers' figures from earlier runs, to compare with where no peer is timed now."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from bench.kernels import result_file
from bench.kernels.contenders import PEERS
from bench.kernels.results import Result


class Earlier:
    def __init__(self, paths: Sequence[Path]) -> None:
        runs = [result_file.read(path) for path in paths]
        self._cells = {
            result.case.key: result.cells
            for run in runs
            for result in run.results
            if result.fastest_peer
        }
        gpus = ", ".join(dict.fromkeys(run.machine.gpu for run in runs))
        files = ", ".join(path.name for path in paths)
        self.label = f"The peers' figures are from AN EARLIER RUN ({files}; {gpus}), not this one."

    def beside(self, result: Result) -> Result:
        peers = {k: v for k, v in self._cells.get(result.case.key, {}).items() if k in PEERS}
        return Result(result.case, result.cells | peers)
