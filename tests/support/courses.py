"""Generated lessons in a form that each built-in learner takes."""

from dataclasses import dataclass

import numpy as np

from tests.support.rig import registry

# Those that learn without labels are put through the same in `tests/engine/test_observing.py`, and
# `ctc` in `tests/plugins/lines`. `forecast` takes no labels.
BUILT_IN = sorted(
    name
    for name, plugin in registry().learners.items()
    if not plugin.__module__.startswith("tests")
    and not plugin.abilities & {"detect", "cluster"}
    and name not in ("ctc", "forecast")
)


@dataclass(frozen=True)
class Course:
    learner: object = "widrow_hoff"
    extractor: str = "vector"
    labels: tuple = ("ant", "bee", "cat", "dog")

    @property
    def plugins(self):
        return {"extractor": self.extractor, "learner": self.learner}

    def x(self, row):
        return (
            row if self.extractor == "vector" else " ".join(f"w{at}x{round(n)}" for at, n in enumerate(row))
        )

    def batches(self, seed, count=6, size=25):
        rng = np.random.default_rng(seed)
        for number in range(count):
            ys = rng.integers(0, 3, size)
            rows = rng.normal(size=(size, 4)) + ys[:, None]
            yield {
                "xs": rows if self.extractor == "vector" else list(map(self.x, rows)),
                "ys": [self.labels[y] for y in ys],
                "ids": [f"{seed}-{number}-{index}" for index in range(size)],
                "user": ["ann", None, "bob"][number % 3],
            }

    def behaviour(self, rig, model):
        """All that a client can see of what a model has learned, and of how it goes on."""
        more = [rig("learn_many", model, **batch, top=5)["scores"] for batch in self.batches(99, count=2)]
        described = rig("describe", model)
        return more, described["labels"], described["learned"], described["metrics"]


def course_for(learner):
    if learner in ("spam", "graham"):
        return Course(learner, "text", ("ham", "spam") * 2)
    if learner == "threshold_network":
        layer = {"weights": [[1, 1, 0, 0], [0, 0, 1, 1]], "biases": [-3, -1]}
        return Course({"name": learner, "layers": [layer]}, labels=(0, 1, 2, 3))
    return Course(learner)
