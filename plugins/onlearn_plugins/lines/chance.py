"""Random numbers that are the same with every version of NumPy, so that a replay stays exact."""

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, kernel

Seed = NDArray[np.uint64]

_STEP, _FIRST, _SECOND = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


def seeded(*numbers: int) -> Seed:
    """The state of a generator, which each draw advances."""
    seed = np.zeros(1, np.uint64)
    for number in numbers:
        seed[0] = mixed(seed[0] ^ np.uint64(number % 2**64))
    return seed


@kernel
def mixed(value: np.uint64) -> np.uint64:
    """SplitMix64's output function."""
    value += _STEP
    value = (value ^ (value >> np.uint64(30))) * _FIRST
    value = (value ^ (value >> np.uint64(27))) * _SECOND
    return value ^ (value >> np.uint64(31))


@kernel
def uniform(seed: Seed) -> float:
    seed[0] += _STEP
    return float(mixed(seed[0]) >> np.uint64(11)) / 2.0**53


@kernel
def normal(seed: Seed) -> float:
    """Nearly normal, and never beyond three standard deviations."""
    return 2 * (uniform(seed) + uniform(seed) + uniform(seed)) - 3


@kernel
def uniforms(seed: Seed, count: int) -> Floats:
    return np.array([uniform(seed) for _ in range(count)])
