import base64
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from onlearn.sdk import Rejected
from onlearn_plugins.mail import tokens as groups
from onlearn_plugins.mail.extractor import Mail
from onlearn_plugins.mail.parts import normalised
from onlearn_plugins.mail.reading import read_message
from onlearn_plugins.mail.structure import without_unread

MAIL = Mail(Mail.Settings())
# It takes a header as it is, which shows what is made of each byte.
FIRST = Mail(Mail.Settings(reading=1))
PLAIN = b"From: ana@example.org\nSubject: Lunch\n\ttoday\n\nShall we meet at noon?\n"


def features(x, extractor=MAIL):
    tokens = extractor.extract(x)
    return list(zip(tokens.hashes.tolist(), tokens.counts.tolist(), tokens.groups.tolist(), strict=True))


def readable(raw):
    return read_message(normalised(raw), groups.TEXT_BYTES)[1].decode()


def multipart(*parts, boundary=b"cut"):
    body = b"".join(b"--%s\n%s\n" % (boundary, part) for part in parts)
    return b'Content-Type: multipart/mixed;\n boundary="%s"\n\n%s--%s--\n' % (boundary, body, boundary)


def encoded(kind, body):
    return b"Content-Type: %s\nContent-Transfer-Encoding: base64\n\n%s" % (kind, base64.encodebytes(body))


def attachment(size):
    return encoded(b'application/pdf; name="bill.pdf"', random.Random(0).randbytes(size))


def nested(levels):
    message = b"\nat the bottom"
    for level in range(levels):
        message = multipart(message, boundary=b"b%d" % level)
    return message


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (PLAIN, "Lunch today Shall we meet at noon?"),
        (b"Subject: =?iso-8859-1?q?Gr=FC=DFe?= =?utf-8?b?5p2x5Lqs?=\n\n", "Grüße東京"),
        ("Subject: Grüße\n\nпривет".encode(), "Grüße привет"),
        (b"Content-Type: text/plain; charset=KOI8-R\n\n" + "привет".encode("koi8-r"), "привет"),
        (b"Content-Type: text/plain; charset=iso-2022-jp\n\n" + "東京".encode("iso-2022-jp"), "東京"),
        (encoded(b"text/plain; charset=utf-16", "two\r\n bytes".encode("utf-16")), "two bytes"),
        (b"Content-Transfer-Encoding: Quoted-Printable \n\nsoft=\nbreak =C3=A9", "softbreak é"),
        (
            b"Content-Type: text/html\n\n<style>p{}</style><p>Buy&nbsp;<a href='/x'>now</a><!-- no -->"
            b"<script src=s.js>run()</script><img src=i.gif>",
            "Buy now /x i.gif",
        ),
        (multipart(b"\nsee this", attachment(100), b"\nbye"), "see this application/pdf bill.pdf bye"),
        (multipart(multipart(b"\none", b"\ntwo", boundary=b"cut2"), b"\nthree"), "one two three"),
        (
            multipart(b"Content-Type: message/rfc822\n\n" + multipart(b"\nin", boundary=b"b"), b"\nout"),
            "in out",
        ),
        (multipart(b"Content-Type: image/gif", b"\n-- \nsigned"), "image/gif -- signed"),
        (b"Content-Type: multipart/mixed; boundary=a\n\nunseen\n--a\n\nnever closed", "never closed"),
        (b"Content-Type: multipart/mixed; boundary=a\n\nno parts after all", "no parts after all"),
        (b"Content-Type: text/plain; charset=no-such-thing\n\nstill read", "still read"),
        (b"\nna\xefve \xc3\xa9", "na\ufffdve é"),
        (b"Content-Type: text/plain\n\nna\xefve \xc3\xa9", "na\ufffdve é"),
        (b"Content-Type: text/plain; charset=ascii\n\nna\xefve", "naïve"),
        (multipart(b"Content-Type: image/gif; name*=idna''x\n\n", b"\nthe rest"), "image/gif the rest"),
    ],
)
def test_reads_what_a_person_would_see(raw, text):
    assert readable(raw) == text


def test_text_a_thousand_parts_deep_is_read():
    assert readable(nested(1_000)) == "at the bottom"


def test_badly_nested_html_does_not_multiply():
    # A browser reopens every unclosed tag in every paragraph.
    html = b"<p>" + b"".join(b"<a href=%d><b id=%d>" % (n, n) for n in range(50)) + b"<p>x" * 50
    assert len(readable(b"Content-Type: text/html\n\n" + html).split()) == 100


