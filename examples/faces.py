"""Finds faces in photographs with a small network, after Rowley, Baluja and Kanade (1998).

    python examples/faces.py learn PATCHES.npz [SCENERY...]
    python examples/faces.py find PHOTOGRAPH... --out FOLDER

PATCHES.npz holds `train_faces` and `train_nonfaces`, stacks of grey patches of 19 × 19, as in the CBCL face
database. SCENERY are pictures with no face in them. Both commands need a running daemon.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import onlearn

Patches = NDArray[np.uint8]
Floats = NDArray[np.float64]

MODEL = "faces"
SIDE = 19
EXTRACTOR = {
    "name": "concat",
    "parts": [
        {"name": "pixels", "width": SIDE, "height": SIDE, "contrast": "equalise"},
        {"name": "hog", "width": SIDE, "height": SIDE, "cell": 4},
    ],
}
LEARNER = {"name": "backprop", "hidden": [32]}
BATCH = 2048

# The scan: pixels between windows, the factor between scales, and the least deviation of a window's greys.
STEP, ZOOM, FLAT = 2, 1.2, 8.0
# A face makes several overlapping windows respond, and a false alarm seldom does.
SURE, OVERLAP, FEWEST_HITS = 0.9, 0.3, 4


class Box(NamedTuple):
    left: float
    top: float
    side: float
    hits: int


def face_chances(client: onlearn.Client, patches: Patches) -> Floats:
    chances = []
    for start in range(0, len(patches), BATCH):
        reply = client.predict_many(MODEL, patches[start : start + BATCH], top=1)
        chances += [chance if is_face else 1 - chance for ((is_face, chance),) in reply["scores"]]
    return np.array(chances)


def windows(picture: Image.Image, smallest: float) -> Iterator[tuple[Patches, Floats]]:
    """At each scale, the windows that are not flat, and each one's left, top and side in the picture."""
    grey, scale = picture.convert("L"), smallest / SIDE
    while min(grey.size) / scale >= SIDE:
        level = grey.resize((int(grey.width / scale), int(grey.height / scale)), Image.Resampling.BILINEAR)
        for row, band in enumerate(sliding_window_view(np.asarray(level), (SIDE, SIDE))[::STEP, ::STEP]):
            columns = np.flatnonzero(band.std(axis=(1, 2)) >= FLAT)
            yield (
                band[columns],
                np.array([(at * STEP, row * STEP, SIDE) for at in columns]).reshape(-1, 3) * scale,
            )
        scale *= ZOOM


def scan(
    client: onlearn.Client, picture: Image.Image, smallest: float, least: float
) -> tuple[Patches, Floats]:
    """The windows that are a face with at least this probability, and their places."""
    found = [(np.zeros((0, SIDE, SIDE), np.uint8), np.zeros((0, 3)))]
    for patches, places in windows(picture, smallest):
        hit = face_chances(client, patches) >= least
        found.append((patches[hit], places[hit]))
    return np.concatenate([patches for patches, _ in found]), np.concatenate([places for _, places in found])


def merge(places: Floats) -> list[Box]:
    """The window that overlaps most others becomes a box with them, and silences all that it touches."""
    starts, ends, areas = places[:, :2], places[:, :2] + places[:, 2:], places[:, 2] ** 2
    shared = (np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)).clip(0).prod(axis=2)
    alike = shared / (areas[:, None] + areas - shared) >= OVERLAP
    boxes, free = [], np.ones(len(places), np.bool_)
    while (hits := (alike & free).sum(axis=1) * free).max(initial=0) >= FEWEST_HITS:
        best = hits.argmax()
        left, top, side = places[alike[best] & free].mean(axis=0).tolist()
        boxes.append(Box(left, top, side, int(hits[best])))
        free &= shared[best] < OVERLAP * np.minimum(areas, areas[best])
    return boxes


def find(client: onlearn.Client, picture: Image.Image, smallest: float = 30) -> list[Box]:
    return merge(scan(client, picture, smallest, SURE)[1])


def draw(picture: Image.Image, boxes: Sequence[Box]) -> Image.Image:
    marked = picture.convert("RGB")
    for left, top, side, _ in boxes:
        ImageDraw.Draw(marked).rectangle((left, top, left + side, top + side), outline="lime", width=3)
    return marked


