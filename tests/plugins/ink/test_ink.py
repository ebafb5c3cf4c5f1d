import math
from itertools import pairwise

import msgspec
import numpy as np
import pytest

from onlearn.protocol.arrays import pack_array
from onlearn.sdk import Rejected
from onlearn.sdk.conformance import checks_for
from onlearn_plugins.ink.directions import WIDTH, direction_maps, fit_unit_box
from onlearn_plugins.ink.extractor import Ink
from onlearn_plugins.ink.strokes import read_strokes

INK = Ink(Ink.Settings())
FOUR = [[[31, 2], [3, 58], [47, 61]], [[36, 17], [35, 52], [33, 97]]]


def features(x):
    return INK.extract(x).values[0]


def moved(drawing, change):
    return [[[change(x), change(y)] for x, y in stroke] for stroke in drawing]


def arc(points):
    angles = np.linspace(0.5, 5.5, points)
    return [np.column_stack([np.cos(angles), 1.4 * np.sin(angles)]).tolist()]


def by_the_formula(drawing):
    """The features again, slowly and with none of the kernel's shortcuts."""
    strokes = [np.array(stroke, float) for stroke in drawing]
    middles = np.concatenate([(stroke[1:] + stroke[:-1]) / 2 for stroke in strokes])
    extents = np.concatenate([np.diff(stroke, axis=0) for stroke in strokes])
    lengths = np.linalg.norm(extents, axis=1)
    mean = np.average(middles, 0, lengths)
    spread = np.sqrt(np.average((middles - mean) ** 2 + extents**2 / 12, 0, lengths))
    size = max(*spread, np.ptp(np.concatenate(strokes), axis=0).max() / 20)
    strokes = [(stroke - mean) / (4 * size * np.sqrt(np.maximum(spread / size, 0.1))) for stroke in strokes]
    centres = np.array([[x, y] for y in range(8) for x in range(8)]) / 8 - 7 / 16

    def bell(point):
        return np.exp(-((centres - point) ** 2).sum(1) / (2 * 0.075**2))

    def planes(segments):
        ink = np.zeros((8, 64))
        for a, b in segments:
            pieces = math.ceil(math.dist(a, b) / 0.04)
            eighths = math.atan2(b[1] - a[1], b[0] - a[0]) / (math.pi / 4)
            shares = np.maximum(0, 1 - abs((np.arange(8) - eighths + 4) % 8 - 4))
            for piece in range(pieces):
                ink += np.outer(shares, bell(a + (b - a) * (piece + 0.5) / pieces)) * math.dist(a, b) / pieces
        return ink

    def thinned(stroke):
        kept = [stroke[0]]
        for point in stroke[1:-1]:
            if math.dist(point, kept[-1]) >= 0.05:
                kept.append(point)
        return [*kept, stroke[-1]]

    down = planes(segment for stroke in strokes for segment in pairwise(thinned(stroke)))
    up = planes((first[-1], second[0]) for first, second in pairwise(strokes))
    ends = sum(bell(stroke[0]) + bell(stroke[-1]) for stroke in strokes)
    blocks = [(down + up / 2, 1), (down[:4] + down[4:], 1), (ends, 0.3)]
    return np.concatenate([np.sqrt(block.ravel() / block.sum() * share / 2.3) for block, share in blocks])


@pytest.mark.parametrize("seed", range(4))
def test_the_kernel_agrees_with_the_formula(seed):
    drawing = np.random.default_rng(seed).normal(size=(3, 40, 2)).cumsum(1).tolist()
    points, ends = read_strokes(drawing)
    maps = np.zeros((2, WIDTH))
    fit_unit_box(points)
    direction_maps(points, ends, *maps)
    np.testing.assert_allclose(maps[0], by_the_formula(drawing), atol=1e-5)


def test_the_second_view_is_the_drawing_run_backwards():
    backwards = [stroke[::-1] for stroke in FOUR[::-1]]
    np.testing.assert_allclose(INK.extract(FOUR).second_view[0], features(backwards), atol=1e-7)
    assert features(FOUR) @ features(backwards) < 0.8


