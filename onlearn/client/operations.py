"""A method per operation, shared by both clients: `R` is a reply, or a coroutine that gives one."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, Generic, TypedDict, TypeVar, Unpack

from onlearn.client.keys import find_key
from onlearn.client.plans import Plan
from onlearn.client.settings import CLUSTER, CLUSTER_WAIT, TIMEOUT, WAIT, ClientSettings, find_endpoint
from onlearn.client.transfers import File, export_plan, import_plan
from onlearn.protocol.limits import Limits
from onlearn.protocol.requests import TaskName, WatchMode

R = TypeVar("R")

PluginChoice = str | Mapping[str, Any]
Time = float | datetime
Losses = Sequence[Sequence[Any]]


class Guard(TypedDict, total=False):
    """A check that the model is still the one that you saw."""

    # Raises `Conflict` if the name has gone to a model of another `serial`, which `status` gives.
    if_serial: int | None


class HeldGuard(Guard, total=False):
    """A check that the held sample is still the one that you saw."""

    # Raises `Conflict` unless the id has the held sample of this `version`; 0 stands for none.
    if_version: int | None


class SeqGuard(Guard, total=False):
    """A check that nothing would be undone that you have not seen."""

    # Raises `Conflict` if the request would undo what has happened since this `seq`.
    if_seq: int | None


class RenameGuard(SeqGuard, total=False):
    """Checks that both models are still the ones that you saw."""

    # As `if_serial`, for the other model of a swap.
    if_to_serial: int | None


class PredictionOptions(Guard, total=False):
    """What any request for predictions may add."""

    # Whose samples these are. Each user has a separate set of ids.
    user: str | None
    # How many `scores` to give.
    top: int | None
    # Rows of `[action, label, cost]`. The reply's `action` has the lowest expected cost.
    losses: Losses | None
    # The only labels or texts that may be answered.
    among: Collection[Any] | None
    # For lines: a regular expression that the answer must match, and the text that came before.
    pattern: str | None
    before: str | None
    # For ink: the writing area, as `[width, height]` or `[left, top, width, height]`.
    box: Sequence[float] | None
    # For anomalies: the share of normal samples that are called `anomalous`.
    false_alarms: float | None


class OvertakingOptions(PredictionOptions, total=False):
    """What a request may add if it asks for predictions, and teaches nothing."""

    # Whether it may go ahead of this connection's lessons while a long job holds those up.
    overtake: bool
    # For regression: the share of true values that the reply's `interval` is to hold.
    interval: float | None


class HoldingOptions(OvertakingOptions, total=False):
    """What a request may add if it can hold its samples."""

    # Is taught to a held sample that gets no other label within the `hold` option's days.
    default: Any


class PredictOptions(HoldingOptions, HeldGuard, total=False):
    """What `predict` may add."""


class FeedbackOptions(PredictionOptions, HeldGuard, total=False):
    """What `feedback` may add."""


class RetentionOptions(TypedDict, total=False):
    samples: int
    bytes: int
    days: float | None


class ModelOptions(Guard, total=False):
    """A model's options. Those left out stay as they are; `losses=None` and `days=None` clear."""

    # Whether it refuses lessons. It goes on predicting.
    paused: bool
    # For each prediction that brings none of its own.
    losses: Losses | None
    # How many lessons, and held samples, stay on disk: dicts with any of `samples`, `bytes` and `days`.
    history: RetentionOptions
    hold: RetentionOptions
    # What raises alarms: "errors", "corrections" or "off".
    watch: WatchMode
    # For anomalies, in each prediction that names no share of its own.
    false_alarms: float


class SelectionOptions(Guard, total=False):
    """Picks samples from a model's history. All that are given must match."""

    # Ids of `user`, or of no user if that is left out.
    ids: Collection[str] | None
    user: str | None
    label: Any
    # The name of the key that sent them.
    key: str | None
    # A range: `after` < `seq` <= `until`.
    after: int | None
    until: int | None
    # A range of datetimes or Unix times: `since` <= time < `before`.
    since: Time | None
    before: Time | None


