"""Turns a finished search into readings with their probabilities, and words with their strokes."""

import math
from typing import Any

import numpy as np

from onlearn.sdk import Floats, Transcript
from onlearn_plugins.lines.frames import Singles
from onlearn_plugins.lines.reading import Reading
from onlearn_plugins.lines.search import PREFIX, final_scores, traced
from onlearn_plugins.lines.words import dissent, doubts, strokes_of, words_of

# The search is surer than it is right, by about this factor in the log-odds.
_TEMPERATURE = 1.3
# A word's log-odds of being right: a constant, less so much for the logs of its doubt and of its dissent.
_SURE, _PER_DOUBT, _PER_DISSENT = -0.85, 0.26, 0.47
# Ink is unfamiliar when its doubt per character, with its other signs, comes to this.
_UNFAMILIAR, _PER_ENTROPY, _PER_IDLE_ROW, _ROWS_PER_CHARACTER = 1.45, 2.0, 0.1, 7
# A reading that a request forces is as likely wrong as right at this shortfall, in nats.
_FORCED, _FORCED_PER_CHARACTER = 3.0, 0.7
_DIGITS = 4


def unread() -> Transcript:
    return Transcript([], {"segments": [], "unfamiliar": True})


def transcript_of(reading: Reading, path: Floats, top: int) -> Transcript:
    beams, space = reading.beams[: len(reading.rows) + 1], reading.alphabet.find(" ") + 1
    scores = final_scores(beams[-1], reading.tree, reading.scoring)
    entries = [entry for entry in (-scores).argsort(kind="stable").tolist() if beams[-1, entry, PREFIX]]
    texts: dict[str, int] = {}
    for entry in entries:
        if len(texts) < top and (text := _text(reading, beams, entry)):
            texts.setdefault(text, entry)
    if not texts:
        return unread()
    best, entry = next(iter(texts.items()))
    shares = np.exp((scores - scores.max()) / _TEMPERATURE)
    shares /= shares.sum()

    characters, rows = traced(beams, entry, reading.tree)
    words, doubt = words_of(characters, rows, space), doubts(reading.rows, characters, rows, space)
    against = dissent(words, beams, shares, reading.tree, space).tolist()
    # A pattern or a list leaves no rivals, so there it counts how much better the ink fits something else.
    forced = reading.shortfall(entry) if reading.is_guided else 0.0
    belief = (
        1 / (1 + math.exp(min(forced - max(_FORCED, _FORCED_PER_CHARACTER * len(best)), 50)))
        if forced
        else 1.0
    )
    placed = [(word, line) for line, text in enumerate(best.split("\n")) for word in text.split()]
    segments: list[dict[str, Any]] = [
        {
            "text": word,
            "strokes": [],
            "line": line,
            "confidence": _confidence(own_doubt, own_dissent, belief ** (1 / len(placed))),
        }
        for (word, line), own_doubt, own_dissent in zip(placed, doubt.tolist(), against, strict=False)
    ]
    for stroke, word in sorted(strokes_of(words, path).tolist()):
        segments[word]["strokes"].append(stroke)

    # The best is right if all its words are. The others follow in the proportions of the search.
    certainty = min(math.prod(segment["confidence"] for segment in segments), shares[entry])
    scale = certainty / (shares[entry] or 1)
    readings = [(text, float(f"{scale * shares[each]:.{_DIGITS}g}")) for text, each in texts.items()]
    return Transcript(
        readings,
        {
            "segments": segments,
            "unfamiliar": belief < 0.5 or _is_unfamiliar(reading.rows, doubt / 2 if forced else doubt),
        },
    )


def respelled(transcript: Transcript, spellings: dict[str, str]) -> Transcript:
    """Character for character, so that the ends of lines stay."""
    readings = [
        (
            "".join(
                old if old.isspace() else new
                for old, new in zip(text, spellings[text.replace("\n", " ")], strict=True)
            ),
            share,
        )
        for text, share in transcript.readings
    ]
    for segment, word in zip(
        transcript.remarks["segments"], readings[0][0].split() if readings else (), strict=True
    ):
        segment["text"] = word
    return Transcript(readings, transcript.remarks)


def _text(reading: Reading, beams: Floats, entry: int) -> str:
    characters, rows = traced(beams, entry, reading.tree)
    text = [reading.alphabet[character - 1] for character in characters.tolist()]
    # The space at a line's end may have been read some rows before it.
    for at in rows.searchsorted(reading.breaks, "right").tolist():
        if at and text[at - 1].isspace():
            text[at - 1] = "\n"
    # A pattern may have forced a space that no text has.
    return "" if not text or text[0].isspace() or text[-1].isspace() else "".join(text)


def _confidence(doubt: float, dissent: float, belief: float) -> float:
    odds = _SURE - _PER_DOUBT * math.log(doubt + 0.01) - _PER_DISSENT * math.log(max(dissent, 0) + 0.001)
    return round(belief / (1 + math.exp(-odds)), _DIGITS)


def _is_unfamiliar(rows: Singles, doubt: Floats) -> bool:
    """The network is torn at every row of a tangle, and finds few characters in a long zigzag."""
    entropy = -(np.exp(rows) * rows).sum() / len(rows)
    idle = max(len(rows) / len(doubt) - _ROWS_PER_CHARACTER, 0)
    return bool(doubt.mean() + _PER_ENTROPY * entropy + _PER_IDLE_ROW * idle > _UNFAMILIAR)