@pytest.mark.parametrize(
    "drawing",
    [
        [[[x, y, 5.0] for x, y in stroke] for stroke in FOUR],
        [[{"x": x, "y": y} for x, y in stroke] for stroke in FOUR],
        [[{"x": x, "y": y, "t": 9} for x, y in stroke] for stroke in FOUR],
        [[{"x": x, "y": y, "time": 1.7e12, "pressure": 0.5} for x, y in stroke] for stroke in FOUR],
        [{"penColor": "black", "points": [{"x": x, "y": y, "color": "red"} for x, y in s]} for s in FOUR],
        [[[31, 2], {"x": 3, "y": 58, "tiltX": 4, "pointerType": "pen"}, [47, 61]], FOUR[1]],
        [[[31, 2, 0], {"x": 3, "y": 58}, pack_array(np.array([47, 61]))], FOUR[1]],
        [pack_array(np.array(FOUR[0], np.uint8)), FOUR[1]],
        [[], FOUR[0], pack_array(np.zeros((0, 2))), FOUR[1], []],
        np.array(FOUR, np.float32),
        pack_array(np.array(FOUR, np.int32)),
    ],
)
def test_every_way_to_write_the_points_is_the_same_drawing(drawing):
    assert features(drawing).tolist() == features(FOUR).tolist()


def test_a_packed_table_of_points_is_one_stroke_and_is_left_alone():
    stroke = np.array(FOUR[0], float)
    assert features(stroke).tolist() == features(FOUR[:1]).tolist()
    assert stroke.tolist() == FOUR[0]


@pytest.mark.parametrize(
    "change",
    [lambda v: v * 1e-300, lambda v: v * 1e300, lambda v: (v - 50) * 3e306, lambda v: v - 1e12],
    ids=["tiny", "huge", "wider than the largest float", "far away"],
)
def test_the_canvas_does_not_count(change):
    np.testing.assert_allclose(features(moved(FOUR, change)), features(FOUR), atol=1e-6)


def test_the_sampling_rate_hardly_counts():
    assert features(arc(30)) @ features(arc(20_000)) > 0.99


@pytest.mark.parametrize("end", [(10, 0), (0, 10), (10, 10), (-10, 3)])
def test_a_straight_line_is_alike_with_two_points_or_three(end):
    on_the_way = [0.3 * end[0], 0.3 * end[1]]
    assert features([[[0, 0], list(end)]]) @ features([[[0, 0], on_the_way, list(end)]]) > 0.9999


def test_dots_alone_are_told_apart():
    dot, colon, diaeresis = (
        features([[[3, 3]]]),
        features([[[0, 0]], [[0, 5]]]),
        features([[[0, 0]], [[5, 0]]]),
    )
    assert dot.tolist() == features([[[-7, 1e9]] * 4]).tolist()
    assert min(np.linalg.norm(a - b) for a, b in pairwise([dot, colon, diaeresis, dot])) > 0.3


