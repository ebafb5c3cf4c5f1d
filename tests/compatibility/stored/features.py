"""Each extractor's features for fixed samples. Saved weights mean nothing if these change."""

import base64
import math
from random import Random

import numpy as np
from PIL import Image

from onlearn.engine.model.choices import choose
from onlearn.protocol.arrays import is_packed, pack_array, unpack_array
from onlearn.sdk import Records, Sequences, Tokens, build_extractor
from onlearn.sdk.registry import Registry
from tests.compatibility.built_in import EXTRACTORS
from tests.compatibility.stored import samples
from tests.compatibility.stored.release import rounded

_SHADE = 1.1 / 255


def extracted(choice, x):
    features = build_extractor(choice, None).extract(unpack_array(x) if is_packed(x) else x)
    if isinstance(features, Tokens):
        columns = features.groups.tolist(), features.hashes.tolist(), features.counts.tolist()
        return [list(token) for token in sorted(zip(*columns, strict=True))]
    if isinstance(features, Records):
        (row,) = features.rows
        return [[name, list(value) if type(value) is tuple else value] for name, value in sorted(row.items())]
    if isinstance(features, Sequences):
        return features.steps[0].tolist()
    return [view[0].tolist() for view in (features.values, features.second_view) if view is not None]


def entries():
    """An extractor without cases of its own is stored with its examples."""
    registry = Registry()
    cases = [
        ({"name": name}, plugin.examples[:2]) for name, plugin in EXTRACTORS.items() if not plugin.downloads
    ]
    for choice, xs in (*cases, *_tables(), *_texts(), *_mails(), *_drawings(), *_images()):
        # As a model stores it, so that a new default or version does not count as a change.
        spec = choose(registry, "extractor", choice)
        stored = {"name": spec.name, "version": spec.version, **spec.settings}
        for x in xs:
            x = pack_array(x) if isinstance(x, np.ndarray) else x
            yield {
                "extractor": stored,
                "x": x,
                "tolerance": _tolerance(spec.name, x),
                "features": rounded(extracted(stored, x)),
            }


def _tolerance(extractor, x):
    """Versions of Pillow round a resized pixel differently, and JPEG's decoders differ a little more."""
    if extractor != "pixels":
        return 1e-6
    return 2 * _SHADE if isinstance(x, bytes) and x.startswith(b"\xff\xd8") else _SHADE


def _tables():
    rows = [
        [1, None, -2.5, math.nan, True, 1e-300, 1e30],
        [None, None, 3],
        np.arange(7, dtype=np.float32) / 3,
    ]
    yield {"name": "vector"}, rows
    for count in (1, 4, 11):
        yield {"name": "vector", "resample": count}, [*rows, [5]]
    yield {"name": "block_counts", "blocks": 3}, rows
    yield {"name": "concat", "parts": [{"name": "vector", "resample": 2}, "block_counts"]}, rows
    records = [
        {},
        {"n": 3, "c": "Red ", "b": False, "t": "Straße, STRASSE 東京", "gone": None, "nan": math.nan, "": ""},
        {"n": 2.5, "c": 7, "b": 1.5, "t": "it's 3.5 km", "größe": 2**40},
    ]
    yield {"name": "record"}, records
    kinds = {"name": "record", "fields": {"n": "number", "c": "category", "t": "text", "b": "ignore"}}
    yield kinds, [*records, {"n": "12.5", "c": 7.0}]
    yield {"name": "concat", "parts": ["record", kinds]}, records


def _texts():
    texts = [
        "",
        " \t\r\n…!?\0",
        "The the THE don't re-use e_mail 3.14 1,000 $5 a@b.example https://b.example/c?d=e",
        "Straße STRASSE İstanbul ΟΔΟΣ café cafe\u0301 ﬁne Ｆｕｌｌ soft\u00adhyphen zero\u200bwidth",
        "東京に行きます 한국어 ภาษาไทย مرحبا שלום हिन्दी 👍🏽",
        "long" * 100 + " again" * 300,
    ]
    yield {"name": "text"}, texts
    yield samples.ENCODER, [samples.sentence(Random(0), 1)]
    yield {"name": "concat", "parts": ["text", {"name": "mail", "tokens": ["words"]}]}, texts[2:3]


