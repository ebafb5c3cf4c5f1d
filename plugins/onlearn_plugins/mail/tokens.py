"""Cuts a message's two texts into hashed tokens.

Saved weights depend on every constant here.
"""

import re
from collections.abc import Collection, Iterable
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, Tokens, kernel

# The groups. A word is a run of bytes above 32, a pair is two neighbouring words, a gram is four bytes.
# With the kind `marks`, a run of punctuation in the text is a word of its own.
HEADER_WORDS, HEADER_PAIRS, HEADER_GRAMS, TEXT_WORDS, TEXT_PAIRS, TEXT_GRAMS, SENDER = range(7)
# By group number. The tokens of other extractors are in group 0, and so are words.
IS_WORD = np.isin(np.arange(256), (HEADER_WORDS, TEXT_WORDS))
IS_GRAM = np.isin(np.arange(256), (HEADER_GRAMS, TEXT_GRAMS))
IS_TEXT = np.isin(np.arange(256), (TEXT_WORDS, TEXT_PAIRS, TEXT_GRAMS))

HEADER_BYTES = 8_000
TEXT_BYTES = 20_000
_GRAM_BYTES = 3_000
_WORD_BYTES = 40
_WORD = re.compile(rb"[^\0- ]+")
_WORD_OR_MARKS = re.compile(rb"[0-9A-Za-z\x80-\xff]+|[^\0- 0-9A-Za-z\x80-\xff]+")

Bytes = NDArray[np.uint8]
Hashes = NDArray[np.uint64]


def tokenise(messages: Iterable[tuple[bytes, bytes, bytes]], kinds: Collection[str]) -> Tokens:
    """Each message is its header, its text and its sender."""
    hashes, counts, groups = zip(*(_count(*_every_token(*texts, kinds)) for texts in messages), strict=True)
    offsets = np.array([0, *accumulate(map(len, hashes))], np.int64)
    return Tokens(offsets, np.concatenate(hashes), np.concatenate(counts), np.concatenate(groups))


def name_tokens(header: bytes, text: bytes, sender: bytes, kinds: Collection[str]) -> dict[int, str]:
    """The text behind each hash that `tokenise` gives."""
    hashes, groups = _every_token(header, text, sender, kinds)
    names = dict.fromkeys(hashes[groups == SENDER].tolist(), f"sender: {sender.decode(errors='replace')}")
    for source, first_group, prefix in ((header[:HEADER_BYTES], 0, "header: "), (text[:TEXT_BYTES], 3, "")):
        pattern = _WORD_OR_MARKS if "marks" in kinds and first_group == TEXT_WORDS else _WORD
        words = [word[:_WORD_BYTES].decode(errors="replace") for word in pattern.findall(source)]
        pairs = map(" ".join, pairwise(words))
        grams = (repr(source[at : at + 4])[1:] for at in range(_GRAM_BYTES))
        for group, texts in enumerate((words, pairs, grams), first_group):
            names.update(zip(hashes[groups == group].tolist(), map(prefix.__add__, texts), strict=False))
    return names


def _every_token(header: bytes, text: bytes, sender: bytes, kinds: Collection[str]) -> tuple[Hashes, Bytes]:
    return _hash_tokens(
        np.frombuffer(header[:HEADER_BYTES], np.uint8),
        np.frombuffer(text[:TEXT_BYTES], np.uint8),
        np.frombuffer(sender if "sender" in kinds else b"", np.uint8),
        "words" in kinds,
        "pairs" in kinds,
        "grams" in kinds,
        "marks" in kinds,
    )


@kernel
def _hash_tokens(
    header: Bytes, text: Bytes, sender: Bytes, words: bool, pairs: bool, grams: bool, marks: bool
) -> tuple[Hashes, Bytes]:
    """In order, with repeats."""
    # A word takes two bytes with its space, or one between marks, and makes two tokens.
    most = len(header) + 2 * len(text) + 3 + 2 * _GRAM_BYTES
    hashes = np.empty(most, np.uint64)
    groups = np.empty(most, np.uint8)
    found = 0
    for source, first_group in ((header, HEADER_WORDS), (text, TEXT_WORDS)):
        word_hashes = _hash_words(source, marks and first_group == TEXT_WORDS)
        for group, wanted in enumerate((words, pairs, grams), first_group):
            if wanted:
                start = found
                if group == first_group:
                    found += _put_words(word_hashes, hashes[found:])
                elif group == first_group + 1:
                    found += _put_pairs(word_hashes, hashes[found:])
                else:
                    found += _put_grams(source[:_GRAM_BYTES], hashes[found:])
                salt = _mix(np.uint64(group + 1))
                for at in range(start, found):
                    hashes[at] = _mix(hashes[at] ^ salt)
                    groups[at] = group
    if len(sender):
        hashes[found] = SENDER
        for byte in sender:
            hashes[found] = _mix(hashes[found] ^ np.uint64(byte))
        groups[found] = SENDER
        found += 1
    return hashes[:found], groups[:found]


@kernel
def _hash_words(source: Bytes, marks: bool) -> Hashes:
    """FNV-1a of each word."""
    hashes = np.empty(len(source) + 1, np.uint64)
    words = length = 0
    was_letter = False
    for byte in source:
        if byte <= 32:
            length = 0
            continue
        is_letter = byte > 127 or 48 <= byte <= 57 or 97 <= (byte | 32) <= 122
        if marks and is_letter != was_letter:
            length, was_letter = 0, is_letter
        if length == 0:
            hashes[words] = np.uint64(0xCBF29CE484222325)
            words += 1
        if length < _WORD_BYTES:
            hashes[words - 1] = (hashes[words - 1] ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        length += 1
    return hashes[:words]


@kernel
def _put_words(words: Hashes, out: Hashes) -> int:
    for at in range(len(words)):
        out[at] = words[at]
    return len(words)


@kernel
def _put_pairs(words: Hashes, out: Hashes) -> int:
    for at in range(len(words) - 1):
        out[at] = _mix(words[at]) + words[at + 1]
    return max(len(words) - 1, 0)


@kernel
def _put_grams(source: Bytes, out: Hashes) -> int:
    gram = 0
    for at in range(len(source)):
        gram = (gram << 8 | int(source[at])) & 0xFFFFFFFF
        if at >= 3:
            out[at - 3] = gram
    return max(len(source) - 3, 0)


@kernel
def _mix(value: np.uint64) -> np.uint64:
    """SplitMix64's finaliser, after which a learner may take its slot from any of the bits."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def _count(hashes: Hashes, groups: Bytes) -> tuple[Hashes, Floats, Bytes]:
    """Each hash once, in order of first appearance, with how often it came."""
    size = 16
    while size < 3 * len(hashes):
        size *= 2
    places = np.full(size, -1, np.int32)
    counts = np.zeros(len(hashes))
    distinct = 0
    for at in range(len(hashes)):
        slot = np.int64(hashes[at] & np.uint64(size - 1))
        while places[slot] >= 0 and hashes[places[slot]] != hashes[at]:
            slot = (slot + 1) & (size - 1)
        if places[slot] < 0:
            places[slot] = distinct
            hashes[distinct] = hashes[at]
            groups[distinct] = groups[at]
            distinct += 1
        counts[places[slot]] += 1
    return hashes[:distinct].copy(), counts[:distinct].copy(), groups[:distinct].copy()
