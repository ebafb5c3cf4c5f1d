"""Generated mail, and the forms that a message takes on its way to a mailbox."""

import base64
import random

_WORDS = {
    "spam": "cheap pills winner prize casino bonus claim urgent offer discount loan jackpot",
    "ham": "meeting minutes agenda review patch release lunch thursday budget draft notes wiki",
}


def message(label, number):
    words = random.Random(f"{label}{number}").choices(_WORDS[label].split(), k=30)
    return (
        f"From: sender{number}@{label}mer.example\nTo: ana@example.org\nSubject: {' '.join(words[:3])}\n"
        f"Message-ID: <{number}@{label}mer.example>\n\n{' '.join(words)}\n"
    ).encode()


def teach(client, model, count=30):
    labels = ["spam", "ham"] * count
    client.learn_many(model, [message(label, at) for at, label in enumerate(labels)], labels)


def delivered(raw):
    added = (
        b"From sender@example.net Sat Dec 26 04:00:00 2026\nReturn-Path: <sender@example.net>\n"
        b"Delivered-To: ana@example.org\nX-Spam-Status: No, score=1.0\n\trequired=5.0\n"
        b"Received: from a.example.net\n\tby b.example.org; Sat, 26 Dec 2026 04:00:00 +0000\n"
    )
    header, _, body = raw.partition(b"\n\n")
    kept = added + header + b"\nStatus: RO\nX-Bogosity: Ham\n\n" + body + b"\n"
    return kept.replace(b"\n", b"\r\n")


def with_attachment(size):
    return (
        b"Subject: scans\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nSee the file.\n--b\n"
        b"Content-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n"
        + base64.encodebytes(bytes(57)) * (size // 57)
        + b"--b--\n"
    )


def report(first, *others):
    """Some mail readers attach a message as it is, and others as a file."""
    file = b"Content-Type: application/octet-stream; name=a.eml\nContent-Transfer-Encoding: base64\n\n"
    parts = [b"\nSee this.", b"Content-Type: message/rfc822\n\n" + first]
    parts += [file + base64.encodebytes(raw) for raw in others]
    head = b"From: ana@example.org\nSubject: Fwd\nContent-Type: multipart/mixed; boundary=fwd\n\n"
    return head + b"".join(b"--fwd\n%s\n" % part for part in parts) + b"--fwd--\n"


def wrapped_by_spamassassin(raw, kind=b"message/rfc822"):
    """`report_safe 1`, its default, attaches the spam as a message, and `report_safe 2` as text."""
    head = b"From: a@example.org\nX-Spam-Checker-Version: SpamAssassin 4.0.1\nX-Spam-Flag: YES\n"
    head += b'Content-Type: multipart/mixed; boundary="--=_sa"\n\n'
    parts = [b"\nThis is possible spam.", b"Content-Type: %s; x-spam-type=original\n\n%s" % (kind, raw)]
    return head + b"".join(b"----=_sa\n%s\n" % part for part in parts) + b"----=_sa--\n"


AWKWARD = {
    "no body": b"Subject: nothing more\n",
    "one word": b"hello",
    "only an image": b"Content-Type: image/png\nContent-Transfer-Encoding: base64\n\niVBORw0KGgo=\n",
    "unknown charset": b"Content-Type: text/plain; charset=klingon\n\nnuqneH \xff\n",
    "wrong charset": b"Subject: \xe9t\xe9\nContent-Type: text/plain; charset=utf-8\n\n\xe9t\xe9\0\n",
    "broken base64": b"Content-Transfer-Encoding: base64\n\n=A=*B\n",
    "nested": b"".join(b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(1000)),
}