def _mails():
    html = (
        "<style>p{color:red}</style><p>Fr<b>ee</b>&nbsp;caf&eacute;<!-- "
        "hid --><a href='http://shop.example/a?b'>here"
    )
    mixed = (
        b"From sender Thu Jan  1 00:00:00 1970\n"
        b"From: =?utf-8?q?Zo=C3=AB?= <Zoe@Shop.Example>\n"
        b"Received: from relay.example ([192.0.2.7])\n\tby home.example\n"
        b"Subject: =?iso-8859-1?b?R3L832U=?= WIN $100\nX-Spam-Flag: YES\n"
        b'Content-Type: multipart/mixed; boundary="cut"\n\n'
        b"--cut\nContent-Type: text/plain; charset=koi8-r\nContent-Transfer-Encoding: quoted-printable\n\n"
        b"=D0=D2=C9=D7=C5=D4 bro=\nken\n"
        b"--cut\nContent-Type: text/html\nContent-Transfer-Encoding: base64\n\n%s"
        b'--cut\nContent-Type: application/pdf; name="bill.pdf"\n\nunread\n'
        b"--cut\nContent-Type: message/rfc822\n\nSubject: inner\n\nforwarded\n--cut--\n"
    ) % base64.encodebytes(html.encode())
    odd = [
        b"",
        b"\xff\xfe\0no header",
        "Subject: 件名\r\n\r\nas text",
        b"Content-Type: text/plain; charset=unheard-of\n\nna\xefve",
        b"Content-Type: multipart/mixed; boundary=a\n\n--a\n\nnever closed",
    ]
    yield {"name": "mail"}, [mixed, *odd]
    past_the_end = (
        b"Subject: long\n\n" + b"filler " * 2850 + b"last read words " + b"filler " * 20 + b"unread"
    )
    yield {"name": "mail", "tokens": ["words"]}, [past_the_end]
    yield {"name": "mail", "tokens": ["pairs", "sender"]}, [mixed]


def _drawings():
    spiral = [
        [round(50 + turn * math.cos(turn / 4), 2), round(40 + turn * math.sin(turn / 4), 2)]
        for turn in range(40)
    ]
    usual = samples.drawing(Random(1), 1)
    drawings = [
        [[[3, 4]]],
        [[[0, 5, 0], [0, 5, 8], [31, 5, 16]], [{"x": 13, "y": -7}]],
        [spiral, [[1, 2], [83, 31], [2, 3]]],
        np.array([usual[0]], np.float32) * 1e6,
    ]
    accented = [[[0, 20], [10, 20], [5, 12], [0, 20], [5, 28], [10, 26]], [[4, 8], [8, 3]]]
    yield {"name": "ink"}, [*drawings, accented, {"strokes": accented, "box": [60, 60]}]
    page = [
        [[x + 90 * column, y + 300 * row + 9 * column] for x, y in stroke]
        for row in range(2)
        for column in (0, 2, 3, 1)
        for stroke in usual
    ]
    yield {"name": "ink_line"}, [*drawings, page]
    for box in ([120, 150], [-20, -30, 200, 150]):
        yield {"name": "ink", "box": box}, [usual]
    for choice in ({}, {"rows": 2, "columns": 3}):
        yield {"name": "ink_grid", **choice}, drawings
    for choice in ({}, {"bins": 7}):
        yield {"name": "ink_angles", **choice}, drawings


def _images():
    array = samples.pixels(Random(2), 2, 13, 21)
    colour = Image.fromarray(array)
    clear = Image.fromarray(np.dstack([array, array[::-1, :, 0]]))
    turned = Image.Exif()
    turned[0x0112] = 6
    file = samples.image_file
    plain = [file(colour, "PNG"), array[:2, :3, 0].tolist(), [[7]]]
    files = [
        *(file(colour.convert("L"), format) for format in ("BMP", "TIFF", "PPM")),
        file(colour.quantize(16), "GIF", transparency=3),
        file(colour, "WEBP", lossless=True),
        file(colour, "JPEG", exif=turned),
        file(colour.convert("CMYK"), "JPEG"),
        file(colour.convert("1"), "PNG"),
        file(clear, "PNG"),
        file(Image.fromarray(array[:, :, 0].astype(np.uint16) * 251), "PNG"),
        file(colour.resize((150, 90), Image.Resampling.NEAREST), "PNG"),
        array[:5, :4],
        array[:5, :4, 0] / 255,
    ]
    yield {"name": "pixels", "width": 5, "height": 4}, [*plain, *files]
    yield {"name": "pixels", "width": 4, "height": 6, "contrast": "equalise"}, plain
    for choice in ({}, {"bins": 5}, {"colour": True}):
        yield {"name": "histogram", **choice}, plain
    yield {"name": "hog"}, plain[:1]
    yield {"name": "hog", "width": 14, "height": 9, "cell": 4, "block": 1, "bins": 6, "signed": False}, plain