class ForgetOptions(SelectionOptions, SeqGuard, total=False):
    """Which samples to erase. All that are given must match."""

    # Raises `Conflict` if other held samples match than at the dry run that gave this `held_version`.
    if_held: int | None


def _unix_times(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value.timestamp() if isinstance(value, datetime) else value for name, value in fields.items()
    }


class Operations(ABC, Generic[R]):
    def __init__(
        self,
        endpoint: str | None = None,
        *,
        key: str | os.PathLike[str] | None = None,
        timeout: float = TIMEOUT,
        wait: float | None = None,
        limits: Limits | None = None,
    ) -> None:
        """Without `endpoint`, uses `ONLEARN_ENDPOINT` or else the socket of a plain `onlearn serve`.

        `key` is a file from `onlearn keys make`, by default `ONLEARN_KEY`; "" is none.
        `timeout` bounds one request, and `wait` the time spent on a daemon that is absent or busy, both in
        seconds. `wait` is 5, or 120 for `cluster://FOLDER`, whose shards take a while to move.
        `limits` is for a daemon that allows larger requests than usual.
        """
        self.endpoint = find_endpoint(endpoint)
        self.limits = limits or Limits()
        if wait is None:
            wait = CLUSTER_WAIT if self.endpoint.startswith(CLUSTER) else WAIT
        self._settings = ClientSettings(self.endpoint, timeout, wait, self.limits, find_key(key))
        self._closed = False
        self._open()

    @abstractmethod
    def _open(self) -> None: ...

    @abstractmethod
    def _carry_out(self, plan: Plan) -> R: ...

    @abstractmethod
    def request(self, op: str, **fields: Any) -> R:
        """Sends any operation, adding `once` where a repeat could do harm."""

    def ping(self) -> R:
        """The daemon's `version` and `protocol`."""
        return self.request("ping")

    def plugins(self) -> R:
        """The installed `extractors` and `learners`, with their settings."""
        return self.request("plugins")

    def stats(self) -> R:
        """The daemon's counters, latencies, memory, disk use and alarms."""
        return self.request("stats")

    def models(self, *, prefix: str | None = None, after: str | None = None, limit: int = 1000) -> R:
        """One page of `models`, by name. While `more`, ask again with `after` set to the last name."""
        return self.request("models", prefix=prefix, after=after, limit=limit)

    def create(
        self,
        model: str,
        extractor: PluginChoice,
        learner: PluginChoice | None = None,
        *,
        task: TaskName | None = None,
        seed: int | None = None,
        **options: Unpack[ModelOptions],
    ) -> R:
        """Makes a model. `created` is false if one like it exists, so a program may always call this.

        A plugin is a name, or a dict of `name` and settings. Without `learner`, the extractor recommends one.
        Raises `Conflict` if the model exists with other plugins.
        """
        return self.request(
            "create", model=model, extractor=extractor, learner=learner, task=task, seed=seed, **options
        )

    def configure(self, model: str, **options: Unpack[ModelOptions]) -> R:
        """Changes a model's options."""
        return self.request("configure", model=model, **options)

    def describe(self, model: str, *, user: str | None = None, **guard: Unpack[Guard]) -> R:
        """A model's plugins, options, labels, counts and metrics."""
        return self.request("describe", model=model, user=user, **guard)

    def status(self, model: str, **guard: Unpack[Guard]) -> R:
        """A model's `serial`, `seq`, `last_undo` and `followers`, without loading it."""
        return self.request("status", model=model, **guard)

    def inspect(self, model: str, **guard: Unpack[Guard]) -> R:
        """What the learner has learned: `text` for a person, and the same as `data`."""
        return self.request("inspect", model=model, **guard)

    def fit(self, model: str, **guard: Unpack[Guard]) -> R:
        """Makes a batch learner, or one of lines, train now on all that it keeps."""
        return self.request("fit", model=model, **guard)

    def fork(
        self,
        model: str,
        to: str,
        *,
        extractor: PluginChoice | None = None,
        learner: PluginChoice | None = None,
        follow: bool = False,
        **guard: Unpack[Guard],
    ) -> R:
        """Copies a model, or trains other plugins on its history. With `follow`, the copy keeps up."""
        return self.request(
            "fork", model=model, to=to, extractor=extractor, learner=learner, follow=follow, **guard
        )

    def rename(self, model: str, to: str, *, swap: bool = False, **guard: Unpack[RenameGuard]) -> R:
        """Renames a model or, with `swap`, exchanges the names of two."""
        return self.request("rename", model=model, to=to, swap=swap, **guard)

    def drop(self, model: str, **guard: Unpack[Guard]) -> R:
        """Removes a model for good."""
        return self.request("drop", model=model, **guard)

    def learn(
        self,
        model: str,
        x: Any,
        y: Any,
        *,
        id: str | None = None,
        weight: float | None = None,
        **asking: Unpack[PredictionOptions],
    ) -> R:
        """Teaches that the answer for the sample `x` is `y`, and returns once that is on disk.

        Gives the prediction made beforehand, and the lesson's `seq`. With an `id`, the lesson can be
        corrected or forgotten by that id, and a repeat of it is not learned twice.
        """
        return self.request("learn", model=model, x=x, y=y, id=id, weight=weight, **asking)

    def predict(
        self,
        model: str,
        x: Any,
        *,
        id: str | None = None,
        explain: bool = False,
        **asking: Unpack[PredictOptions],
    ) -> R:
        """Gives the likeliest `label` and the best `scores`, or a `value`; None before the first lesson.

        With `id`, the sample is held for `feedback`. With `explain`, `why` has the reasons.
        """
        return self.request("predict", model=model, x=x, id=id, explain=explain, **asking)

    def append(
        self,
        model: str,
        id: str,
        x: Any = None,
        *,
        at: int | None = None,
        **asking: Unpack[OvertakingOptions],
    ) -> R:
        """Adds a piece to a held sample, after its first `at` pieces, and predicts. Faster with `at`."""
        return self.request("append", model=model, id=id, x=x, at=at, **asking)

    def feedback(
        self, model: str, id: str, y: Any, *, weight: float | None = None, **asking: Unpack[FeedbackOptions]
    ) -> R:
        """Labels a held sample or corrects a learned one. `y=None` takes the lesson back."""
        return self.request("feedback", model=model, id=id, y=y, weight=weight, **asking)

    def learn_many(
        self,
        model: str,
        xs: Collection[Any],
        ys: Collection[Any],
        *,
        ids: Collection[str | None] | None = None,
        weights: Collection[Any] | None = None,
        columns: Sequence[str] | None = None,
        source: str | None = None,
        epochs: int = 1,
        **asking: Unpack[PredictionOptions],
    ) -> R:
        """Learns one batch, whole or not at all. For more than fits in a request, use `learn_stream`."""
        fields = {"ids": ids, "weights": weights, "columns": columns, "source": source, "epochs": epochs}
        return self.request("learn_many", model=model, xs=xs, ys=ys, **fields, **asking)

    def observe(self, model: str, x: Any, *, id: str | None = None, **asking: Unpack[PredictionOptions]) -> R:
        """Learns from a sample that has no label, durably. Gives the prediction made beforehand."""
        return self.request("observe", model=model, x=x, id=id, **asking)

    def observe_many(
        self,
        model: str,
        xs: Collection[Any],
        *,
        ids: Collection[str | None] | None = None,
        columns: Sequence[str] | None = None,
        **asking: Unpack[PredictionOptions],
    ) -> R:
        """Observes one batch, whole or not at all. For more than fits in a request, use `observe_stream`."""
        return self.request("observe_many", model=model, xs=xs, ids=ids, columns=columns, **asking)

    def name_cluster(
        self,
        model: str,
        cluster: int,
        label: Any,
        *,
        to: str,
        members: int = 10,
        seqs: list[int] | None = None,
        relabel: bool = False,
        dry_run: bool = False,
        **guard: Unpack[Guard],
    ) -> R:
        """Teaches a cluster's typical members as `label` to the classifier `to`, which is made if need be."""
        fields = {"cluster": cluster, "label": label, "members": members, "seqs": seqs, "relabel": relabel}
        return self.request("name_cluster", model=model, to=to, dry_run=dry_run, **fields, **guard)

    def predict_many(
        self,
        model: str,
        xs: Collection[Any],
        *,
        ids: Collection[str | None] | None = None,
        **asking: Unpack[HoldingOptions],
    ) -> R:
        """Gives `labels` or `values` for one batch, and with `top` also `scores`."""
        return self.request("predict_many", model=model, xs=xs, ids=ids, **asking)

    def feedback_many(
        self,
        model: str,
        ids: Collection[str],
        ys: Collection[Any],
        *,
        weights: Collection[Any] | None = None,
        user: str | None = None,
        source: str | None = None,
        **guard: Unpack[Guard],
    ) -> R:
        """Labels many samples by id. `missing` lists the ids that were not known."""
        fields = {"weights": weights, "user": user, "source": source}
        return self.request("feedback_many", model=model, ids=ids, ys=ys, **fields, **guard)

    def discard(self, model: str, id: str, *, user: str | None = None, **guard: Unpack[HeldGuard]) -> R:
        """Removes a held sample, without learning it."""
        return self.request("discard", model=model, id=id, user=user, **guard)

    def held(
        self,
        model: str,
        *,
        limit: int = 100,
        id: str | None = None,
        user: str | None = None,
        **guard: Unpack[Guard],
    ) -> R:
        """The `samples` that wait for a label, those that would teach today's model most first."""
        return self.request("held", model=model, limit=limit, id=id, user=user, **guard)

    def history(self, model: str, *, limit: int = 1000, **selection: Unpack[SelectionOptions]) -> R:
        """One page of learned `samples`. While `more`, ask again with `after` set to the last `seq`."""
        return self.request("history", model=model, limit=limit, **_unix_times(selection))

    def forget(
        self,
        model: str,
        *,
        dry_run: bool = False,
        rebuild: bool = False,
        **selection: Unpack[ForgetOptions],
    ) -> R:
        """Erases the selected samples and all that they taught. `dry_run` only counts them.

        Where some may have left the history, `rebuild` finishes the job by retraining from the rest.
        """
        return self.request("forget", model=model, dry_run=dry_run, rebuild=rebuild, **_unix_times(selection))

    def rollback(
        self,
        model: str,
        *,
        to: int | None = None,
        before: Time | None = None,
        dry_run: bool = False,
        **guard: Unpack[SeqGuard],
    ) -> R:
        """Undoes every lesson after the `seq` `to`, or from the time `before`. `dry_run` only counts."""
        return self.request(
            "rollback", model=model, to=to, dry_run=dry_run, **_unix_times({"before": before}), **guard
        )

    def snapshot(self, model: str, **guard: Unpack[Guard]) -> R:
        """Saves the model's state now, which shortens its next load. No lesson needs this to be safe."""
        return self.request("snapshot", model=model, **guard)

    def rescue(self, model: str, *, dry_run: bool = False, **guard: Unpack[Guard]) -> R:
        """Puts a damaged model back in service, up to its last good row. `dry_run` only verifies it."""
        return self.request("rescue", model=model, dry_run=dry_run, **guard)

    def export_model(self, model: str, file: File) -> R:
        """Writes a model to a binary file, or to a path (whole or not at all, and private). Gives `size`."""
        return self._carry_out(export_plan(model, file))

    def import_model(self, model: str, file: File) -> R:
        """Makes a new model from an export, given as a path or a binary file."""
        return self._carry_out(import_plan(model, file, self.limits))
