"""Telling people apart on ORL, and the face detector of examples/faces.py, through the socket.

    python benchmarks/faces.py DATA_FOLDER [--out FOLDER]

Exits with status 1 if a target is missed.
"""

import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from sklearn.metrics import roc_auc_score

from onlearn import Client
from onlearn.testing import Daemon

# Run as a script, only this folder is on the path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from examples import faces

ORL_TARGET, MOST_FALSE_BOXES = 92.0, 2
# Model-labelled: each head's left, top, right and bottom. The cameraman's, in profile, need not be found.
HEADS = {"astronaut": (175, 60, 275, 180), "camera": (190, 105, 270, 195)}


class Result(NamedTuple):
    what: str
    figure: str
    target: str = ""
    met: bool = True


def recognition(client: Client, folder: Path) -> Iterator[Result]:
    with tarfile.open(folder / "faces" / "orl.tar.xz") as archive:
        files = {member.name: file.read() for member in archive if (file := archive.extractfile(member))}
    people = [f"s{person:02}" for person in range(1, 41)]
    xs, ys = [files[f"orl/{person}/{k}.pgm"] for k in range(1, 11) for person in people], people * 10
    for extractor in ("hog", "pixels", "histogram"):
        client.create(extractor, extractor)
        client.learn_many(extractor, xs[:200], ys[:200])
        right = 100 * np.mean(np.array(client.predict_many(extractor, xs[200:])["labels"]) == ys[200:])
        what = f"ORL, {extractor} and {client.describe(extractor)['learner']['name']}, % right"
        target = () if extractor == "histogram" else (f"at least {ORL_TARGET:g}", right >= ORL_TARGET)
        yield Result(what, f"{right:.1f}", *target)


def is_on_the_head(box: faces.Box, photograph: str) -> bool:
    """Its middle is within the head, and it is between half as wide and half as wide again."""
    left, top, right, bottom = HEADS.get(photograph, (0, 0, 0, 0))
    x, y = box.left + box.side / 2, box.top + box.side / 2
    return left < x < right and top < y < bottom and 0.5 <= box.side / (right - left) <= 1.5


def detection(client: Client, folder: Path, out: Path | None) -> Iterator[Result]:
    with np.load(folder / "faces" / "cbcl.npz") as stacks:
        alarms = list(faces.learn(client, stacks["train_faces"], stacks["train_nonfaces"]))
        chances = [faces.face_chances(client, stacks[name]) for name in ("test_faces", "test_nonfaces")]
    yield Result("false alarms in the scenery, by round", " ".join(map(str, alarms)))
    truth = np.repeat([True, False], list(map(len, chances)))
    yield Result("CBCL test set, ROC area", f"{roc_auc_score(truth, np.concatenate(chances)):.3f}")

    found, false_boxes = set(), 0
    for path in sorted((folder / "faces" / "photos").glob("*.png")):
        boxes = faces.find(client, picture := faces.upright(path))
        # A second box on one head is a false one too.
        if any(is_on_the_head(box, path.stem) for box in boxes):
            found.add(path.stem)
        false_boxes += len(boxes) - (path.stem in found)
        if out:
            out.mkdir(parents=True, exist_ok=True)
            faces.draw(picture, boxes).save(out / path.name)
    yield Result("faces found", ", ".join(sorted(found)) or "none", "the astronaut's", "astronaut" in found)
    yield Result(
        "false boxes in all", str(false_boxes), f"at most {MOST_FALSE_BOXES}", false_boxes <= MOST_FALSE_BOXES
    )


@click.command(help=__doc__)
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="Saves the photographs with boxes."
)
def main(data_folder: Path, out: Path | None) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Daemon(scratch) as daemon,
        Client(daemon.endpoint) as client,
    ):
        results = [*recognition(client, data_folder), *detection(client, data_folder, out)]
    for what, figure, target, met in results:
        click.echo(f"{what:42}{figure:>22}" + (f"  {target}: {'met' if met else 'MISSED'}" if target else ""))
    sys.exit(0 if all(result.met for result in results) else 1)


if __name__ == "__main__":
    main()
