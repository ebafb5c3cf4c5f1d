"""What `spam` and `graham` share: which label is spam, when they dare to say so, and the reply's fields."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn.sdk import (
    BadState,
    Chunk,
    Context,
    Floats,
    Integers,
    Label,
    Learner,
    Settings,
    Tokens,
    Unsuitable,
)

# SpamAssassin's threshold, which mail servers' rules are written for.
THRESHOLD = 5.0
# One absurd weight must not outvote every other lesson.
HEAVIEST = 100.0
REASONS = 15
_ROOM = 0.4

_SPAM_NAMES = frozenset({"spam", "junk", "bad", "true", "yes", "1"})
_HAM_NAMES = frozenset({"ham", "good", "ok", "inbox", "legit", "not spam", "false", "no", "0", "-1"})

_Name = (
    Annotated[str, Meta(min_length=1, max_length=256)] | Annotated[int, Meta(ge=-(2**53), le=2**53)] | bool
)


class FilterSettings(Settings, frozen=True):
    labels: Annotated[
        tuple[_Name, _Name] | None,
        Meta(
            description="The label for ham and the label for spam, which it then has from the start. "
            "Without this, spam is the label called spam, junk, true or 1; or else the one that is not "
            "called ham, good, false or 0; or else the second to be taught."
        ),
    ] = None
    enough: Annotated[
        int,
        Meta(ge=0, le=1_000_000, description="The lessons of each label before it calls anything spam."),
    ] = 10


def spam_number(names: Sequence[Label]) -> int:
    """Which of two labels means spam. The second need not have come yet."""
    leanings = [0, 0]
    for number, name in enumerate(str(name).casefold() for name in names):
        leanings[number] = (name == "spam") + (name in _SPAM_NAMES) - (name in _HAM_NAMES)
    return int(leanings[1] >= leanings[0])


class Filter(Learner):
    """Its state goes by label number, since the second label's name may change which one is spam."""

    takes = (Tokens,)
    max_labels = 2
    # The log odds of spam are `slope * (score - even)`.
    slope: ClassVar[float]
    even: ClassVar[float]

    def __init__(self, settings: FilterSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._labels = 0
        if settings.labels:
            ham, spam = settings.labels
            if type(ham) is not type(spam) or ham == spam:
                raise Unsuitable('`labels` must be two different labels of one kind, such as ["ham", "spam"]')
            self.given_labels = settings.labels

    @property
    def spam(self) -> int:
        return 1 if self.given_labels else spam_number(self.label_names)

    @abstractmethod
    def lessons(self, user: int) -> Floats:
        """Per label number, the weight of the lessons behind this user's verdicts."""

    @abstractmethod
    def judge(self, message: Tokens, user: int) -> float:
        """The score of one message."""

    @abstractmethod
    def judge_then_learn(self, message: Tokens, user: int, label: int, weight: float) -> float: ...

    @abstractmethod
    def unlearn(self, message: Tokens, user: int, label: int, weight: float) -> None: ...

    def score(self, features: Tokens, users: Integers) -> Floats:
        asked = list(zip(_each(features), users.tolist(), strict=True))
        return self._answer([(self.caution(user), self.judge(message, user)) for message, user in asked])

    def learn(self, chunk: Chunk) -> Floats:
        lessons = _lessons(chunk)
        return self._answer([(self.caution(lesson[1]), self.judge_then_learn(*lesson)) for lesson in lessons])

    def take_back(self, chunk: Chunk) -> None:
        for lesson in _lessons(chunk):
            self.unlearn(*lesson)

    def visible_labels(self, user: int) -> NDArray[np.bool_] | None:
        # While spam is the only label, it would be every message's.
        return np.array([False]) if self._labels == 1 and self.spam == 0 and self.caution(user) else None

    def lacks(self) -> str | None:
        return self.caution(0)

    def caution(self, user: int) -> str | None:
        lessons, enough = self.lessons(user).tolist(), self.settings.enough
        if min(lessons) >= enough:
            return None
        return (
            f"Nothing is called spam until it has learned at least {enough} spam and {enough} ham; "
            f"so far it has learned {lessons[self.spam]:g} spam and {lessons[1 - self.spam]:g} ham."
        )

    def summary(self, leanings: dict[str, float], lessons: list[float]) -> tuple[list[str], dict[str, Any]]:
        """For `inspect`. `leanings` says how far each word speaks for spam."""
        ranked = sorted(leanings.items(), key=lambda pair: -abs(pair[1]))
        lines = [f"It has learned {lessons[self.spam]:g} spam and {lessons[1 - self.spam]:g} ham."]
        lines += filter(None, [self.caution(0)])
        data: dict[str, Any] = {"caution": self.caution(0)}
        for side, number, sign in (("spam", self.spam, 1), ("ham", 1 - self.spam, -1)):
            words = [[word, value] for word, value in ranked if sign * value > 0][:REASONS]
            label = self.label_name(number) if number < self._labels else None
            data[side] = {"label": label, "lessons": lessons[number], "words": words}
            if words:
                lines += ["", f"Words of recent lessons that speak most for {side}:"]
                lines += [f"{value:+8.2f}  {word}" for word, value in words]
        return lines, data

    def _set_labels(self, labels: int) -> None:
        if labels > 2:
            raise BadState(f"{self.name} has at most two labels")
        self._labels = labels

    def _answer(self, judged: list[tuple[str | None, float]]) -> Floats:
        scores, logits = [], []
        for caution, score in judged:
            logit = self.slope * (score - self.even)
            # With caution, neither the score, even rounded, nor the label may say spam.
            scores.append(_held_under(score, THRESHOLD - 0.1) if caution else score)
            logits.append(_held_under(logit, -0.01) if caution else logit)
        verdicts = ["spam" if score >= THRESHOLD else "ham" if score < 0 else "unsure" for score in scores]
        self.remarks = {"verdict": verdicts, "score": scores}
        if any(cautions := [caution for caution, _ in judged]):
            self.remarks = {**self.remarks, "caution": cautions}
        if self._labels < 2:
            return np.ones((len(judged), self._labels))
        signs = (-1.0, 1.0) if self.spam else (1.0, -1.0)
        probabilities: Floats = 1 / (1 + np.exp(np.minimum(-np.multiply.outer(logits, signs), 500)))
        return probabilities


def _held_under(value: float, ceiling: float) -> float:
    """Keeps the order of values, and changes none that is well under the ceiling."""
    over = value - (ceiling - _ROOM)
    return value if over <= 0 else ceiling - _ROOM / (1 + over)


def _each(features: Tokens) -> Iterator[Tokens]:
    return iter([features]) if len(features) == 1 else (features[at : at + 1] for at in range(len(features)))


def _lessons(chunk: Chunk) -> Iterator[tuple[Tokens, int, int, float]]:
    columns = chunk.users.tolist(), chunk.targets.tolist(), chunk.weights.tolist()
    for message, user, target, weight in zip(_each(chunk.features), *columns, strict=True):
        yield message, user, int(target), min(weight, HEAVIEST)
