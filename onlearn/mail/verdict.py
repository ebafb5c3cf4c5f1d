"""A model's verdict on a message, and the header fields that carry it."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from onlearn.mail.message import line_end, without_verdicts
from onlearn.protocol.version import VERSION

THRESHOLD = 5.0
LABELS = ("spam", "ham")

# For a learner with no verdict of its own: losing ham is taken to cost nine times as much as missing spam.
_ODDS_AT_THRESHOLD = 9.0
_MAX_ODDS = 1e8
_MAX_SCORE = 999.0
_MAX_STARS = 50
_UNTAUGHT = "Nothing is called spam until the model has been taught both spam and ham."

# An mbox envelope stays the first line, and stray continuation lines must not come to continue our fields.
_LEAD = re.compile(rb"(?:From (?![ \t]*:).*\n)?(?:[ \t].*+\n?)*+")


class Verdict(NamedTuple):
    """`word` is spam, ham or unsure. `reasons` are features, each with its pull towards spam."""

    word: str
    score: float
    probability: float
    caution: str | None = None
    reasons: tuple[tuple[str, float], ...] = ()
    threshold: float = THRESHOLD
    user_ignored: bool = False

    @property
    def is_spam(self) -> bool:
        return self.word == "spam"

    @property
    def symbols(self) -> str:
        """What SpamAssassin would call the tests that hit."""
        return (
            f"ONLEARN_{self.word.upper()}{',ONLEARN_UNDERTRAINED' if self.caution else ''}"
            f"{',ONLEARN_USER_IGNORED' if self.user_ignored else ''}"
        )


def verdict_of(prediction: Mapping[str, Any], threshold: float = THRESHOLD) -> Verdict:
    probabilities = dict(prediction.get("scores", ()))
    knows_both = all(label in probabilities for label in LABELS)
    probability = probabilities["spam"] if knows_both else 0.5
    caution = prediction.get("caution")
    if "verdict" in prediction and "score" in prediction:
        word, score = prediction["verdict"], prediction["score"]
    elif not knows_both:
        word, score, caution = "unsure", 0.0, _UNTAUGHT
    else:
        odds = max(probability, 1 / _MAX_ODDS) / max(1 - probability, 1 / _MAX_ODDS)
        score = THRESHOLD * math.log(odds, _ODDS_AT_THRESHOLD)
        word = "spam" if score >= THRESHOLD else "ham" if score < 0 else "unsure"
    if threshold != THRESHOLD:
        word = "spam" if round(score, 6) >= threshold and not caution else "ham" if score < 0 else "unsure"
    # Exim compares the printed score with the threshold itself, so rounding must not carry it across.
    low, high = (threshold, _MAX_SCORE) if word == "spam" else (-_MAX_SCORE, threshold - 0.1)
    score = min(max(round(score, 1) or 0.0, low), high)
    sign = 1 if prediction.get("label") == "spam" else -1
    # A reason that is not text is a neighbour: somebody's mail, which no report may show.
    reasons = tuple((why, sign * pull) for why, pull in prediction.get("why", ()) if isinstance(why, str))
    return Verdict(word, score, probability, caution, reasons, threshold)


def tagged(message: bytes, verdict: Verdict) -> bytes:
    """`message` with this verdict in place of any that it brought. Every other byte stays."""
    message = without_verdicts(message)
    end = line_end(message)
    found = _LEAD.match(message.replace(b"\r", b"\n") if end == b"\r" else message)
    assert found is not None
    lead, rest = message[: found.end()], memoryview(message)[found.end() :]
    if lead and not lead.endswith(end[-1:]):
        lead += end
    return b"".join([lead, *(field.encode() + end for field in _fields(verdict)), rest])


def printable(text: str, length: int) -> str:
    """`text` as a piece of one ASCII line, which is all that a header field can safely hold."""
    return text[:length].encode("unicode_escape").decode()[:length]


def _fields(verdict: Verdict) -> list[str]:
    # To spamass-milter, a flag with any value means spam.
    fields = ["X-Spam-Flag: YES"] if verdict.is_spam else []
    fields += [
        f"X-Spam-Status: {'Yes' if verdict.is_spam else 'No'}, score={verdict.score:.1f} "
        f"required={verdict.threshold:.1f} tests={verdict.symbols}",
        f"X-Spam-Level: {'*' * min(int(verdict.score), _MAX_STARS)}",
        f"X-Spam-Checker-Version: onlearn {VERSION}",
        f"X-Bogosity: {verdict.word.capitalize()}, tests=onlearn, spamicity={verdict.probability:.6f}",
    ]
    if verdict.caution:
        fields.append(f"X-Spam-Report: {printable(verdict.caution, 900)}")
    return fields
