"""The grid's multiples as an SVG chart, with one panel for each operation."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from xml.sax.saxutils import escape

from bench.kernels.operations import ORDERS
from bench.kernels.results import Run

# Mid-tones on no background, since an image cannot know the theme of the page that shows it.
_INK = "#747d87"
_COLOURS = {"float32": "#2f81e0", "float64": "#d9690f"}

_COLUMNS = 5
_LEFT, _TOP, _GAP_X, _GAP_Y, _BOTTOM = 62, 86, 18, 58, 48
_PANEL_WIDTH, _PANEL_HEIGHT, _INSET = 164, 170, 10
_TIMES = "\N{MULTIPLICATION SIGN}"

# By operation, type and order.
Multiples = Mapping[tuple[str, str, int], float]


def multiples_of(run: Run) -> Multiples:
    return {
        (result.case.row.op, result.case.row.dtype, result.case.row.n): result.multiple
        for result in run.results
        if result.case.part == "grid" and result.multiple
    }


def draw(multiples: Multiples, gpu: str) -> str:
    """Raises ValueError if there is no multiple."""
    if not multiples:
        raise ValueError("there is nothing to draw: no cell of a grid has a peer's time")
    ops = list(dict.fromkeys(op for op, _, _ in multiples))
    values = multiples.values()
    # Half the peers' speed is always in view, so that parity does not look like the bottom.
    span = math.log10(min(0.5, *values) / 1.2), math.log10(max(10, *values) * 1.3)

    width = _LEFT + _COLUMNS * (_PANEL_WIDTH + _GAP_X)
    height = _TOP + math.ceil(len(ops) / _COLUMNS) * (_PANEL_HEIGHT + _GAP_Y) - _GAP_Y + _BOTTOM
    title = f"How many times as fast as the fastest peer, on one {gpu}"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-family="sans-serif" font-size="12" '
        f'fill="{_INK}">',
        f"<title>{escape(title)}</title>",
        _text(_LEFT, 22, title, 'font-size="16" font-weight="bold"'),
        *_legend(),
        _text((_LEFT + width) / 2, height - 8, "Order of the matrices", 'text-anchor="middle"'),
    ]
    for index, op in enumerate(ops):
        line, column = divmod(index, _COLUMNS)
        x, y = _LEFT + column * (_PANEL_WIDTH + _GAP_X), _TOP + line * (_PANEL_HEIGHT + _GAP_Y)
        panel = _panel(op, multiples, span, labelled=column == 0)
        lines += [f'<g id="{op}" transform="translate({x} {y})">', *panel, "</g>"]
    return "\n".join([*lines, "</svg>", ""])


def _legend() -> Iterator[str]:
    for index, dtype in enumerate(_COLOURS):
        yield _marker(dtype, _LEFT + 4 + 80 * index, 42)
        yield _text(_LEFT + 14 + 80 * index, 46, dtype)
    peers = "The peers are those of PyTorch, CuPy and JAX that were timed; for eig, LAPACK."
    yield _text(_LEFT + 168, 46, peers)


def _panel(
    op: str, multiples: Multiples, span: tuple[float, float], *, labelled: bool
) -> Iterator[str]:
    low, high = span

    def x(order: int) -> float:
        share = math.log(order / ORDERS[0]) / math.log(ORDERS[-1] / ORDERS[0])
        return _INSET + share * (_PANEL_WIDTH - 2 * _INSET)

    def y(multiple: float) -> float:
        return _PANEL_HEIGHT * (high - math.log10(multiple)) / (high - low)

    yield _text(0, -8, op, 'font-size="13" font-weight="bold"')
    for power in range(math.ceil(low), math.floor(high) + 1):
        level, opacity = y(10.0**power), 0.25 if power else 1
        yield f'<path d="M0 {level:.1f}h{_PANEL_WIDTH}" stroke="{_INK}" opacity="{opacity}"/>'
        if labelled:
            yield _text(-6, level + 4, f"{10.0**power:,g}{_TIMES}", 'text-anchor="end"')
    for order in ORDERS[::2]:  # There is no room for all their labels.
        yield _text(x(order), _PANEL_HEIGHT + 15, str(order), 'text-anchor="middle" font-size="10"')
    for dtype, colour in _COLOURS.items():
        orders = [order for order in ORDERS if (op, dtype, order) in multiples]
        points = [(x(order), y(multiples[op, dtype, order])) for order in orders]
        path = " ".join(f"{a:.1f},{b:.1f}" for a, b in points)
        yield f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.6"/>'
        yield from (_marker(dtype, *point) for point in points)


def _marker(dtype: str, x: float, y: float) -> str:
    """The shape tells the types apart where colour does not."""
    fill = f'fill="{_COLOURS[dtype]}"'
    if dtype == "float32":
        return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.2" {fill}/>'
    return f'<path d="M{x:.1f} {y - 3.8:.1f}l3.8 3.8-3.8 3.8-3.8-3.8z" {fill}/>'


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(text)}</text>'
