from itertools import product

import pytest

from onlearn import errors
from tests.sdk.teaching import GATES, INPUTS

LAYERS = {
    "and": [{"weights": [[1, 1]], "biases": [-2]}],
    "or": [{"weights": [[1, 1]], "biases": [-0.5]}],
    "xor": [{"weights": [[1, 1], [1, 1]], "biases": [-0.5, -1.5]}, {"weights": [[1, -1]], "biases": [-0.5]}],
}
# The first layer says whether the sum reaches 1, 2, ... 6, and the second reads the bits off that.
ADDER = [
    {"weights": [[2, 1, 2, 1]] * 6, "biases": [-1, -2, -3, -4, -5, -6]},
    {"weights": [[0, 0, 0, 1, 0, 0], [0, 1, 0, -1, 0, 1], [1, -1, 1, -1, 1, -1]], "biases": [-1, -1, -1]},
]


@pytest.fixture
def create(onlearn_client):
    def create(layers, extractor="vector"):
        onlearn_client.create("net", extractor, {"name": "threshold_network", "layers": layers})
        return onlearn_client

    return create


@pytest.mark.parametrize("gate", LAYERS)
def test_it_computes_a_gate_with_no_lesson(create, gate):
    assert create(LAYERS[gate]).predict_many("net", INPUTS)["labels"] == GATES[gate]


def test_it_adds_two_numbers_of_two_bits(create):
    bits = [list(four) for four in product((0, 1), repeat=4)]
    assert create(ADDER).predict_many("net", bits)["labels"] == [a + b for a in range(4) for b in range(4)]


def test_lessons_change_nothing_and_must_use_its_labels(create):
    client = create(LAYERS["and"])
    client.learn_many("net", INPUTS * 5, GATES["nand"] * 5)
    assert client.predict_many("net", INPUTS)["labels"] == GATES["and"]
    with pytest.raises(errors.Invalid, match="only 2 labels"):
        client.learn("net", [0, 0], 2)


def test_it_shows_its_units_and_which_fired(create):
    client = create(LAYERS["xor"])
    assert client.inspect("net")["text"].endswith("u2.1 fires if +1·u1.1 -1·u1.2 -0.5 >= 0")
    why = dict(client.predict("net", [1, None], explain=True)["why"])
    assert why == {"layer 1 unit 1 fires": 0.5, "layer 1 unit 2 rests": -0.5, "layer 2 unit 1 fires": 0.5}


def test_a_sample_of_another_width_is_rejected(create):
    with pytest.raises(errors.Invalid, match="takes 2 numbers per sample, not 3"):
        create(LAYERS["or"]).predict("net", [1, 0, 1])


@pytest.mark.parametrize(
    ("layers", "extractor", "complaint"),
    [
        ([{"weights": [[1, 1], [1]], "biases": [0, 0]}], "vector", "each row needs 2 weights"),
        ([*LAYERS["or"], *LAYERS["or"]], "vector", "layer 2 has 1 inputs"),
        ([{"weights": [[1]], "biases": [0, 0]}], "vector", "needs 1 biases"),
        ([{"weights": [[1]] * 13, "biases": [0] * 13}], "vector", "at most 12"),
        ([], "vector", "layers"),
        (LAYERS["or"], "record", "makes vectors"),
    ],
)
def test_create_says_what_does_not_fit(create, layers, extractor, complaint):
    with pytest.raises(errors.Invalid, match=complaint):
        create(layers, extractor)
