"""Draws time against the size of the pool as an SVG line chart."""

from __future__ import annotations

import math
from html import escape

from .results import number

WIDTH, HEIGHT = 720, 360
LEFT, RIGHT, TOP, BOTTOM = 56, 600, 56, 304
COLOURS = ("#b45309", "#1d4ed8")


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def ticks(highest: float) -> list[float]:
    """At most seven round values from zero to highest or just above it."""
    magnitude = 10 ** math.floor(math.log10(highest / 6))
    step = next(m * magnitude for m in (1, 2, 5, 10) if highest / (m * magnitude) <= 6)
    return [step * i for i in range(math.ceil(highest / step) + 1)]


def draw(title: str, gigabytes: list[float], curves: dict[str, list[float]]) -> str:
    """Both axes are linear and start at zero, so a cost in proportion is a straight line."""
    x_ticks = [max(gigabytes) * i / 4 for i in range(5)]
    y_ticks = ticks(max(max(values) for values in curves.values()))

    def x(value: float) -> float:
        return LEFT + (RIGHT - LEFT) * value / x_ticks[-1]

    def y(value: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * value / y_ticks[-1]

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}"'
        f' height="{HEIGHT}" font-family="sans-serif" font-size="13" fill="#374151" role="img">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>',
        text(LEFT, 30, title, 'font-size="16" font-weight="bold"'),
        text((LEFT + RIGHT) / 2, BOTTOM + 42, "shared_buffers (GB)", 'text-anchor="middle"')]
    for tick in y_ticks:
        parts.append(f'<path d="M{LEFT} {y(tick):.1f}H{RIGHT}" stroke="#e5e7eb"/>')
        parts.append(text(LEFT - 8, y(tick) + 4, f"{tick:g}", 'text-anchor="end"'))
    parts += [text(x(tick), BOTTOM + 20, f"{tick:g}", 'text-anchor="middle"') for tick in x_ticks]
    for colour, (name, values) in zip(COLOURS, curves.items()):
        points = [(x(size), y(value)) for size, value in zip(gigabytes, values)]
        path = " ".join(f"{px:.1f},{py:.1f}" for px, py in points)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{px:.1f}" cy="{py:.1f}" r="3.5" fill="{colour}"/>'
                  for px, py in points]
        style = f'fill="{colour}" font-weight="bold"'
        parts.append(text(RIGHT + 12, points[-1][1] - 3, name, style))
        parts.append(text(RIGHT + 12, points[-1][1] + 13, f"{number(values[-1])} ms", style))
    return "\n".join([*parts, "</svg>\n"])
