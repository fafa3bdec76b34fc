"""Results as few characters: one line for each operation and type."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from bench.kernels.contenders import OURS
from bench.kernels.results import Result, Run, geometric_means, tally

LEGEND = (
    "Cells are ns/multiple, with >limit after a time that is too long for an H100 and <aim after a "
    "multiple that is short; ns(worst ratio) where there is no peer; WRONG or ERROR for ours."
)

_MOST_NOTES = 8
_NOTE_LENGTH = 150


def block(results: Sequence[Result]) -> str:
    """The results of one part and type, under a line that names the columns."""
    sizes = list(dict.fromkeys(result.case.size for result in results))
    lines: dict[str, dict[str, str]] = {}
    for result in results:
        lines.setdefault(result.case.row.op, {})[result.case.size] = _entry(result)
    first = results[0].case
    heading = " ".join(filter(None, ["#", first.part, first.row.dtype]))
    return "\n".join(
        [
            f"{heading}: {' | '.join(sizes)}",
            *(" ".join([op, *(line.get(s, "-") for s in sizes)]) for op, line in lines.items()),
        ]
    )


def ending(run: Run) -> str:
    """What went wrong, the means and the counts."""
    ours = [
        f"{result.case.title}: {result.cells[OURS].note}" for result in run.results if result.failed
    ]
    lines = [f"! {note}"[:_NOTE_LENGTH] for note in ours[:_MOST_NOTES]]
    if len(ours) > _MOST_NOTES:
        lines.append(f"! and {len(ours) - _MOST_NOTES} more")
    lines += [f"{name} did not start: {why}" for name, why in run.absent.items()]
    peers = Counter(
        f"{name} {result.case.row.op} {cell.outcome}"
        for result in run.results
        for name, cell in result.cells.items()
        if name != OURS and cell.outcome in ("wrong", "error")
    )
    if peers:
        lines.append("Left out: " + ", ".join(f"{what} x{n}" for what, n in peers.items()))
    lines += [
        f"Geometric mean, {found.mean.name}: {found.value:.3g} (aim {found.mean.aim:g}"
        f"{', SHORT' if found.short else ''}; {found.counted} of {found.cases} cells)"
        for found in geometric_means(run.results)
    ]
    return "\n".join([*lines, tally(run.results)])


def _entry(result: Result) -> str:
    ours = result.cells[OURS]
    if result.failed:
        return f"{_brief(ours.nanoseconds)}/WRONG" if ours.outcome == "wrong" else "ERROR"
    time = _brief(ours.nanoseconds)
    if result.case.limit and result.over_limit:
        time += f">{_brief(result.case.limit)}"
    if result.multiple is None:
        return f"{time}({ours.worst_ratio or 0:.2g})"
    mark = f"<{result.case.aim:g}" if result.under_aim else ""
    return f"{time}/{_brief(result.multiple)}{mark}"


def _brief(value: float) -> str:
    rounded = float(f"{value:.3g}")
    for scale, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if rounded >= scale:
            return f"{rounded / scale:g}{suffix}"
    return f"{rounded:g}"
