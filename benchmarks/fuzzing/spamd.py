"""Coverage-guided fuzzing of the spamd parser, and of all that the gateway does to a message's bytes.

python -m benchmarks.fuzzing.spamd [libFuzzer flags, such as -max_total_time=600]
"""

import re
import sys
import tempfile
import zlib
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["onlearn"]):
    from onlearn.gateways.spamd import replies
    from onlearn.gateways.spamd.requests import Refusal, parse_head, unpack
    from onlearn.mail.message import header_of, identity, line_end, without_verdicts
    from onlearn.mail.verdict import Verdict, tagged

MAX_SIZE = 2000
VERDICT = Verdict("spam", 7.3, 0.99)

_FLAG = re.compile(rb"(?:\A|[\r\n])x-spam-flag[ \t]*:", re.IGNORECASE)
_MESSAGE = b"From a 1:00 2026\nX-Spam-Flag: NO\n\tb\nSubject: s\r\nReceived: r\n\n>From b\n"
_SEEDS = [
    b"PING SPAMC/1.5\r\n\r\n",
    b"PROCESS SPAMC/1.0\n" + _MESSAGE,
    b"PROCESS SPAMC/1.0\n" + _MESSAGE.replace(b"\n", b"\r"),
    b"HEADERS SPAMC/1.5\r\nUser: ana\r\nContent-length: %d\r\n\r\n%s" % (len(_MESSAGE), _MESSAGE),
    b"REPORT SPAMC/1.2\r\nCompress: zlib\r\n\r\n" + zlib.compress(_MESSAGE + bytes(1900)),
    b"TELL SPAMC/1.5\r\nMessage-class: ham\r\nSet: local\r\nRemove: remote\r\n\r\n" + _MESSAGE,
]
_WORDS = [rb"\x0d", rb"\x0a", rb"\x0d\x0a", b"X-Spam-Flag:", b"X-Bogosity:", b"From ", b"To:", b"SYMBOLS"]


def check(data: bytes) -> None:
    try:
        head = parse_head(data, MAX_SIZE)
        if head is None:
            return
        assert parse_head(data[: head.start], MAX_SIZE) == head, "the head depends on how the bytes arrive"
        message = b"".join(unpack(head, data[head.start :], MAX_SIZE))
    except Refusal as refusal:
        assert re.fullmatch(rb"SPAMD/1\.1 \d\d [ -~]+\r\n", replies.refused(refusal))
        return
    assert len(message) <= MAX_SIZE
    assert replies.judged(head, message, VERDICT).startswith(b"SPAMD/1.")
    check_message(message)


def check_message(message: bytes) -> None:
    clean, result = without_verdicts(message), tagged(message, VERDICT)
    assert clean.endswith(message[len(header_of(message)) :]), "the body was changed"
    assert clean == message or re.search(rb"(?i)x-(spam|bogosity)", message), "an honest message was changed"
    header = header_of(result.replace(b"\r", b"\n") if line_end(result) == b"\r" else result)
    assert len(_FLAG.findall(header)) == 1, "our verdict is missing, or a forged one is left"
    # Our fields cannot follow a line that has no end.
    assert without_verdicts(result) in (clean, clean + line_end(clean)), "more was changed than our fields"
    assert identity(result) == identity(message), "tagging changed the identity"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        corpus, words = Path(folder, "corpus"), Path(folder, "words")
        corpus.mkdir()
        for number, seed in enumerate(_SEEDS):
            (corpus / str(number)).write_bytes(seed)
        words.write_bytes(b"".join(b'"%s"\n' % word for word in _WORDS))
        flags = ["-max_total_time=60", "-timeout=10", f"-dict={words}", f"-artifact_prefix={folder}/"]
        atheris.Setup([sys.argv[0], *flags, *sys.argv[1:], str(corpus)], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
