"""River and Vowpal Wabbit on a stream, in this process and with their default settings."""

import json
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.streams_data import Row, Stream, one_hot

FOREST, _TREE = "River adaptive forest", "River Hoeffding tree"
_MONDRIAN, _NEIGHBOURS = "River Mondrian forest", "River nearest neighbours"
# These two take long, so unless all are asked for they run only where they are known to lead.
_LEADS = {
    _MONDRIAN: ("noaa", "segments", "shuttle", "letter", "phishing", "trump_approval"),
    _NEIGHBOURS: ("bananas", "abalone"),
}

Peer = Callable[[Stream], list[Any]]


class Run(NamedTuple):
    figure: float
    rows_per_cpu_second: float


def river_answers(model: Any, stream: Stream, encode: Callable[[Row], Row] = one_hot) -> list[Any]:
    """Of two labels River's linear models want one to be True."""
    labels = list(dict.fromkeys(stream.ys))
    binary = not stream.regresses and len(labels) == 2
    answers = []
    for row, y in zip(stream.rows, stream.ys, strict=True):
        x = encode(row)
        answer = model.predict_one(x)
        answers.append(labels[int(answer)] if binary and answer is not None else answer)
        model.learn_one(x, y == labels[1] if binary else y)
    return answers


def _river(name: str, stream: Stream) -> list[Any]:
    from river import forest, linear_model, multiclass, neighbors, preprocessing, tree

    texts = sorted({field for row in stream.rows[:100] for field, x in row.items() if isinstance(x, str)})
    trees = {"nominal_attributes": texts or None}
    if name in (FOREST, _TREE) and stream.regresses:
        # Their leaves hold linear models, which diverge on raw numbers.
        model = forest.ARFRegressor(seed=1) if name == FOREST else tree.HoeffdingTreeRegressor()
        return river_answers(preprocessing.StandardScaler() | model, stream)
    if name in (FOREST, _TREE):
        model = (
            forest.ARFClassifier(seed=1, **trees) if name == FOREST else tree.HoeffdingTreeClassifier(**trees)
        )
        return river_answers(model, stream, dict)
    if name == _MONDRIAN:
        kind = forest.AMFRegressor if stream.regresses else forest.AMFClassifier
        return river_answers(kind(seed=1), stream)
    binary = len(set(stream.ys)) == 2
    if name == _NEIGHBOURS:
        model = neighbors.KNNRegressor() if stream.regresses else neighbors.KNNClassifier()
    elif stream.regresses:
        model = linear_model.LinearRegression() if name == "River linear" else linear_model.PARegressor()
    elif name == "River linear":
        model = linear_model.LogisticRegression() if binary else linear_model.SoftmaxRegression()
    else:
        model = linear_model.PAClassifier()
        model = model if binary else multiclass.OneVsRestClassifier(model)
    # Uncentred, the 0/1 column of a category stays a 1 where it is present.
    scaler = preprocessing.StandardScaler()
    if texts:
        return river_answers(model, stream, partial(_scale_numbers, scaler))
    return river_answers(scaler | model, stream, dict)


def _scale_numbers(scaler: Any, row: Row) -> Row:
    numbers = {name: x for name, x in row.items() if not isinstance(x, str)}
    scaler.learn_one(numbers)
    return one_hot({**row, **scaler.transform_one(numbers)})


def _wabbit(options: str, stream: Stream) -> list[Any]:
    from vowpalwabbit import Workspace

    labels = [] if stream.regresses else list(dict.fromkeys(stream.ys))
    task = f"--oaa {len(labels)} --loss_function logistic" if labels else ""
    model, answers = Workspace(f"--quiet {task} {options}"), []
    for row, y in zip(stream.rows, stream.ys, strict=True):
        line = "|f " + " ".join(f"{name}:{x}" for name, x in one_hot(row).items() if x)
        answer = model.predict(line)
        answers.append(labels[answer - 1] if labels else answer)
        model.learn(f"{labels.index(y) + 1 if labels else y} {line}")
    model.finish()
    return answers


_RIVER = ("River linear", "River passive-aggressive", _TREE, FOREST, _MONDRIAN, _NEIGHBOURS)
PEERS: dict[str, Peer] = {
    "Vowpal Wabbit": partial(_wabbit, ""),
    "Vowpal Wabbit, pairs": partial(_wabbit, "-q ff"),
    **{name: partial(_river, name) for name in _RIVER},
}


def run_peers(stream: Stream, cache: Path | None, every: bool) -> dict[str, Run]:
    return {
        name: _run(name, stream, cache)
        for name in PEERS
        if every or stream.name in _LEADS.get(name, (stream.name,))
    }


def _run(name: str, stream: Stream, cache: Path | None) -> Run:
    release = version("river" if name in _RIVER else "vowpalwabbit")
    file = cache / f"{stream.name} {name} {release}.json" if cache else None
    if file and file.exists():
        return Run(*json.loads(file.read_text()))
    # Imports are not timed.
    for module in ("vowpalwabbit", "river.forest", "river.neighbors", "river.multiclass"):
        import_module(module)
    started = time.process_time()
    answers = PEERS[name](stream)
    run = Run(stream.figure(answers), len(answers) / (time.process_time() - started))
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(run))
    return run
