"""A chart's frame and marks, as inline SVG. All text passes through `text`."""

import html
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from onlearn._text import plain
from onlearn.evaluate.dataset import Floats

_COLOURS = "#2f6fde #e8710a #169c6b #d6336c #8a5cf0 #00a2c7 #b8930b #a0522d #7aa116 #e26fc4"
_MOST_POINTS = 400


def text(value: Any, longest: int = 1000) -> str:
    """A name of the user's, safe between tags and inside quotes."""
    shown = plain(value)
    return html.escape(shown if len(shown) <= longest else shown[: longest - 1] + "…")


def colour(number: int) -> str:
    colours = _COLOURS.split()
    return colours[number] if number < len(colours) else f"hsl({number * 137.5 % 360:.0f} 55% 50%)"


def percent(value: float) -> str:
    return f"{value * 100:.4g}%"


def short(value: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(value) < 1e9 and value % (size / 10) == 0:
            return f"{value / size:g}{suffix}"
    return f"{value + 0.0:,.6g}"


class Axis(NamedTuple):
    title: str
    low: float = 0.0
    high: float = 1.0
    show: Callable[[float], str] = short

    @classmethod
    def around(cls, title: str, values: Floats, show: Callable[[float], str] = short) -> "Axis":
        """From tick to tick."""
        values = values[np.abs(values) < 1e300]
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
        if high - low <= abs(high) * 1e-9 + 1e-300:
            low, high = low - abs(low) / 10, high + (not high)
        step = _step(high - low)
        return cls(title, math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step, show)

    def ticks(self) -> list[float]:
        step = _step(self.high - self.low)
        return [
            n * step
            for n in range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        ]

    def share(self, values: Any) -> Any:
        return (values - self.low) / (self.high - self.low)


def _step(span: float) -> float:
    power = 10.0 ** math.floor(math.log10(span / 6))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if span / (power * factor) <= 6.5)


class Chart:
    def __init__(self, title: str, across: Axis, up: Axis, width: int = 340, height: int = 320) -> None:
        self._title, self._across, self._up, self._size = title, across, up, (width, height)
        self.left = 30 + 6 * max(len(up.show(tick)) for tick in up.ticks())
        self.top, self.width, self.height = 10, width - self.left - 18, height - 52
        self.marks: list[str] = []

    def x(self, values: Any) -> Any:
        return self.left + self.width * self._across.share(values)

    def y(self, values: Any) -> Any:
        return self.top + self.height * (1 - self._up.share(values))

    def line(self, xs: Floats, ys: Floats, style: str, name: str = "") -> None:
        known = np.isfinite(xs) & np.isfinite(ys)
        points = np.column_stack(
            [self.x(xs[known]), self.y(ys[known]).clip(self.top, self.top + self.height)]
        )
        if len(points) > _MOST_POINTS:
            # Evenly along the line, so that a steep part keeps its shape.
            along = np.abs(np.diff(points, axis=0, prepend=points[:1])).sum(axis=1).cumsum()
            kept = along.searchsorted(np.linspace(0, along[-1], _MOST_POINTS)).clip(max=len(points) - 1)
            points = points[np.unique(kept)]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.marks.append(f'<polyline points="{path}" {style}><title>{text(name)}</title></polyline>')

    def dots(self, xs: Floats, ys: Floats, fills: Iterable[str], radius: float, kind: str = "dot") -> None:
        inside = (np.abs(self._across.share(xs) - 0.5) <= 0.501) & (np.abs(self._up.share(ys) - 0.5) <= 0.501)
        circles = (
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" fill="{fill}"/>'
            for x, y, fill, shown in zip(self.x(xs), self.y(ys), fills, inside, strict=False)
            if shown
        )
        self.marks.append(f'<g class="{kind}">{"".join(circles)}</g>')

    def diagonal(self) -> None:
        ends = np.array([self._across.low, self._across.high])
        self.line(ends, ends, 'class="guide"')

    def svg(self, grid: bool = True) -> str:
        right, bottom = self.left + self.width, self.top + self.height
        rules, labels = [], []
        for tick in self._across.ticks():
            rules.append(f"M{self.x(tick):.1f} {self.top}V{bottom}")
            labels.append(label(self.x(tick), bottom + 16, self._across.show(tick)))
        for tick in self._up.ticks():
            rules.append(f"M{self.left} {self.y(tick):.1f}H{right}")
            labels.append(label(self.left - 7, self.y(tick) + 4, self._up.show(tick), "end"))
        labels.append(label(self.left + self.width / 2, bottom + 36, self._across.title, kind="axis"))
        labels.append(label(12, self.top + self.height / 2, self._up.title, kind="axis", turn=-90))
        outline = f"M{self.left} {self.top}H{right}V{bottom}H{self.left}Z"
        frame = f'<path class="grid" d="{"".join(rules) if grid else ""}{outline}"/>'
        return svg(self._title, *self._size, [frame, *self.marks, *labels])


def label(
    x: float, y: float, words: Any, anchor: str = "middle", kind: str = "", turn: int = 0, longest: int = 44
) -> str:
    where = f'transform="translate({x:.1f} {y:.1f})' + (f' rotate({turn})"' if turn else '"')
    return f'<text {where} text-anchor="{anchor}" class="{kind}">{text(words, longest)}</text>'


def svg(title: str, width: float, height: float, parts: Iterable[str]) -> str:
    size = f'viewBox="0 0 {width:g} {height:g}" width="{width:g}"'
    return f'<svg {size} role="img" aria-label="{text(title)}">{"".join(parts)}</svg>'
