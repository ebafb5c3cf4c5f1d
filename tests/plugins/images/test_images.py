import io
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from onlearn import errors
from onlearn.sdk import ModelTooLarge, Rejected, SampleTooLarge, Unsuitable, build_extractor
from onlearn.sdk.conformance import checks_for
from onlearn_plugins.images import Histogram, Hog, Pixels

RAMP = (np.add.outer(np.arange(24) * 6, np.arange(32) * 3) + 10).astype(np.uint8)
COLOURED = np.dstack([RAMP, RAMP[::-1], 255 - RAMP])


def features(x, name="pixels", **settings):
    return build_extractor({"name": name, **settings}, None).extract(x).values[0]


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, format, **options)
    return file.getvalue()


@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF", "PPM", "GIF", "JPEG", "WEBP", "AVIF"])
def test_every_usual_format_gives_the_features_of_the_array(format):
    lossy = format in ("GIF", "JPEG", "WEBP", "AVIF")
    assert build_extractor("hog", None).size(saved(COLOURED, format)).pixels == RAMP.size
    assert features(saved(COLOURED, format)) == pytest.approx(features(COLOURED), abs=0.03 * lossy)


@pytest.mark.parametrize(
    "same",
    [
        RAMP.tolist(),
        RAMP / 255,
        RAMP.astype(np.float32),
        RAMP[:, :, None],
        np.dstack([RAMP] * 3).tolist(),
        saved(RAMP.astype(np.uint16) * 257),
        saved(RAMP.astype(np.uint16) * 257, "PPM"),
        saved((RAMP / 255).astype(np.float32), "TIFF"),
        saved(Image.fromarray(RAMP).convert("P")),
        saved(Image.fromarray(RAMP).convert("CMYK"), "TIFF"),
        saved(RAMP, "GIF", save_all=True, append_images=[Image.fromarray(255 - RAMP)]),
    ],
    ids=range(11),
)
def test_depth_and_colour_mode_change_nothing(same):
    assert np.array_equal(features(same), features(RAMP))