def jittered(faces: Patches, random: np.random.Generator) -> Patches:
    """Mirrored, shifted, tilted and zoomed a little, since a window never sits exactly on a face."""
    varied = []
    for face in faces:
        padded = Image.fromarray(np.pad(face[:, :: random.choice([1, -1])], 4, mode="edge"))
        tilted = padded.rotate(random.uniform(-8, 8), Image.Resampling.BILINEAR)
        (x, y), half = SIDE / 2 + 4 + random.uniform(-1, 1, 2), SIDE / 2 * random.uniform(0.9, 1.1)
        box = x - half, y - half, x + half, y + half
        varied.append(np.asarray(tilted.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box)))
    return np.array(varied)


def made_up_scenery(faces: Patches, others: Patches, random: np.random.Generator) -> list[Image.Image]:
    """Face-free pictures: a quilt of non-faces and upturned faces, and a heap of shapes."""
    tiles = np.concatenate([random.choice(others, 130), random.choice(faces, 14)[:, ::-1]])
    quilt = Image.fromarray(
        np.vstack([np.hstack(list(row)) for row in np.split(random.permutation(tiles), 12)])
    )
    heap = Image.new("L", (400, 400))
    pen = ImageDraw.Draw(heap)
    for size in np.minimum(5 / random.random(2500) ** 0.6, 120):
        x, y = random.uniform(-20, 400, 2)
        corners = [(x, y), (x + size * random.uniform(0.3, 2), y + size * random.uniform(0.3, 2))]
        (pen.ellipse if random.random() < 0.7 else pen.rectangle)(corners, fill=int(random.integers(256)))
    heap = heap.rotate(random.uniform(-20, 20)).filter(ImageFilter.GaussianBlur(random.uniform(1, 3)))
    return [quilt, heap.resize((200, 200))]


def learn(
    client: onlearn.Client,
    faces: Patches,
    others: Patches,
    scenery: Sequence[Image.Image] = (),
    rounds: int = 6,
) -> Iterator[int]:
    """After each pass, whatever it takes for a face in the scenery joins the non-faces. Yields how many."""
    random = np.random.default_rng(0)
    client.create(MODEL, EXTRACTOR, LEARNER)
    known = others
    for done in range(1, rounds + 1):
        patches = np.concatenate([jittered(faces, random), jittered(faces, random), known])
        for batch in np.array_split(random.permutation(len(patches)), len(patches) // BATCH + 1):
            client.learn_many(MODEL, patches[batch], batch < 2 * len(faces))
        if done < rounds:
            pictures = [
                *scenery,
                *made_up_scenery(faces, others, random),
                *made_up_scenery(faces, others, random),
            ]
            alarms = np.concatenate([scan(client, picture, SIDE, 0.2)[0] for picture in pictures])
            known = np.concatenate([known, random.permutation(alarms)[: len(faces)]])
            yield len(alarms)


def upright(path: Path) -> Image.Image:
    with Image.open(path) as picture:
        return ImageOps.exif_transpose(picture)


FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("learn")
@click.argument("patches", type=FILE)
@click.argument("scenery", type=FILE, nargs=-1)
@click.option("--rounds", default=6, type=click.IntRange(1), help="Passes over the patches.")
def learn_command(patches: Path, scenery: tuple[Path, ...], rounds: int) -> None:
    """Teaches the model `faces`."""
    with np.load(patches) as stacks, onlearn.Client() as client:
        pictures = [upright(path) for path in scenery]
        for alarms in learn(client, stacks["train_faces"], stacks["train_nonfaces"], pictures, rounds):
            click.echo(f"{alarms} false alarms in the scenery")


@main.command("find")
@click.argument("photographs", type=FILE, nargs=-1, required=True)
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="For the copies."
)
@click.option("--smallest", default=30, type=click.IntRange(SIDE), help="The smallest face, in pixels.")
def find_command(photographs: tuple[Path, ...], out: Path, smallest: int) -> None:
    """Saves a copy of each photograph, with a box on each face."""
    out.mkdir(parents=True, exist_ok=True)
    with onlearn.Client() as client:
        for path in photographs:
            boxes = find(client, picture := upright(path), smallest)
            draw(picture, boxes).save(out / f"{path.stem}.faces.png")
            for left, top, side, hits in boxes:
                click.echo(f"{path}: left {left:.0f}, top {top:.0f}, side {side:.0f}, {hits} hits")


if __name__ == "__main__":
    try:
        main()
    except (onlearn.OnlearnError, OSError) as error:
        raise SystemExit(str(error)) from None