def test_the_most_tangled_drawings_still_give_finite_features():
    rng = np.random.default_rng(0)
    far_dots = [[[0, 0], [1e-200, 0]], *([[dot * 1e9, dot * 1e9]] for dot in [1, -1] * 5_000)]
    for drawing in (rng.normal(size=(1, 20_000, 2)), far_dots):
        assert 0.5 < np.linalg.norm(features(drawing)) < 1 + 1e-9


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        ([], "empty"),
        ([[], []], "empty"),
        (np.zeros((1 << 30, 0, 2)), "empty"),
        ([[[0, math.nan]]], "NaN"),
        ([[[0, None]]], "nil"),
        (np.full((1, 2, 2), math.nan), "NaN"),
        ([[[0, math.inf]]], "infinity"),
        (np.full((1, 2, 2), -math.inf), "infinity"),
        ("secret", "not a drawing"),
        ({"secret": 1}, "not a drawing"),
        ([[1, 2], [3, 4]], "stroke 0, a point must be"),
        ([1, 2], "stroke 0 is not a list"),
        ([[[0, 0]], [[1]]], "stroke 1, a point must be"),
        ([[[1, 2, 3, 4]]], "a point must be"),
        ([[{"x": 1, "secret": 2}]], "a point must be"),
        ([[["secret", 1]]], "numbers"),
        ([[{"x": "secret", "y": 2}]], "numbers"),
        ([[[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]], "a point must be"),
        ({"strokes": FOUR, "box": [0, 5]}, "`box` must be"),
        ({"strokes": FOUR, "box": ["secret", 5]}, "`box` must be"),
        ({"strokes": FOUR, "box": [math.nan, 0, 5, 5]}, "`box` must be"),
        ([[[[1], [2]]]], "numbers"),
        (np.zeros(4), "shape"),
        (np.zeros((1, 3, 4)), "shape"),
        ([pack_array(np.zeros(4))], "shape"),
        ([{"dtype": "float32", "shape": [2, 2], "data": b"short"}], "16 bytes"),
    ],
)
def test_bad_ink_is_rejected_with_the_cause(x, cause):
    with pytest.raises(Rejected, match=cause) as caught:
        INK.extract(x)
    assert type(caught.value) is Rejected
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("x", "points"),
    [
        (arc(10) + arc(11), 21),
        (np.zeros((3, 7, 2)), 21),
        (pack_array(np.zeros((21, 3))), 21),
        ([pack_array(np.zeros((20, 2))), [[0, 0]]], 21),
        ({"strokes": [{"points": arc(21)[0]}], "box": [1, 1]}, 21),
        ("not ink", 0),
        ([7, {"shape": ["a", 2]}], 0),
    ],
)
def test_points_are_counted_for_the_daemons_limit(x, points):
    assert INK.size(x).points == points


def boxed(box, x):
    return Ink(msgspec.convert({"box": box}, Ink.Settings)).extract(x).values[0]


def test_a_box_tells_a_small_symbol_from_a_large_one_and_a_high_one_from_a_low_one():
    small, low = moved(FOUR, lambda v: v / 2), moved(FOUR, lambda v: v / 2 + 50)
    for a, b in pairwise([FOUR, small, low, FOUR]):
        assert np.linalg.norm(boxed([100, 100], a) - boxed([100, 100], b)) > 0.3


def test_only_the_place_within_the_box_counts():
    elsewhere = boxed([-20, -20, 300, 300], moved(FOUR, lambda v: 3 * v - 20))
    np.testing.assert_allclose(elsewhere, boxed([100, 100], FOUR), atol=1e-9)


def test_ink_far_outside_the_box_is_ordinary():
    assert np.abs(boxed([1e-9, 1e-9], moved(FOUR, lambda v: (v - 50) * 3e306))).max() < 3


@pytest.mark.parametrize("box", [[], [1], [1, 2, 3], [0, 5], [0, 0, 5, -5], [math.nan, 1], [math.inf, 1]])
def test_a_box_without_an_area_is_refused(box):
    with pytest.raises(msgspec.ValidationError, match="box"):
        boxed(box, FOUR)


def test_ink_conforms_with_a_box():
    for check in checks_for(Ink, {"box": [100, 100]}):
        check()


@pytest.mark.parametrize("points", [12, 60, 3000])
@pytest.mark.parametrize("times", [1, 2])
def test_going_over_the_end_of_a_stroke_again_hardly_counts(points, times):
    [stroke] = arc(points)
    back = stroke[::-1][: points // 3]
    bar = [[-2, 0], [2, 0]]
    retraced = [stroke + back + (back[::-1] if times == 2 else []), bar]
    assert features(retraced) @ features([stroke, bar]) > 0.98


def test_a_leap_back_onto_the_stroke_goes_with_the_ink_that_it_repeats():
    [stroke] = arc(60)
    assert features([stroke + stroke[40:]]) @ features([stroke]) > 0.999


def test_a_closed_shape_keeps_its_last_side():
    square = [[[0, 0], [9, 0], [9, 9], [0, 9], [0, 0]]]
    np.testing.assert_allclose(features(square)[:WIDTH], by_the_formula(square), atol=1e-5)
