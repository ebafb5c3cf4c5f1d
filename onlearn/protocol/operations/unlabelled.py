"""The operations on samples that have no label."""

from typing import Annotated, Any, TypedDict

from msgspec import Meta

from onlearn.protocol.operations.models import SeqReply, TwoModelRequest
from onlearn.protocol.operations.samples import LearnReply, Predictions, TeachingRequest
from onlearn.protocol.requests import Column, ColumnNames, Count, Label, Name, Ordering


class ObserveRequest(TeachingRequest, kw_only=True):
    x: Any
    id: Name | None = None

    # Any sample may bring a refit, which predictions are to pass.
    reply, slow, ordering = LearnReply, True, Ordering.LONG


class ObservedCounts(SeqReply):
    duplicates: int


class ObserveManyReply(Predictions, ObservedCounts):
    pass


class ObserveManyRequest(TeachingRequest, kw_only=True):
    xs: Column
    ids: list[Name | None] | None = None
    columns: ColumnNames | None = None

    reply, slow, ordering = ObserveManyReply, True, Ordering.LONG


class CopiedMember(TypedDict):
    id: str
    user: str | None


class NameClusterReply(SeqReply):
    to: str
    created: bool
    copies: list[CopiedMember]
    # The members that have another label in `to`, and keep it.
    kept: list[CopiedMember]
    # How many of the copies had another label.
    relabelled: int
    # Of all these members, the most typical first.
    seqs: list[int]


class NameClusterRequest(TwoModelRequest, kw_only=True):
    cluster: Count
    label: Label
    members: Annotated[int, Meta(ge=1, le=1000)] = 10
    # The members that were shown to a person, in place of those that are the most typical by now.
    seqs: Annotated[list[Count], Meta(min_length=1, max_length=1000)] | None = None
    relabel: bool = False
    dry_run: bool = False

    reply = NameClusterReply
