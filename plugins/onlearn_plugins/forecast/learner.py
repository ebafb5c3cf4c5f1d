"""A series' level, trend and seasons, with another learner for what its other fields add."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import (
    BadState,
    Chunk,
    Context,
    Floats,
    Integers,
    Learner,
    LearnerChoice,
    Names,
    Reasons,
    Records,
    State,
    Unsuitable,
    build_learner,
    kernel,
    read_array,
)
from onlearn_plugins.forecast.series import (
    ANSWER,
    DAYS,
    FACTOR,
    LESSON,
    SEASONAL,
    SPREAD,
    START,
    VALUE,
    WEIGHT,
    WHOLE,
    Series,
    wild_at_start,
)
from onlearn_plugins.forecast.terms import Terms
from onlearn_plugins.tabular.calendar import EPOCH, TREND

# Up to this many dated lessons are kept, to be taught again by date if they come in another order.
_KEPT = 4096
_LARGEST, _LIGHTEST, _HEAVIEST = 1e100, 1e-6, 100.0
# The negative targets; the level on which the member's targets stay; the lessons that came late since the
# kept ones were put in order; the two sums of a least-squares fit of the member's say; the lessons that
# the series has answered.
_NEGATIVES, _ANCHOR, _LATE, _AGREEMENT, _DISAGREEMENT, _ANSWERED, _NOTES = range(7)
_PACE = 0.002
_NO_DATE = "a forecast needs the date that every lesson has had; give it under the same name as in those"


@kernel
def _blend(notes: Floats, series: Floats, members: Floats, targets: Floats, answers: Floats) -> None:
    """Answers every sample, and learns from as many as there are `targets`."""
    for at in range(len(answers)):
        whole = series[at, WHOLE]
        lead = series[at, SEASONAL] + (members[at] - notes[_ANCHOR]) * series[at, FACTOR] - whole
        say = min(max(notes[_AGREEMENT] / (notes[_DISAGREEMENT] + 0.005), 0.0), 1.0)
        # So little is chance, and would still pass on much of a wild answer.
        say *= say > 0.02
        answer = members[at] if np.isnan(whole) else whole + say * lead
        answers[at] = answer if notes[_NEGATIVES] else max(answer, 0.0)
        if at >= len(targets):
            continue
        notes[_NEGATIVES] += targets[at] < 0
        notes[_ANSWERED] += not np.isnan(whole)
        # Its first answers may follow a wild value that is left out later.
        if not np.isnan(whole) and notes[_ANSWERED] >= START:
            # In units of the usual error, and bounded, so that no one lesson settles it.
            unit = series[at, SPREAD] + abs(targets[at] - whole) / 4 + abs(lead) / 4 + 1 / _LARGEST
            notes[_AGREEMENT] += (lead / unit * (targets[at] - whole) / unit - notes[_AGREEMENT]) * _PACE
            notes[_DISAGREEMENT] += ((lead / unit) ** 2 - notes[_DISAGREEMENT]) * _PACE


class Forecast(Learner):
    """Carries a trend and its seasons forward: the default for regression on records.

    The first lesson with a date decides which field is the time; if it has several dates, the latest one is
    taken. 48 Kalman filters follow the level, the slope, the patterns of the day, week and year, and the
    effects of the first 34 numbers and categories. They expect change at different speeds, and in half of
    them the effects multiply rather than add. Each is weighted by its past errors when it forecast as far
    ahead as the question does. A second learner, the `member`, learns from all fields what the date leaves
    unexplained, and counts as far as it has been right.

    Without dates, it answers as its member does. It answers below 0 only once a target has been negative. The
    reply's `spread` is the error to expect at that date, by which [intervals](../demand.md#intervals) widen.
    A model with dates takes 2 MB, and 1 MB more to keep its first 4,096 lessons, which may come in any order.
    After those, a lesson counts for less if its date lies before the latest one taught.
    """

    name = "forecast"
    abilities = frozenset({"regress", "explain", "inspect"})
    takes = (Records,)

    class Settings(sdk.Settings, frozen=True):
        member: Annotated[LearnerChoice, Meta(description="Learns what the other fields add.")] = "auto"

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        if not self.regresses:
            raise Unsuitable("forecast predicts numbers; give the task regress, or choose another learner")
        self._member = build_learner(settings.member, replace(context, kind=Records))
        self.abilities = self.abilities & self._member.abilities
        self._terms, self._notes = Terms(), np.zeros(_NOTES)
        self._series: Series | None = None
        self._undated_lessons = 0
        # None once there have been too many.
        self._kept: Floats | None = np.zeros((0, LESSON))

    def check(self, features: Records) -> None:
        self._member.check(features)

    def grow(self, labels: int) -> None:
        self._member.grow(labels)

    def learn(self, chunk: Chunk) -> Floats:
        targets = chunk.targets.clip(-_LARGEST, _LARGEST)
        if not (self._series or _has_dates(chunk.features)):
            self._undated_lessons += len(chunk)
            return self._answers(_undated(len(chunk)), self._member.learn(chunk), targets)
        lessons, widths, rest = self._terms.lay_out(chunk.features, learns=True)
        self._undated_lessons += int(np.isnan(lessons[:, DAYS]).sum())
        lessons[:, VALUE], lessons[:, WEIGHT] = targets, chunk.weights.clip(_LIGHTEST, _HEAVIEST)
        series = self._follow(lessons, widths)
        unexplained = self._unexplained(series, chunk.targets)
        return self._answers(
            series, self._member.learn(replace(chunk, features=rest, targets=unexplained)), targets
        )

    def _follow(self, lessons: Floats, widths: Integers) -> Floats:
        """Teaches the series, and starts it over if enough lessons have come late, or it began wildly."""
        dated = np.flatnonzero(~np.isnan(lessons[:, DAYS]))
        if not self._series:
            if not len(dated):
                return _undated(len(lessons))
            self._series, self._notes[_ANCHOR] = Series(), lessons[dated[0], VALUE]
        answers, start = [], 0
        if self._kept is not None:
            before, kept = len(self._kept), np.concatenate([self._kept, lessons[dated[:_KEPT]]])[:_KEPT]
            is_late = np.floor(kept[:, DAYS]) < np.floor(np.maximum.accumulate(kept[:, DAYS]))
            for count, at in enumerate(dated[: len(kept) - before].tolist(), before + 1):
                self._notes[_LATE] += is_late[count - 1]
                is_spoilt = count == START and len(wild_at_start(kept)) > 0
                if is_spoilt or self._notes[_LATE] > (0 if count == _KEPT else count // 8):
                    answers.append(self._series.run(lessons[start : at + 1], widths[start : at + 1], True))
                    self._series = self._series.in_order(kept[:count], int(widths[at]))
                    start, self._notes[_LATE] = at + 1, 0
            self._kept = kept if len(kept) < _KEPT else None
        return np.concatenate([*answers, self._series.run(lessons[start:], widths[start:], True)])

    def score(self, features: Records, users: Integers) -> Floats:
        series, rest, undated = self._ask(features)
        answers = self._answers(series, self._member.score(rest, users), np.zeros(0))
        if self._series and any(undated) and not self._undated_lessons:
            # The member alone would answer for the first day. Lessons are scored too, so this cannot raise.
            self.remarks = {**self.remarks, "refusal": [_NO_DATE if each else None for each in undated]}
        return answers

    def _ask(self, features: Records) -> tuple[Floats, Records, list[bool]]:
        """The series' answers, the records for the member, and whether each lacks the series' date."""
        if not self._series:
            return _undated(len(features)), features, [True] * len(features)
        lessons, widths, rest = self._terms.lay_out(features, learns=False)
        return self._series.run(lessons, widths, False), rest, np.isnan(lessons[:, DAYS]).tolist()

    def _unexplained(self, series: Floats, targets: Floats) -> Floats:
        """The member's targets: as if all had come on one date."""
        rest = (targets.clip(-_LARGEST, _LARGEST) - series[:, SEASONAL]) / series[:, FACTOR]
        return np.where(np.isnan(rest), targets, rest + self._notes[_ANCHOR])

    def _answers(self, series: Floats, members: Floats, targets: Floats) -> Floats:
        answers = np.empty((len(series), 1))
        _blend(self._notes, series, members[:, 0].clip(-_LARGEST, _LARGEST), targets, answers.ravel())
        self.remarks = self._member.remarks
        if self._series:
            spreads = [spread if spread > 0 else None for spread in series[:, SPREAD].tolist()]
            self.remarks = {**self.remarks, "spread": spreads}
        return answers

    def withdraw(self, chunk: Chunk) -> None:
        series, rest, undated = self._ask(chunk.features)
        self._undated_lessons = max(self._undated_lessons - sum(undated), 0)
        self._notes[_NEGATIVES] = max(self._notes[_NEGATIVES] - np.count_nonzero(chunk.targets < 0), 0)
        self._member.withdraw(replace(chunk, features=rest, targets=self._unexplained(series, chunk.targets)))
        if self._series and self._kept is not None:
            for lesson, target in zip(
                self._terms.lay_out(chunk.features, False)[0], chunk.targets, strict=True
            ):
                found = np.flatnonzero(
                    (self._kept[:, DAYS] == lesson[DAYS]) & (self._kept[:, VALUE] == target)
                )
                self._kept = np.delete(self._kept, found[:1], axis=0)
            # The lesson that takes its place then starts the series over.
            self._notes[_LATE] = _KEPT

    def explain(self, features: Records, user: int, label: int, names: Names) -> Reasons:
        if not self._series:
            return self._member.explain(features, user, label, names)
        (row,) = features.rows
        fields = list(dict.fromkeys(name.partition("@")[0] for name in row))[:128]
        others = [{name: row[name] for name in row if name.partition("@")[0] != field} for field in fields]
        whole, *rest = self.score(Records([row, *others]), np.full(len(fields) + 1, user))[:, 0].tolist()
        reasons: Reasons = [(field, whole - other) for field, other in zip(fields, rest, strict=True)]
        return sorted(reasons, key=lambda reason: -abs(reason[1]))

    def inspect(self, names: Names) -> tuple[str, Any]:
        text, data = self._member.inspect(names)
        if not self._series:
            return text, data
        summary = self._series.summary()
        latest = EPOCH + timedelta(seconds=round(summary.pop("days") * 86_400))
        summary["latest"] = latest.isoformat(timespec="minutes")
        lines = [f"Its series stands at {summary['latest']}. The mean error, by the days ahead:"]
        lines += [f"  {days:6.1f}  {error:.4g}" for days, error in summary["errors"]]
        return "\n".join([*lines, "Its member:", text]), {"series": summary, "member": data}

    def state(self) -> State:
        series = self._series and {**self._series.state(), "kept": self._kept, "is_full": self._kept is None}
        return {
            "member": self._member.state(),
            "notes": self._notes,
            "terms": self._terms.state(),
            "series": series,
            "undated_lessons": self._undated_lessons,
        }

    def restore(self, state: State, labels: int) -> None:
        self._member.restore(state.get("member", {}), labels)
        self._notes = read_array(state, "notes", (_NOTES,))
        self._terms.restore(state.get("terms"))
        self._undated_lessons = state.get("undated_lessons", 0)
        if type(self._undated_lessons) is not int or self._undated_lessons < 0:
            raise BadState("the count of undated lessons is malformed")
        if (series := state.get("series")) is not None:
            self._series = Series()
            self._series.restore(series)
            self._kept = None if series.get("is_full") else read_array(series, "kept", (None, LESSON))
            if self._kept is not None and (
                len(self._kept) >= _KEPT or (abs(self._kept[:, DAYS]) > 1e6).any()
            ):
                raise BadState("the kept lessons are out of range")

    def memory(self, labels: int, features: Any = None) -> int:
        if not isinstance(features, Records | None):
            # Vectors, which become records only when they are learned.
            features = Records([dict.fromkeys(map(str, range(features.width)), 0.0)] * len(features))
        own = Terms.memory() + self._notes.nbytes
        if self._series or (features is not None and _has_dates(features)):
            coming = 0 if features is None else len(features)
            own += Series.memory() + (
                0 if self._kept is None else 8 * LESSON * min(len(self._kept) + coming, _KEPT)
            )
        return own + self._member.memory(labels, features)


def _has_dates(records: Records) -> bool:
    return any(name.endswith(TREND) for name in set().union(*records.rows))


def _undated(count: int) -> Floats:
    return np.full((count, ANSWER), np.nan)
