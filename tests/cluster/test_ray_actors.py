from collections import Counter

import pytest

from onlearn import errors
from onlearn.client.cluster.shard_map import check_together, names_beside, shard_of


def test_the_hash_is_crc32_for_good():
    # CRC-32's published check value.
    assert shard_of("123456789", 4093) == 0xCBF43926 % 4093
    assert [shard_of(name, 16) for name in ("a", "b", "c")] == [3, 9, 15]


@pytest.mark.parametrize("shards", [2, 7, 16])
def test_numbered_names_spread_evenly(shards):
    counts = Counter(shard_of(f"customer-{number}", shards) for number in range(2000 * shards))
    assert len(counts) == shards
    assert max(counts.values()) < 2200


@pytest.mark.parametrize("name", ["{ana}", "{ana}-next", "shop/{ana}/mail", "{ana}{bo}", "}{ana}"])
def test_only_the_first_tag_counts(name):
    assert shard_of(name, 4093) == shard_of("ana", 4093)


@pytest.mark.parametrize("form", ["{}%d", "{%d", "%d}"])
def test_an_empty_or_open_tag_is_none(form):
    assert {shard_of(form % number, 4) for number in range(50)} == {0, 1, 2, 3}


@pytest.mark.parametrize("model", ["ana", "shop/{ana}/mail", "Zoë", "{ana", "a}b", "{}a", "long" * 64])
def test_a_refusal_names_a_cure_that_works(model):
    with pytest.raises(errors.Invalid, match="different shards") as refusal:
        check_together(model, "other", 4093)
    cure = next(names_beside(model, "copy", 4093))
    assert repr(cure) in refusal.value.message
    assert shard_of(cure, 4093) == shard_of(model, 4093)
    assert len(cure) <= 256 and cure.startswith(model[:200])


def test_a_copy_stays_with_its_model_whatever_the_number_of_shards_becomes():
    assert shard_of(next(names_beside("shop/ana", "copy", 1)), 4093) == shard_of("shop/ana", 4093)
