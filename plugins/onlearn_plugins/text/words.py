"""Splits text in any script into words."""

import re
import unicodedata
from functools import cache
from itertools import chain

# Scripts that put no spaces between words.
UNSPACED = (
    "\u0e00-\u0eff"  # Thai, Lao
    "\u1000-\u109f"  # Myanmar
    "\u1780-\u17ff"  # Khmer
    "\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"  # kana
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Han
    "\ua000-\ua48f"  # Yi
)
# Currency signs and emoji say as much as a word does.
_SIGNS = "$¢-¥\u20a0-\u20cf\u2600-\u27bf\U0001f300-\U0001faff"
# Soft hyphens, joiners and variation selectors cannot be seen, so they must not make another word.
_INVISIBLE = re.compile("[\u00ad\u200c\u200d\u2060\ufe00-\ufe0f\ufeff]")
_ASCII_WORD = re.compile(r"[a-z0-9]+|\$")
_LONGEST_WORD = 64


def split_words(text: str) -> list[str]:
    """The words of `text`, in order, without case.

    Where a script has no spaces, each letter and each two neighbouring letters stand in for words.

    >>> split_words("Größe: 東京都")
    ['grösse', '東', '京', '都', '東京', '京都']
    """
    if text.isascii():
        return [word[:_LONGEST_WORD] for word in _ASCII_WORD.findall(text.lower())]
    pile, letter, run = _patterns()
    # Normalising takes quadratic time in a pile of marks on one letter.
    text = pile.sub(r"\1", _INVISIBLE.sub("", text))
    words: list[str] = []
    for unspaced, word in run.findall(unicodedata.normalize("NFKC", text).casefold()):
        if word:
            words.append(word[:_LONGEST_WORD])
        else:
            letters = letter.findall(unspaced)
            words += letters
            words += map(str.__add__, letters, letters[1:])
    return words


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    # `\w` leaves out combining marks, which would cut most Indic words to pieces.
    codes = chain(range(0x300, 0x10000), range(0x11000, 0x12000))
    marks = "".join(mark for mark in map(chr, codes) if unicodedata.category(mark)[0] == "M")
    piled = rf"[{marks}\uff9e\uff9f\U0001d165-\U0001d1ad\U0001e000-\U0001e94a]"
    letter = rf"(?=\w)[{UNSPACED}][{marks}]*"
    spaced = rf"[^\W_{UNSPACED}]"
    return (
        re.compile(rf"({piled}{{16}}){piled}+"),
        re.compile(letter),
        re.compile(rf"((?:{letter})+)|({spaced}(?:{spaced}+|[{marks}]+)*|[{_SIGNS}])"),
    )
