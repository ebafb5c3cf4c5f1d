"""Answers one request by asking the daemon."""

from dataclasses import dataclass
from enum import Enum, auto

import structlog

from onlearn.client.plans import Plan, carry_out
from onlearn.client.session import Reply
from onlearn.client.sync import Client
from onlearn.gateways.spamd import replies
from onlearn.gateways.spamd.requests import Head, Refusal, Status
from onlearn.gateways.spamd.spool import LessonSpool
from onlearn.mail.plans import judge_plan
from onlearn.mail.reports import NOTHING_ATTACHED, attached_messages
from onlearn.mail.teaching import forget_plan, teach_plan
from onlearn.mail.thresholds import Thresholds
from onlearn.mail.verdict import verdict_of

log = structlog.get_logger()


class Door(Enum):
    """What the clients of a listener may do."""

    # Verdicts only: no lessons, and no words in a report, since those show what users have taught.
    PUBLIC = auto()
    PRIVATE = auto()
    # As private, but a lesson is about the messages that the mail has attached.
    REPORTS = auto()


@dataclass(frozen=True, slots=True)
class Answerer:
    client: Client
    model: str
    thresholds: Thresholds
    spool: LessonSpool | None

    def answer(self, door: Door, head: Head, message: bytes) -> bytes:
        """Waits for the daemon, so it runs on a thread."""
        if head.verb == "PING":
            self.client.ping()
            return replies.PONG
        if head.verb == "TELL":
            return self._tell(door, head, message)
        return self.verdict(head, message, carry_out(self.question(door, head, message), self.client.request))

    def is_plain_question(self, door: Door, head: Head) -> bool:
        """Whether `question` and `verdict` answer it, with a prediction that needs no explaining."""
        return head.verb not in ("PING", "TELL") and not _shows_words(door, head)

    def question(self, door: Door, head: Head, message: bytes) -> Plan:
        return judge_plan(self.model, message, head.user, _shows_words(door, head))

    def verdict(self, head: Head, message: bytes, prediction: Reply) -> bytes:
        verdict = verdict_of(prediction, self.thresholds.of(head.user))
        if head.user_ignored:
            verdict = verdict._replace(user_ignored=True)
        log.info("mail_judged", verb=head.verb, verdict=verdict.word, score=verdict.score, size=len(message))
        return replies.judged(head, message, verdict)

    def _tell(self, door: Door, head: Head, message: bytes) -> bytes:
        if not (head.label or head.takes_back):
            return replies.told(head, changed=False)
        messages = attached_messages(message) if door is Door.REPORTS else [message]
        if not messages:
            raise Refusal(Status.EX_DATAERR, NOTHING_ATTACHED)
        # This may correct one that still waits.
        if self.spool:
            self.spool.deliver()
        changes = [self._teach(head, each) for each in messages]
        return replies.told(head, any(changes))

    def _teach(self, head: Head, message: bytes) -> bool:
        if head.label:
            plan = teach_plan(self.model, message, head.user, head.label)
        else:
            plan = forget_plan(self.model, message, head.user)
        changed = bool(carry_out(plan, self.client.request)["changed"])
        log.info("mail_taught", label=head.label, changed=changed, size=len(message))
        return changed


def _shows_words(door: Door, head: Head) -> bool:
    return head.verb.startswith("REPORT") and door is not Door.PUBLIC
