"""Text as it looks: one spelling for what cannot be told apart on a screen."""

import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import kernel
from onlearn_plugins.text.words import UNSPACED

# Soft hyphens, joiners, marks of direction, fillers, variation selectors, tags and control characters.
_INVISIBLE = re.compile(
    "[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb\U0001d173-\U0001d17a"
    "\U000e0000-\U000e0fff]+"
)
_CONTROLS = bytes([*range(9), *range(14, 28), 127])
# Normalising takes quadratic time in a pile of marks on one letter.
_LONGEST_PILE = 32
_PILE = re.compile(rf"([^\w\s\0-\x7f]{{{_LONGEST_PILE}}})[^\w\s\0-\x7f]+")
# After normalising, what is left of marks on a Latin letter is only decoration.
_DECORATION = re.compile("(?<=[A-Za-z])[\u0300-\u036f\u20d0-\u20ff]+")
# The Cyrillic, Greek, Armenian, Cherokee and phonetic letters that pass for each Latin one.
_LOOK_ALIKES = {
    "A": "АΑᎪ", "B": "ВΒᏴ", "C": "СϹᏟ", "D": "Ꭰ", "E": "ЕΕᎬ", "F": "Ϝ", "G": "ԌᏀ", "H": "НΗҺᎻ", "I": "ІΙӀ",
    "J": "ЈͿᎫ", "K": "КΚᏦ", "L": "ԼᏞ", "M": "МΜᎷ", "N": "Ν", "O": "ОΟՕ", "P": "РΡᏢ", "Q": "Ԛ", "R": "Ꮢ",
    "S": "ЅՏᏚ", "T": "ТΤᎢ", "U": "Ս", "V": "ѴᏙ", "W": "ԜᎳ", "X": "ХΧ", "Y": "УҮΥ", "Z": "ΖᏃ",
    "a": "аαɑᴀ", "b": "Ььʙ", "c": "сϲςᴄ", "d": "ԁᴅ", "e": "еҽєεᴇ", "f": "ꜰ", "g": "ɡցɢ", "h": "һհʜ",
    "i": "іιıɩɪ", "j": "јϳᴊ", "k": "кκᴋ", "l": "ӏʟ", "m": "мᴍ", "n": "ոпηɴ", "o": "оοօσᴏ", "p": "рρᴘ",
    "q": "ԛզ", "r": "гʀ", "s": "ѕꜱ", "t": "тτᴛ", "u": "υսᴜ", "v": "νѵᴠ", "w": "ԝѡωᴡ", "x": "хχ",
    "y": "уүγʏ", "z": "ᴢ",
}  # fmt: skip
_AS_LATIN = {ord(other): latin for latin, others in _LOOK_ALIKES.items() for other in others}
_OTHERS = "".join(_LOOK_ALIKES.values())
_LOOK_ALIKE = re.compile(f"[{_OTHERS}]")
# A word with any other letter is really of its script.
_DISGUISED = re.compile(rf"(?<![^\W\d_])[A-Za-z]*+[{_OTHERS}][A-Za-z{_OTHERS}]*+(?![^\W\d_])")
# In UTF-8 those scripts begin with a byte from 0xE0, and 0xE2 begins only signs.
_BEFORE_THAI = bytes([*range(0xE0), 0xE2])
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")


def folded(text: str, most: int) -> str:
    """About `most` characters, with single spaces."""
    # In most pages nothing else is beyond ASCII.
    if (text := text.replace("\xa0", " ")).isascii():
        return _collapsed(np.frombuffer(text.encode(), np.uint8), most).tobytes().decode()
    # As bytes, since that is many times as quick. No control character is a part of a longer one.
    words = text.encode(errors="replace").translate(None, _CONTROLS).decode().split()
    if len(text) > most:
        words = _INVISIBLE.sub("", " ".join(words))[:most].split()
    return " ".join(filter(None, [word if word.isascii() else _folded_word(word) for word in words]))


@kernel
def _collapsed(text: NDArray[np.uint8], most: int) -> NDArray[np.uint8]:
    """ASCII with single spaces, and without `_CONTROLS`."""
    kept = np.empty(min(len(text), most) + 1, np.uint8)
    length, after_space = 0, False
    for byte in text:
        if length >= most:
            break
        if 32 < byte < 127:
            if after_space and length:
                kept[length] = 32
                length += 1
            kept[length] = byte
            length, after_space = length + 1, False
        elif 9 <= byte <= 13 or 28 <= byte <= 32:
            after_space = True
    return kept[: min(length, most)]


def _folded_word(word: str) -> str:
    word = _INVISIBLE.sub("", word).replace("\u2800", " ")
    if len(word) > _LONGEST_PILE:
        word = _PILE.sub(r"\1", word)
    word = _DECORATION.sub("", unicodedata.normalize("NFKC", word))
    if _LOOK_ALIKE.search(word):
        word = _DISGUISED.sub(lambda found: found[0].translate(_AS_LATIN), word)
    return " ".join(word.split())


def spaced(text: bytes) -> bytes:
    """Where a script has no spaces, each letter stands in for a word, and so each two for a pair."""
    if text.isascii() or not text.translate(None, _BEFORE_THAI):
        return text
    return " ".join(_UNSPACED_LETTER.sub(r" \g<0> ", text.decode()).split()).encode()
