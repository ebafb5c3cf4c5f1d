import numpy as np
import pytest

from onlearn_plugins.ink.angles import InkAngles
from onlearn_plugins.ink.grid import InkGrid

ELL = [[[0, 0], [0, 30], [10, 30]]]


def grid(x, rows=3, columns=3):
    counts = InkGrid(InkGrid.Settings(rows, columns)).extract(x).values
    return counts.reshape(rows, columns).tolist()


def angles(x, bins=4):
    return InkAngles(InkAngles.Settings(bins)).extract(x).values[0].tolist()


@pytest.mark.parametrize(
    ("x", "counts"),
    [
        (ELL, [[1, 0, 0], [1, 0, 0], [2, 1, 1]]),
        ([[[0, 0], [9, 9]], [[9, 0], [0, 9]]], [[1, 0, 1], [0, 2, 0], [1, 0, 1]]),
        ([[[4, 0], [4, 0], [4, 9]]], [[0, 1, 0], [0, 1, 0], [0, 1, 0]]),
        ([[[4, 4]]], [[0, 0, 0], [0, 1, 0], [0, 0, 0]]),
        ([[[-1e308, 0], [1e308, 0]], [[0, 1e-300]]], [[1, 1, 1], [0, 0, 0], [0, 1, 0]]),
    ],
)
def test_the_grid_counts_the_segments_in_each_cell(x, counts):
    assert grid(x) == counts


@pytest.mark.parametrize("seed", range(5))
def test_the_grid_agrees_with_walking_along_each_segment(seed):
    points = np.random.default_rng(seed).random((6, 2))
    cells = (points - points.min(axis=0)) / np.ptp(points, axis=0) * [5, 7]
    counts = np.zeros((7, 5))
    for segment in range(5):
        walk = np.linspace(cells[segment], cells[segment + 1], 50_000)
        counts += np.histogram2d(walk[:, 1], walk[:, 0], [7, 5], [[0, 7], [0, 5]])[0] > 0
    assert grid([points.tolist()], 7, 5) == counts.tolist()


def test_angles_start_at_the_largest_bin_and_leave_out_moves_between_strokes():
    assert angles(ELL) == pytest.approx([0.75, 0, 0, 0.25])
    assert angles([[[0, 0], [0, 30]], [[50, 50], [60, 50]]]) == angles(ELL)


@pytest.mark.parametrize("x", [ELL, [[[0, 0], [0, 30], [30, 30]]]], ids=["unequal arms", "equal arms"])
def test_angles_mind_neither_turning_nor_size(x):
    turned = x
    for _ in range(3):
        turned = [[[-3 * y, 3 * x] for x, y in stroke] for stroke in turned]
        assert angles(turned) == pytest.approx(angles(x))


def test_a_straight_line_has_the_same_angles_with_two_points_or_three():
    assert angles([[[0.1, 0.7], [0.4, 1.0], [1.1, 1.7]]]) == angles([[[0, 0], [1, 1]]]) == [1, 0, 0, 0]


def test_dots_have_no_angles():
    assert angles([[[1, 1], [1, 1]], [[5, 5]]]) == [0, 0, 0, 0]