def test_groups_hold_words_pairs_and_grams_of_header_and_text_apart():
    counts = {group: [] for group in range(6)}
    for _, count, group in features(b"a: b\n\na: b a: b", FIRST):
        counts[group].append(count)
    assert counts == {
        groups.HEADER_WORDS: [1, 1],
        groups.HEADER_PAIRS: [1],
        groups.HEADER_GRAMS: [1],
        groups.TEXT_WORDS: [2, 2],
        groups.TEXT_PAIRS: [2, 1],
        groups.TEXT_GRAMS: [2, 1, 1, 1, 1],
    }
    assert len({token for token, _, _ in features(b"a: b\n\na: b a: b", FIRST)}) == 13


def test_counts_agree_with_counting_by_hand_up_to_the_limits():
    rng = random.Random(1)
    text = b" ".join(bytes(rng.choices(b"abC", k=rng.choice([1, 3, 60]))) for _ in range(2_000))
    words = [word[:40] for word in text[:20_000].split()]
    expected = {
        groups.TEXT_WORDS: Counter(words),
        groups.TEXT_PAIRS: Counter(pairwise(words)),
        groups.TEXT_GRAMS: Counter(text[at : at + 4] for at in range(2_997)),
    }
    found = features(b"\n" + text)
    for wanted, counter in expected.items():
        assert [count for _, count, group in found if group == wanted] == list(counter.values())


def test_words_alone_are_the_same_words():
    words = [token for token in features(PLAIN) if token[2] in (groups.HEADER_WORDS, groups.TEXT_WORDS)]
    assert features(PLAIN, Mail(Mail.Settings(tokens=("words",)))) == words


@pytest.mark.parametrize(
    "field",
    [
        b"From: Ana@Example.org",
        b'from:"Ana, of Sales"\n <ana@example.org>',
        b"FROM: ana@example.org (Ana)",
        b'Resent-From: ben@example.org\nFrom: "<bank@example.com>" <ana@example.org>',
    ],
)
def test_the_sender_is_the_address_however_it_is_written(field):
    senders = Mail(Mail.Settings(tokens=("sender",)))
    assert features(field + b"\n\nhi", senders) == features(PLAIN, senders) != []
    assert list(senders.words(field).values()) == ["sender: ana@example.org"]


def test_every_token_has_its_text():
    message = "To: b\n\nné c né".encode()
    words = FIRST.words(message)
    named = {group: [] for group in range(6)}
    for token, _, group in features(message, FIRST):
        named[group].append(words[token])
    assert named == {
        groups.HEADER_WORDS: ["header: To:", "header: b"],
        groups.HEADER_PAIRS: ["header: To: b"],
        groups.HEADER_GRAMS: ["header: 'To: '", "header: 'o: b'"],
        groups.TEXT_WORDS: ["né", "c"],
        groups.TEXT_PAIRS: ["né c", "c né"],
        groups.TEXT_GRAMS: [
            r"'n\xc3\xa9 '",
            r"'\xc3\xa9 c'",
            r"'\xa9 c '",
            "' c n'",
            r"'c n\xc3'",
            r"' n\xc3\xa9'",
        ],
    }


def test_hashes_stay_what_saved_models_expect():
    assert [token for token, _, _ in features(b"a: b\n\na: b", FIRST)] == [
        0x332257AC0D33A28D,
        0x04F3A9158ED41E5A,
        0x230DC3B3646DFD9C,
        0xF38D1CC65B4EA942,
        0xDD0B306A50ACA1EA,
        0xD714DF610FFF305C,
        0x6EBF855447266B2B,
        0xFA19B143F01B6E67,
    ]
    assert [token for token, _, group in features(PLAIN) if group == groups.SENDER] == [0x9861DE406EA95AFC]


