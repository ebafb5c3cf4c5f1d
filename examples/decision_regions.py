"""Draws what each learner makes of three clouds of generated points, and how priors move a boundary.

    onlearn serve &
    python examples/decision_regions.py [LEARNER...]

It writes regions.png and priors.png, and leaves no model behind.
"""

import sys
import uuid
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

import onlearn

POINTS, EPOCHS, CELLS, SIDE, GAP, CAPTION = 300, 10, 100, 200, 12, 24
LABELS = ["blue", "orange"]
DOTS = [(47, 111, 222), (232, 113, 10)]
AREAS = np.array([(198, 215, 246), (249, 217, 189)], np.uint8)

# Points in the square from -1 to 1, and the number of each one's label.
Cloud = tuple[NDArray[np.float64], NDArray[np.int64]]
Panel = tuple[str, Image.Image]


def clouds() -> dict[str, Cloud]:
    random = np.random.default_rng(0)
    ys = random.integers(0, 2, POINTS)
    square = random.uniform(-1, 1, (POINTS, 2))
    # Each label of the split cloud lies in two opposite corners, so no straight line can part them.
    corners = random.choice([-0.5, 0.5], (POINTS, 1)) * np.column_stack([np.ones(POINTS), 1 - 2 * ys])
    centres, spreads = np.array([[-0.3, -0.15], [0.3, 0.15]]), np.array([[0.2, 0.35], [0.3, 0.18]])
    return {
        "uniform": (square, (square @ [1, 0.6] > 0.1).astype(np.int64)),
        "split": (corners + random.uniform(-0.4, 0.4, (POINTS, 2)), ys),
        "Gaussian": (random.normal(centres[ys], spreads[ys]), ys),
    }


def regions(client: onlearn.Client, learner: Any, cloud: Cloud, epochs: int = EPOCHS) -> Image.Image:
    points, ys = cloud
    steps = np.linspace(-1, 1, CELLS)
    grid = np.stack(np.meshgrid(steps, steps[::-1]), axis=-1).reshape(-1, 2)
    model = f"regions-{uuid.uuid4().hex}"
    client.create(model, "vector", learner)
    try:
        # A batch learner makes its own passes, and would take repeats for more evidence.
        for _ in range(1 if "fit" in client.describe(model)["abilities"] else epochs):
            client.learn_many(model, points, [LABELS[y] for y in ys])
        client.fit(model)
        answers = [LABELS.index(label) for label in client.predict_many(model, grid)["labels"]]
    finally:
        client.drop(model)

    image = Image.fromarray(AREAS[answers].reshape(CELLS, CELLS, 3))
    image = image.resize((SIDE, SIDE), Image.Resampling.NEAREST)
    pen = ImageDraw.Draw(image)
    for (x, y), label in zip((points * [1, -1] + 1) * SIDE / 2, ys, strict=True):
        pen.ellipse((x - 1.5, y - 1.5, x + 1.5, y + 1.5), fill=DOTS[label])
    return image


def save(panels: list[Panel], columns: int, name: str) -> None:
    rows = -(-len(panels) // columns)
    sheet = Image.new("RGB", (columns * (SIDE + GAP), rows * (SIDE + CAPTION + GAP)), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for number, (caption, image) in enumerate(panels):
        left, top = number % columns * (SIDE + GAP) + GAP // 2, number // columns * (SIDE + CAPTION + GAP)
        pen.text((left, top + 6), caption, "black", font)
        sheet.paste(image, (left, top + CAPTION))
    sheet.save(name)
    print(f"Wrote {name}.")


def main(learners: list[str]) -> None:
    shapes = clouds()
    with onlearn.Client(timeout=600) as client:
        panels: list[Panel] = []
        for learner in learners or [plugin["name"] for plugin in client.plugins()["learners"]]:
            try:
                panels += [
                    (f"{learner}, {name}", regions(client, learner, each)) for name, each in shapes.items()
                ]
            except (onlearn.errors.Invalid, onlearn.errors.Unsupported) as error:
                print(f"Leaving out {learner}: {error}")
        if panels:
            save(panels, min(len(panels), 3 * len(shapes)), "regions.png")

        panels = []
        for share in (0.02, 0.2, 0.5, 0.8, 0.98):
            bayes = {
                "name": "bayes",
                "covariance": "shared",
                "priors": {"blue": share, "orange": 1 - share},
            }
            panels.append((f"bayes, P(blue) = {share}", regions(client, bayes, shapes["Gaussian"], epochs=1)))
        save(panels, len(panels), "priors.png")


if __name__ == "__main__":
    main(sys.argv[1:])
