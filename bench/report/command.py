"""Makes a Markdown page of the suites' results, and draws their chart.

The files come from `bench/run kernels --suite ... --json FILE`. Where several have a cell, the
last one counts, with its own peers: no multiple is ever made from two runs. The page is
printed, unless --page names a file for it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench import flags
from bench.kernels import result_file
from bench.kernels.results import Run
from bench.kernels.suites import SUITES
from bench.report import chart, tables


def merge(paths: Sequence[Path]) -> Run:
    """Puts results in the suites' order. Raises ValueError."""
    runs = [result_file.read(path) for path in paths]
    for path, run in zip(paths, runs, strict=True):
        if run.quick:
            raise ValueError(f"{path} was timed with --quick")
        if run.machine.gpu != runs[0].machine.gpu:
            raise ValueError(f"{path} is from {run.machine.gpu}, not {runs[0].machine.gpu}")
    found = {result.case.key: result for run in runs for result in run.results if result.case.suite}
    results = [
        replace(found[case.key], case=case)
        for suite in SUITES.values()
        for case in suite
        if case.key in found
    ]
    if not results:
        raise ValueError("these files have no cell of a suite")
    versions = {name: version for run in runs for name, version in run.versions.items()}
    return Run(runs[-1].machine, versions, {}, results)


def main(arguments: Sequence[str]) -> int:
    parser = flags.parser_of("report", __doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--page", type=Path, metavar="MD", help="where to write the page")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="where to write the chart")
    options = parser.parse_args(arguments)
    try:
        run = merge(options.files)
        if options.chart:
            drawing = chart.draw(chart.multiples_of(run), run.machine.gpu)
            options.chart.write_text(drawing, encoding="utf-8")
        page = tables.to_markdown(run)
        if options.page:
            options.page.write_text(f"{page}\n", encoding="utf-8")
        else:
            print(page)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    return 0
