"""What lessons and predictions of whole lines cost."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.datasets import Pairs
from benchmarks.measuring import Figure
from benchmarks.speed.pens import write
from onlearn import Client
from onlearn.datasets.alphabet import starter
from onlearn_plugins.lines.network import LAYERS
from onlearn_plugins.lines.training import FRAMES

# Newton-Schulz rounds multiply two square matrices so many times.
_SQUARE_PRODUCTS = 17


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def products() -> Callable[[], None]:
    """Those of one step, on the fewest frames that a step has."""
    pairs, rows = [], FRAMES
    for layer in LAYERS:
        rows //= layer.window.stride
        width, outputs = layer.window.taps * layer.inputs, layer.outputs
        shapes = [(rows, width, outputs), (width, rows, outputs), (rows, outputs, width)]
        shapes += [(outputs, width, outputs), (width, outputs, outputs), *[(outputs,) * 3] * _SQUARE_PRODUCTS]
        pairs += [[np.ones(shape, np.float32) for shape in ((a, b), (b, c), (a, c))] for a, b, c in shapes]

    def multiply() -> None:
        for left, right, out in pairs:
            np.matmul(left, right, out=out)

    return multiply


def joined(lines: Pairs) -> list[Any]:
    """One line of them all, each level and at one size."""
    strokes, left = [], 0.0
    for drawing, _ in lines:
        points = np.concatenate(drawing).astype(float)
        slope, height = np.polyfit(points[:, 0], points[:, 1], 1)
        unit = np.std(points[:, 1] - slope * points[:, 0])
        for x, y in (np.array(stroke).T for stroke in drawing):
            strokes.append(np.column_stack([left + x / unit, (y - slope * x - height) / unit]).tolist())
        left += points[:, 0].max() / unit + 5
    return strokes


def _cost(client: Client, op: str, lines: Pairs) -> float:
    text = {"y": " ".join(text for _, text in lines)} if op == "learn" else {}
    return seconds(partial(client.request, op, model="costs", x=joined(lines), **text))


def costs(client: Client, lines: Pairs) -> Iterator[Figure]:
    client.create("costs", "ink_line")
    client.learn("costs", *starter()[:2])
    client.learn("costs", *lines[0])
    multiply = products()
    with threadpool_limits(1):
        lessons, alone = zip(
            *((seconds(client.learn, "costs", *line), seconds(multiply)) for line in lines[1:100]),
            strict=True,
        )
    yield Figure("a durable lesson, ms", 1000 * median(lessons))
    yield Figure("a lesson beside its matrix products alone", median(lessons) / median(alone), 2)

    for what, op in (("read", "predict"), ("taught", "learn")):
        short = long = 0.0
        for start in range(100, 200, 10):
            ten = lines[start : start + 10]
            short += sum(_cost(client, op, [line]) for line in ten) / 10
            long += _cost(client, op, ten)
        yield Figure(f"a line {what}, ms", 100 * short)
        yield Figure(f"one ten times as long {what}, as a multiple", long / short, 12)

    client.append("costs", "first", lines[0][0], at=0)
    client.snapshot("costs")
    for run in range(3):
        row = write(
            client.endpoint, 10, lines[200 + 100 * run :: 7], f"ten pens, run {run + 1}", "costs", seconds=20
        )
        yield Figure(f"ten pens, run {run + 1}: 99th percentile, ms", row.ours, 16)