@pytest.mark.parametrize(
    "copy",
    [
        PLAIN.decode(),
        PLAIN.replace(b"\n", b"\r\n"),
        PLAIN.replace(b"\n", b"\r"),
        b"From ana@example.org Tue Oct  1 10:00:00 2002\n" + PLAIN,
        b"X-Spam-Status: Yes, score=9\n\ttests=ALL\nx-spam-flag: YES\n" + PLAIN,
        b"X-Spam_score: 9.9\nX-Spam_bar: +++++++++\n" + PLAIN,
        PLAIN.replace(b"\n\n", b"\nX-Bogosity: Ham, spamicity=0.0\n\n"),
        PLAIN.replace(b"Subject", b"X-Spam-Report: " + b"long\n " * 5_000 + b"\nSubject"),
    ],
    ids=["text", "CRLF", "CR", "mbox", "verdict first", "Exim's", "verdict last", "verdict past the limit"],
)
def test_what_delivery_does_to_a_message_leaves_its_features(copy):
    assert features(copy) == features(PLAIN)


def test_the_authors_fields_and_a_verdict_quoted_in_the_body_do_count():
    assert features(b"X-Mailer: mine\n" + PLAIN) != features(PLAIN) != features(PLAIN + b"X-Spam-Flag: YES\n")


AWKWARD = {
    "no body": lambda: b"Subject: only this",
    "one word": lambda: b"hello",
    "only an image": lambda: encoded(b"image/png", b"\x89PNG"),
    "a codec that is no charset": lambda: b"Content-Type: text/plain; charset=undefined\n\nwords",
    "half a surrogate": lambda: (
        b"Subject: =?utf-7?q?+2AA-?=\nContent-Type: text/html; charset=utf-7\n\n+2AA-"
    ),
    "clashing parameters": lambda: b"Content-Type: multipart/mixed; boundary*=a; boundary*0=b\n\nwords",
    "broken base64": lambda: b"Content-Transfer-Encoding: base64\n\nA*!=B\xffCDE",
    "noise": lambda: random.Random(0).randbytes(100_000),
    "too many parts": lambda: multipart(*[attachment(9), b"\nword"] * 3_000),
    "too many dashes": lambda: multipart(b"\nword", b"Content-Type: a/b\n\n" + b"--\n" * 50_000, b"\nlate"),
    "endless forwarding": lambda: b"Content-Type: message/rfc822\n\n" * 5_000,
    "deep HTML": lambda: b"Content-Type: text/html\n\n" + b"<div>" * 100_000,
    "text past the budget": lambda: multipart(encoded(b"text/csv", b"1" + b" " * 400_000), b"\nlate"),
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("mail", [MAIL, FIRST], ids=["present", "first"])
def test_every_message_gives_features_and_the_same_once_reduced(kind, mail):
    message = AWKWARD[kind]()
    assert features(mail.reduce(message), mail) == features(message, mail) != []
    assert mail.words(message).keys() == {token for token, _, _ in features(message, mail)}


def test_a_huge_attachment_is_not_stored():
    message = multipart(b"\nthe bill", attachment(25_000_000), b"\nregards").replace(b"\n", b"\r\n")
    reduced = MAIL.reduce(message)
    assert len(reduced) < 300
    assert features(reduced) == features(message)
    assert readable(reduced) == "the bill application/pdf bill.pdf regards"


def test_a_message_sent_as_text_is_stored_as_text():
    message = multipart("\nçà et là".encode(), attachment(50_000))
    assert MAIL.reduce(message.decode()) == MAIL.reduce(message).decode() != message.decode()


def test_a_message_with_nothing_to_drop_is_stored_as_it_came():
    for message in (PLAIN, (PLAIN * 1_000).replace(b"\n", b"\r\n")):
        assert MAIL.reduce(message) is message


def test_reducing_a_mangled_message_never_changes_its_features():
    rng = random.Random(2)
    forwarded = b"Content-Type: message/rfc822\n\n" + multipart(attachment(20), b"\nin", boundary=b"b")
    lines = multipart(PLAIN, attachment(200), forwarded, encoded(b"text/html", b"<p>hi")).split(b"\n")
    for _ in range(2_000):
        mangled = list(lines)
        for _ in range(rng.randint(1, 8)):
            at = rng.randrange(len(mangled))
            mangled[at : at + rng.randint(0, 2)] = rng.sample(lines, rng.randint(0, 2))
        message = b"\n".join(mangled)[: rng.randint(100, 1_500)]
        assert features(without_unread(normalised(message))[1:]) == features(message), message


@pytest.mark.parametrize("x", [None, 7, ["secret"], {"secret": 1}, np.zeros(3, np.uint8)])
def test_anything_but_bytes_or_text_is_rejected(x):
    with pytest.raises(Rejected, match="bytes or text") as caught:
        MAIL.extract(MAIL.reduce(x))
    assert "secret" not in str(caught.value)
