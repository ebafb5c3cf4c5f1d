import numpy as np
import pytest

from onlearn.sdk import ModelTooLarge, Rejected, Unsuitable, build_extractor


def concat(*parts):
    return build_extractor({"name": "concat", "parts": parts}, None)


def test_vectors_are_joined_in_order():
    joined = concat("block_counts", {"name": "concat", "parts": ["vector"]})
    assert joined.extract([1, 2, 3, 4]).values.tolist() == [[3, 7, 1, 2, 3, 4]]


def test_a_part_keeps_its_second_view():
    drawing = [[[0, 0], [5, 9], [9, 2]]]
    ink, grid = (build_extractor(name, None).extract(drawing) for name in ("ink", "ink_grid"))
    joined = concat("ink", "ink_grid").extract(drawing)
    assert np.array_equal(joined.second_view[:, : ink.width], ink.second_view)
    assert np.array_equal(joined.values[:, ink.width :], grid.values)


def test_tokens_stay_with_their_sample_and_keep_their_words():
    joined = concat("text", "text")
    batch = joined.extract_many(["one", "two three"])
    words = joined.words("two three")
    assert sorted(words[hashed] for hashed in set(batch[1:2].hashes.tolist())) == sorted(
        2 * list(build_extractor("text", None).words("two three").values())
    )


def test_one_field_can_be_read_in_two_ways():
    joined = concat("record", {"name": "record", "fields": {"a": "category"}})
    assert joined.extract({"a": 7}).rows == [{"1:a": 7.0, "2:a": "7"}]


def test_only_what_every_part_ignores_goes_unstored():
    ignoring, sample = {"name": "record", "fields": {"secret": "ignore"}}, {"secret": "s", "a": 1}
    assert concat(ignoring, ignoring).reduce(sample) == {"a": 1}
    assert concat(ignoring, "record").reduce(sample) == sample


def test_the_first_bad_sample_is_blamed_whichever_part_finds_it():
    with pytest.raises(Rejected, match="blocks") as refusal:
        concat({"name": "vector", "resample": 2}, "block_counts").extract_many([[1, 2], [1], "text"])
    assert refusal.value.index == 1


def test_its_size_is_what_any_part_measures():
    assert concat("vector", "pixels").size(np.zeros((3, 5, 3))) == (45, 0, 15)


def test_parts_of_different_kinds_and_too_many_parts_are_refused():
    with pytest.raises(Unsuitable, match="same kind"):
        concat("text", "vector")
    with pytest.raises(ModelTooLarge):
        concat(*[{"name": "concat", "parts": ["vector"] * 16}] * 2)
