"""Draws speeds as bars in SVG."""

import math
from html import escape
from typing import NamedTuple

TITLE = "Speed of fastshuffle, where the fastest peer's is 1"
# Middle tones with no background, since an image cannot see the theme of the page around it.
INK, FASTER, SLOWER = "#767d87", "#2f81f7", "#d9730d"
WIDTH, LEFT, RIGHT, TOP, ROW = 720, 160, 190, 36, 26
MOST_TICKS = 8


class Bar(NamedTuple):
    workload: str
    peer: str
    speed: float


def draw(bars: list[Bar]) -> str:
    longest = max(1, *(bar.speed for bar in bars))
    unit = (WIDTH - LEFT - RIGHT) / longest
    bottom = TOP + ROW * len(bars)
    shapes = [_text(LEFT, 20, TITLE, 'font-weight="600"')]
    for row, bar in enumerate(bars):
        y, length = TOP + ROW * row, bar.speed * unit
        colour = FASTER if bar.speed >= 1 else SLOWER
        shapes += [
            _text(LEFT - 10, y + 17, bar.workload, 'text-anchor="end"'),
            f'<rect x="{LEFT}" y="{y + 4}" width="{length:.1f}" height="18" fill="{colour}"/>',
            _text(LEFT + max(length, unit) + 8, y + 17, f"{bar.speed:.2f}x {bar.peer}"),
        ]
    step = math.ceil(longest / MOST_TICKS)
    for tick in 0, *range(1, int(longest) + 1, step):
        shapes.append(_text(LEFT + tick * unit, bottom + 18, str(tick), 'text-anchor="middle"'))
    shapes.append(
        f'<path d="M{LEFT + unit:.1f} {TOP}V{bottom + 4}M{LEFT} {bottom + 4}H{WIDTH - RIGHT}" '
        f'fill="none" stroke="{INK}" stroke-width="1.5"/>'
    )
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 26}" '
        f'viewBox="0 0 {WIDTH} {bottom + 26}" font-family="sans-serif" font-size="14" fill="{INK}">'
    )
    return "\n".join([opening, f"<title>{escape(TITLE)}</title>", *shapes, "</svg>\n"])


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" {attributes}>{escape(words)}</text>'
