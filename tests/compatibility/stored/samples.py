"""Made-up samples. Each function takes a source of chance and the number of a label, and gives one."""

import io
from base64 import b64encode

import numpy as np
from PIL import Image

ENCODER = {"name": "sentence", "model": "/absent", "weights": "0" * 64}
_TOPICS = (
    "prize winner claim cash offer free bonus urgent",
    "meeting agenda minutes lunch draft review Friday notes",
    "garden seeds tulip compost rain hedge grün 庭園",
)
_SHAPES = (
    [[(0, 0), (0, 50), (0, 100), (60, 100)]],
    [[(0, 0), (35, 0), (70, 0)], [(35, 0), (35, 50), (35, 100)]],
    [[(0, 0), (30, 100), (60, 0)]],
)


def numbers(chance, label):
    x = [
        round(chance.gauss(mean, 1) * unit, 3)
        for mean, unit in ((label, 1), (label % 2, 50), (0, 0.1), (-label, 3))
    ]
    return [x[0], x[1], None if chance.random() < 0.1 else x[2], x[3]]


def bits(chance, label):
    first = chance.randrange(2)
    return [first, first ^ label]


def record(chance, label):
    x = {
        "size": round(chance.gauss(10 * label, 6), 2),
        "colour": chance.choice(["red", "green", "blue", "grey"][label : label + 2]),
        "ripe": chance.random() < 0.2 + 0.3 * label,
        "note": text(chance, label),
    }
    return {name: value for name, value in x.items() if chance.random() > 0.1}


def dated(chance, label):
    return {
        "day": f"2030-{1 + 4 * label:02}-{chance.randint(1, 28):02}",
        "price": f"${chance.randint(1, 9)}.50",
    }


def text(chance, label):
    words = chance.sample(_TOPICS[label].split(), 3)
    return " ".join([*words, chance.choice(" ".join(_TOPICS).split())])


def sentence(chance, label):
    """As it is stored, so that no network is needed."""
    meaning = bytes(chance.randrange(40) + 80 * (place == label) for place in range(8))
    return {"text": text(chance, label), "meaning": b64encode(meaning).decode(), "weights": "0" * 16}


def mail(chance, label):
    sender = f"{chance.choice(['ann', 'bob'])}@{('offers', 'office')[label]}.example"
    return f"From: {sender}\r\nSubject: {text(chance, label)}\r\n\r\n{text(chance, label)}\r\n".encode()


def drawing(chance, label):
    return [
        [[round(x + chance.gauss(0, 9), 1), round(y + chance.gauss(0, 9), 1)] for x, y in stroke]
        for stroke in _SHAPES[label]
    ]


def picture(chance, label):
    return image_file(Image.fromarray(pixels(chance, label, 6, 6)), "PNG")


def pixels(chance, label, height, width):
    """Colours that brighten downwards, across, or both."""
    down, across = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    slope = (down, across, down * across)[label]
    noise = np.frombuffer(chance.randbytes(height * width * 3), np.uint8).reshape(height, width, 3)
    return (slope[:, :, None] * [190, 120, 60] + noise // 4).astype(np.uint8)


def image_file(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()
