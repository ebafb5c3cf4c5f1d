"""Hashes records and tokens into one form, so that a model's state holds none of their text."""

import math
from collections import Counter
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk.features import Floats, Integers, Records, Tokens

NUMBER, CATEGORY, WORD = range(3)


class Keyed(NamedTuple):
    """Per entry: its hash, its field's hash, its value or count, and whether number, category or word."""

    offsets: Integers
    keys: NDArray[np.uint64]
    fields: NDArray[np.uint64]
    values: Floats
    roles: NDArray[np.uint8]


def _hash(text: str, salt: bytes = b"") -> bytes:
    return blake2b(salt + text.encode(errors="surrogatepass"), digest_size=8).digest()


# Names repeat in every record. The cache takes only short ones, to stay small.
_SHORT_NAME = 64
_hash_short = lru_cache(maxsize=4096)(_hash)
# From this many records on, numpy's overhead pays.
_MANY_ROWS = 32


def _hash_name(name: str) -> bytes:
    return _hash_short(name) if len(name) <= _SHORT_NAME else _hash(name)


def keyed(features: Records | Tokens) -> Keyed:
    if isinstance(features, Tokens):
        roles = np.full(len(features.hashes), WORD, np.uint8)
        return Keyed(
            features.offsets, features.hashes, features.groups.astype(np.uint64), features.counts, roles
        )
    return _key_records(features)


def _key_records(records: Records) -> Keyed:
    if len(records) >= _MANY_ROWS:
        values = list(chain.from_iterable(map(dict.values, records.rows)))
        if (types := set(map(type, values))) <= {float, str}:
            return _key_table(records, values, str in types)
    return _key_rows(records)


def _key_table(records: Records, values: list[Any], has_categories: bool) -> Keyed:
    """The same as `_key_rows` for rows without words, with no Python per number."""
    names = list(chain.from_iterable(records.rows))
    rank_of = {name: rank for rank, name in enumerate(sorted(set(names)))}
    hashes = list(map(_hash_name, rank_of))
    ranks = np.fromiter(map(rank_of.__getitem__, names), np.int64, len(names))
    fields = np.frombuffer(b"".join(hashes), "<u8")[ranks]
    keys, roles = fields.copy(), np.full(len(names), NUMBER, np.uint8)
    if has_categories:
        is_text = [type(value) is str for value in values]
        pairs = list(compress(zip(ranks.tolist(), values, strict=True), is_text))
        key_of = {pair: _hash(pair[1], hashes[pair[0]]) for pair in set(pairs)}
        places = np.flatnonzero(is_text)
        keys[places], roles[places] = np.frombuffer(b"".join(map(key_of.__getitem__, pairs)), "<u8"), CATEGORY
        values = [1.0 if text else value for text, value in zip(is_text, values, strict=True)]
    offsets = np.cumsum([0, *map(len, records.rows)])
    order = np.argsort(
        np.repeat(np.arange(len(records)), np.diff(offsets)) * len(hashes) + ranks, kind="stable"
    )
    return Keyed(
        offsets, keys[order], fields[order], np.fromiter(values, np.float64, len(values))[order], roles[order]
    )


def _key_rows(records: Records) -> Keyed:
    offsets, values = [0], []
    keys, fields, roles = bytearray(), bytearray(), bytearray()
    for row in records.rows:
        # Sorted, so that the order in which a client wrote the fields changes nothing.
        for name in sorted(row):
            value = row[name]
            field = _hash_name(name)
            if isinstance(value, tuple):
                for word, count in Counter(value).items():
                    keys += _hash(word, field)
                    fields += field
                    values.append(float(count))
                    roles.append(WORD)
            elif isinstance(value, str):
                keys += _hash(value, field)
                fields += field
                values.append(1.0)
                roles.append(CATEGORY)
            else:
                keys += field
                fields += field
                values.append(value)
                roles.append(NUMBER)
        offsets.append(len(values))
    return Keyed(
        np.array(offsets, np.int64),
        np.frombuffer(keys, "<u8"),
        np.frombuffer(fields, "<u8"),
        np.array(values, np.float64),
        np.frombuffer(roles, np.uint8),
    )


def distinct(records: Records) -> Records:
    """Fewer records that need the same columns, as far as that is quick to find out."""
    names = list(chain.from_iterable(records.rows))
    values = list(chain.from_iterable(map(dict.values, records.rows)))
    if set(map(type, values)) == {float}:
        return Records([dict.fromkeys(names, 0.0)])
    pairs = set(zip(names, [0.0 if type(value) is float else value for value in values], strict=True))
    return Records([{name: value} for name, value in pairs])


def records_as_tokens(records: Records) -> Tokens:
    """A token per category and word. A number becomes a category: its sign and rough size."""
    entries = _key_records(
        Records(
            [
                {
                    name: value if isinstance(value, str | tuple) else _size(value)
                    for name, value in row.items()
                }
                for row in records.rows
            ]
        )
    )
    return Tokens(entries.offsets, entries.keys, entries.values, np.zeros(len(entries.keys), np.uint8))


def record_words(records: Records) -> dict[int, str]:
    """The text behind every hash that these records can become."""
    words: dict[bytes, str] = {}
    for name, value in {item for row in records.rows for item in row.items()}:
        field = _hash(name)
        words[field] = name
        if isinstance(value, tuple):
            words |= {_hash(word, field): f"{name} has {word}" for word in value}
        elif isinstance(value, str):
            words[_hash(value, field)] = f"{name} = {value}"
        else:
            words[_hash(_size(value), field)] = f"{name} near {value:.2g}"
    return {int.from_bytes(hashed, "little"): word for hashed, word in words.items()}


def _size(number: float) -> str:
    fraction, exponent = math.frexp(number)
    return f"{int(fraction * 8)} {exponent}"
