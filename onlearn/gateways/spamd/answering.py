"""Answers one request by asking the daemon."""

import structlog

from onlearn.client.plans import carry_out
from onlearn.client.sync import Client
from onlearn.gateways.spamd import replies
from onlearn.gateways.spamd.requests import Head, Refusal, Status
from onlearn.mail.plans import judge_plan, take_back_plan, teach_plan
from onlearn.mail.verdict import verdict_of
from onlearn.protocol.errors import OnlearnError, TooLarge

log = structlog.get_logger()


def answer(client: Client, model: str, head: Head, message: bytes) -> bytes:
    """Waits for the daemon, so it runs on a thread."""
    try:
        if head.verb == "PING":
            client.ping()
            return replies.PONG
        return (_tell if head.verb == "TELL" else _judge)(client, model, head, message)
    except TooLarge as error:
        raise Refusal(Status.EX_DATAERR, error.message) from error
    except OnlearnError as error:
        # The rest is for an operator to mend, and the mail should wait for that.
        raise Refusal(Status.EX_TEMPFAIL, error.message) from error


def _judge(client: Client, model: str, head: Head, message: bytes) -> bytes:
    plan = judge_plan(model, message, head.user, explain=head.verb.startswith("REPORT"))
    verdict = verdict_of(carry_out(plan, client.request))
    log.info("mail_judged", verb=head.verb, verdict=verdict.word, score=verdict.score, size=len(message))
    return replies.judged(head, message, verdict)


def _tell(client: Client, model: str, head: Head, message: bytes) -> bytes:
    if head.label:
        plan = teach_plan(model, message, head.user, head.label)
    elif head.takes_back:
        plan = take_back_plan(model, message, head.user)
    else:
        return replies.told(head, changed=False)
    changed = carry_out(plan, client.request)["changed"]
    log.info("mail_taught", label=head.label, changed=changed, size=len(message))
    return replies.told(head, changed)
