"""Writes spamd replies, in the form that each version of the protocol expects. There is no I/O here."""

import re

from onlearn.gateways.spamd.requests import Head, Refusal
from onlearn.mail.verdict import Verdict, printable, tagged

PONG = b"SPAMD/1.5 0 PONG\r\n"

_OK = "SPAMD/1.1 0 EX_OK"
_REASONS = 10
# spamc adds what follows the first of these to the header that it gets back, so we must cut just there.
_SPAMCS_HEADER_END = re.compile(rb"\n\n|\r\n\r\n")


def refused(refusal: Refusal) -> bytes:
    """No blank line follows. spamc ignores the code, and would take a complete reply to TELL for success."""
    return f"SPAMD/1.1 {refusal.status} {refusal.status.name}: {printable(refusal.cause, 400)}\r\n".encode()


def told(head: Head, changed: bool) -> bytes:
    fields = [f"{'DidRemove' if head.takes_back else 'DidSet'}: local"] if changed else []
    return _reply(fields, b"")


def judged(head: Head, message: bytes, verdict: Verdict) -> bytes:
    summary = f"Spam: {verdict.is_spam} ; {verdict.score:.1f} / {verdict.threshold:.1f}"
    if head.verb == "CHECK":
        return _reply([summary], b"")
    body = _body(head, message, verdict)
    length = f"Content-length: {len(body)}"
    if head.minor_version >= 3:
        return _reply([length, summary], body)
    # Older clients, Exim among them, take one field at most.
    if head.verb not in ("PROCESS", "HEADERS"):
        return _reply([summary], body)
    return _reply([length], body) if head.minor_version == 2 else b"SPAMD/1.0 0 EX_OK\r\n" + body


def _reply(fields: list[str], body: bytes) -> bytes:
    return "\r\n".join([_OK, *fields, "", ""]).encode() + body


def _body(head: Head, message: bytes, verdict: Verdict) -> bytes:
    if head.verb == "PROCESS":
        return tagged(message, verdict)
    if head.verb == "HEADERS":
        end = _SPAMCS_HEADER_END.search(message)
        return tagged(message[: end.end()] if end else message, verdict)
    if head.verb == "SYMBOLS":
        return verdict.symbols.encode() + (b"" if head.minor_version >= 3 else b"\r\n")
    return _report(verdict).encode() if head.verb == "REPORT" or verdict.is_spam else b""


def _report(verdict: Verdict) -> str:
    """Exim copies this into a header field, and the words are the sender's."""
    lines = [f"onlearn: {verdict.word}, score {verdict.score:.1f} ({verdict.threshold:.1f} is spam)"]
    if verdict.caution:
        lines.append(printable(verdict.caution, 900))
    if verdict.reasons:
        lines.append("What weighed most, + towards spam and - towards ham:")
        lines += [f"{pull:+8.3f} {printable(reason, 60)}" for reason, pull in verdict.reasons[:_REASONS]]
    return "\n".join(lines) + "\n"