def test_what_is_transparent_is_white():
    ink = np.zeros((2, 2, 4), np.uint8)
    ink[0, 0, 3] = 255
    for x in (ink, saved(ink)):
        assert features(x, width=2, height=2).tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "stored"), [(3, RAMP[::-1, ::-1]), (6, np.rot90(RAMP)), (2, RAMP[:, ::-1])]
)
def test_a_photograph_is_turned_as_its_exif_says(format, orientation, stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    assert features(saved(stored, format, exif=exif)) == pytest.approx(features(RAMP), abs=0.03)


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (b"", "empty"),
        (b"<html>not found</html>", "not an image in a known format"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image in a known format"),
        (saved(COLOURED)[:70], "PNG image is broken .*truncated"),
        (saved(COLOURED, "JPEG")[:-40], "JPEG image is broken .*truncated"),
        (b"P5 2 secret 255 ", "header is broken"),
        ("cat.png", "file's bytes"),
        ([1, 2, 3], r"shape \[3\]"),
        (np.zeros((3, 8, 8)), "1 to 4 channels"),
        ([[1, 2], [3]], "differ in length"),
        ([[0, None]], "nil or NaN"),
        ([[0, 256]], "0 to 255"),
        ([[-1, 1]], "0 to 255"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_refused_with_the_cause(x, cause):
    with pytest.raises(Rejected, match=cause) as refusal:
        features(x)
    assert "secret" not in str(refusal.value)


def test_faulty_exif_does_not_cost_the_picture():
    assert np.array_equal(features(saved(RAMP, exif=b"Exif\0\0not a table of tags")), features(RAMP))


@pytest.mark.filterwarnings("ignore")
def test_damage_anywhere_in_a_file_is_survived_or_refused():
    random, extractor, refused = np.random.default_rng(0), build_extractor("pixels", None), 0
    lab = ImageCms.profileToProfile(
        Image.fromarray(COLOURED), *map(ImageCms.createProfile, ("sRGB", "LAB")), outputMode="LAB"
    )
    files = [saved(COLOURED, format) for format in ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM")]
    for file in [*files, saved(lab, "TIFF")] * 40:
        damaged = np.frombuffer(file, np.uint8).copy()
        damaged[random.integers(min(len(file), 200), size=2)] = random.integers(256, size=2)
        if extractor.size(damaged.tobytes()).pixels < 1e5:
            try:
                assert np.isfinite(extractor.extract(damaged.tobytes()).values).all()
            except Rejected:
                refused += 1
    assert refused > 40


def png_claiming(side, *extra):
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0),
        *extra,
        b"IDAT" + zlib.compress(b"\0" * 99),
    ]
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def animated_png_claiming(side):
    """Its first frame is to be wiped afterwards, which a decoder may prepare for at once."""
    frame = b"fcTL" + struct.pack(">IIIIIHHBB", 0, side, side, 0, 0, 1, 1, 1, 0)
    return png_claiming(side, b"acTL" + struct.pack(">II", 2, 0), frame)


def gif_claiming(side):
    size = struct.pack("<HH", side, side)
    return b"GIF89a" + size + b"\0\0\0\x21\xf9\x04\x08\0\0\0\0\x2c\0\0\0\0" + size + b"\0\x02\x02\x44\x01\0;"


def small_gif_with_a_frame_claiming(side):
    return b"GIF89a\1\0\1\0" + gif_claiming(side)[10:]


def test_a_small_file_of_a_huge_image_is_refused_before_memory_is_spent(onlearn_daemon, onlearn_client):
    def peak_mib():
        status = Path(f"/proc/{onlearn_daemon.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    onlearn_client.create("m", "pixels")
    onlearn_client.learn("m", saved(RAMP), "ramp")
    Path(f"/proc/{onlearn_daemon.process.pid}/clear_refs").write_text("5")
    before = peak_mib()
    for side in (13_000, 20_000):
        for claiming in (png_claiming, animated_png_claiming, gif_claiming, small_gif_with_a_frame_claiming):
            with pytest.raises(errors.TooLarge, match=f"{side**2:,} pixels") as refusal:
                onlearn_client.learn_many("m", [saved(RAMP), claiming(side)], ["ramp", "huge"])
            assert refusal.value.details["index"] == 1
            assert peak_mib() < before + 50, claiming
    with pytest.raises(errors.Invalid, match="PNG image is broken"):
        onlearn_client.predict("m", png_claiming(100))


@pytest.mark.parametrize("name", ["pixels", "hog"])
def test_a_packed_stack_gives_the_features_of_its_images(name):
    stack = np.random.default_rng(0).integers(256, size=(5, 16, 24), dtype=np.uint8)
    settings = {"width": 24, "height": 16, **({"contrast": "equalise"} if name == "pixels" else {})}
    batch = build_extractor({"name": name, **settings}, None).extract_many(stack)
    assert np.array_equal(batch.values, [features(saved(image), name, **settings) for image in stack])


def test_equalising_undoes_exposure():
    settings = {"width": 2, "height": 2, "contrast": "equalise"}
    for x in ([[2, 3], [3, 9]], [[90, 200], [200, 201]]):
        assert features(x, **settings).tolist() == [0.125, 0.5, 0.5, 0.875]


def test_a_histogram_has_the_shares_of_greys_or_colours():
    assert features([[0, 63], [64, 255]], "histogram", bins=4).tolist() == [0.5, 0.25, 0, 0.25]
    red_and_blue = [[[255, 0, 0], [0, 0, 255]]]
    assert features(red_and_blue, "histogram", colour=True, bins=2).tolist() == [0, 0.5, 0, 0, 0.5, 0, 0, 0]


@pytest.mark.parametrize(
    ("turns", "signed", "bin"), [(0, True, 0), (-1, True, 1), (2, True, 2), (2, False, 0), (1, False, 2)]
)
def test_hog_finds_the_direction_of_an_edge(turns, signed, bin):
    edge = np.rot90(np.tile(np.arange(32) >= 16, (32, 1)), turns) * np.uint8(200)
    strengths = features(edge, "hog", bins=4, signed=signed).reshape(-1, 4).sum(axis=0)
    assert strengths[bin] == pytest.approx(strengths.sum()) and strengths[bin] > 1


def test_hog_hardly_sees_lighting_and_nothing_in_a_blank():
    picture = np.random.default_rng(0).integers(100, size=(32, 32), dtype=np.uint8)
    assert features(picture * 2 + 30, "hog") == pytest.approx(features(picture, "hog"), abs=0.01)
    assert not features(np.full((5, 9), 77), "hog").any()


def test_impossible_and_huge_settings_and_batches_are_refused():
    with pytest.raises(Unsuitable, match="block is larger"):
        features(RAMP, "hog", cell=32)
    for settings in (
        {"name": "hog", "width": 1000, "height": 1000, "cell": 1},
        {"name": "histogram", "colour": True, "bins": 64},
    ):
        with pytest.raises(ModelTooLarge):
            build_extractor(settings, None)
    with pytest.raises(SampleTooLarge, match="send fewer"):
        build_extractor({"name": "pixels", "width": 1000, "height": 1000}, None).extract_many([[[0]]] * 200)


@pytest.mark.parametrize(
    ("plugin", "settings"),
    [(Pixels, {"contrast": "equalise"}), (Histogram, {"colour": True}), (Hog, {"block": 1, "cell": 5})],
)
def test_they_conform_with_other_settings(plugin, settings):
    for check in checks_for(plugin, settings):
        check()


def test_the_family_loads_without_pillow():
    program = "import sys, onlearn_plugins.images; print('PIL' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def tiff(data, bits, photometric=1, sample_format=1):
    """By hand, since Pillow writes none of these."""
    height, width = RAMP.shape
    tags = {256: width, 257: height, 258: bits, 259: 1, 262: photometric, 273: 8, 278: height}
    tags |= {279: len(data), 339: sample_format}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return (
        b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", len(tags)) + entries + bytes(4)
    )


def twelve_bits(shades):
    return np.packbits(np.pad(np.unpackbits(shades.reshape(-1, 1), axis=1), ((0, 0), (0, 4)))).tobytes()


DEEP = {
    "12 bits": tiff(twelve_bits(RAMP), 12),
    "16 bits, white is zero": tiff((~(RAMP.astype("<u2") * 257)).tobytes(), 16, photometric=0),
    "16 bits, signed": tiff((RAMP.astype("<i2") << 7).tobytes(), 16, sample_format=2),
    "32 bits": tiff((RAMP.astype("<u4") * 0x01010101).tobytes(), 32),
    "32 bits, signed": tiff((RAMP.astype("<i4") << 23).tobytes(), 32, sample_format=2),
    "32 bits that hold 8": tiff(RAMP.astype("<i4").tobytes(), 32, sample_format=2),
    "floats, white is zero": tiff(
        (1 - RAMP / 255).astype("<f4").tobytes(), 32, photometric=0, sample_format=3
    ),
}


@pytest.mark.parametrize("form", DEEP)
def test_a_deep_tiff_shows_the_same_picture(form):
    assert features(DEEP[form]) == pytest.approx(features(RAMP))


@pytest.mark.parametrize("channels", [1, 3])
def test_the_transparent_shade_of_a_deep_png_is_paper(channels):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    shades, shown = (RAMP.astype(np.uint16) << 8) + 7, RAMP.copy()
    shades[:12], shown[:12] = 0x0203, 255
    rows = b"".join(b"\0" + row.repeat(channels).astype(">u2").tobytes() for row in shades)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *RAMP.shape[::-1], 16, channels - 1, 0, 0, 0))
    chunks = (
        header
        + chunk(b"tRNS", b"\2\3" * channels)
        + chunk(b"IDAT", zlib.compress(rows))
        + chunk(b"IEND", b"")
    )
    assert features(b"\x89PNG\r\n\x1a\n" + chunks) == pytest.approx(features(shown))
