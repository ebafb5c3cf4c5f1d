import codecs
import gzip
import io
import mailbox
import tarfile
from pathlib import Path

import pytest

from onlearn.io import mail
from onlearn.io.errors import BadRow
from onlearn.mail.message import identity
from tests.support.mail import AWKWARD, delivered, message, report, wrapped_by_spamassassin

MESSAGES = [message("ham", 1), message("ham", 2) + b"\nFrom here on\n>From there\n", message("ham", 3)]
IDS = [identity(raw) for raw in MESSAGES]
ENVELOPE = b"From a@example.org Sat Dec 26 04:00:00 2026\n"


def read(path, content=None):
    return list(mail.read(Path(path), None if content is None else io.BytesIO(content)))


def ids(path, content=None):
    return [sample.id for _, sample in read(path, content)]


@pytest.fixture
def mbox(tmp_path):
    box = mailbox.mbox(tmp_path / "written")
    for raw in MESSAGES:
        box.add(raw)
    box.close()
    return (tmp_path / "written").read_bytes()


def test_an_mbox_gives_each_message_with_its_place(mbox):
    found = read("inbox.mbox", mbox)
    assert [place for place, _ in found] == [f"inbox.mbox, message {number}" for number in (1, 2, 3)]
    assert [(sample.id, sample.y) for _, sample in found] == [(id, None) for id in IDS]
    assert b"\nFrom here on\n" in found[1][1].x


def test_an_mbox_reads_the_same_however_it_was_saved(mbox):
    for saved in (mbox.replace(b"\n", b"\r\n"), codecs.BOM_UTF8 + mbox, b"\n" + mbox, mbox.rstrip()):
        assert ids("-", saved) == IDS


@pytest.mark.parametrize(
    ("envelope", "gap"), [(ENVELOPE, b"\n"), (ENVELOPE, b""), (b"From \n", b"\n"), (ENVELOPE * 2, b"\n")]
)
def test_an_mbox_may_lack_quoting_and_the_date_or_the_blank_line(envelope, gap):
    assert ids("box", b"".join(envelope + raw + gap for raw in MESSAGES)) == IDS


@pytest.mark.parametrize("raw", AWKWARD.values(), ids=AWKWARD)
def test_any_single_message_is_read_whole(raw):
    assert mail.recognises(Path("-"), raw[:4096])
    ((place, sample),) = read("-", raw)
    assert (place, sample.x) == ("standard input", raw)


def test_a_message_that_quotes_an_mbox_stays_one():
    raw = MESSAGES[0] + b"\n" + ENVELOPE + MESSAGES[1]
    assert len(ids("-", raw)) == len(ids("a.eml", ENVELOPE + raw)) == 1


def test_verdicts_are_not_part_of_the_sample():
    ((_, sample),) = read("a.eml", delivered(MESSAGES[0]))
    assert (sample.id, b"X-Spam" in sample.x, b"X-Bogosity" in sample.x) == (IDS[0], False, False)


def test_an_empty_mailbox_has_no_messages(tmp_path):
    assert read("Junk", b"") == read("Junk", b"\n") == read(tmp_path) == []


def test_a_maildir_gives_its_own_live_messages_only(tmp_path):
    box = mailbox.Maildir(tmp_path / "Maildir")
    box.add_folder("Junk").add(message("spam", 1))
    mailbox.Maildir(tmp_path / "Maildir/Sent").add(message("ham", 9))
    files = {
        "cur/1.host:2,S": MESSAGES[0],
        "new/2.host": MESSAGES[1],
        "cur/3.host:2,": gzip.compress(MESSAGES[2]),
        "cur/4.host:2,STa": message("spam", 2),
        "tmp/5.host": message("spam", 3),
        "subscriptions": b"Junk\n",
    }
    for name, content in files.items():
        (tmp_path / "Maildir" / name).write_bytes(content)
    assert mail.recognises(tmp_path / "Maildir", b"")
    assert ids(tmp_path / "Maildir") == IDS
    assert ids(tmp_path / "Maildir/.Junk") == [identity(message("spam", 1))]


def test_a_folder_gives_messages_and_mboxes_at_any_depth_but_no_indexes(tmp_path, mbox):
    folder = tmp_path / "saved"
    (folder / "b").mkdir(parents=True)
    (folder / "b/loop").symlink_to(folder)
    (folder / "a.eml").write_bytes(message("ham", 7))
    (folder / "b/old.gz").write_bytes(gzip.compress(mbox))
    for name in (".DS_Store", "Inbox.msf", "dovecot.index", "index.tsv"):
        (folder / name).write_bytes(b"not mail")
    assert ids(folder) == [identity(message("ham", 7)), *IDS]


def test_a_message_that_is_moved_meanwhile_is_passed_over(tmp_path):
    for number, raw in enumerate(MESSAGES):
        (tmp_path / str(number)).write_bytes(raw)
    found = mail.read(tmp_path, None)
    next(found)
    (tmp_path / "1").unlink()
    assert [sample.id for _, sample in found] == IDS[2:]


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.CSV", b"x"), ("a.jsonl.gz", b""), ("-", b'\xef\xbb\xbf{"x": "a"}'), ("-", b"label,text\r\nspam,a")],
)
def test_tables_and_json_lines_are_left_to_their_readers(name, start):
    assert not mail.recognises(Path(name), start)


def test_an_archive_is_not_learned_as_one_message(tmp_path):
    (tmp_path / "a.eml").write_bytes(MESSAGES[0])
    for mode in ("w", "w:xz", "w:bz2"):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode=mode) as archive:
            archive.add(tmp_path / "a.eml", "a.eml")
        with pytest.raises(BadRow, match=r"^corpus: this is an archive.*unpack"):
            read("corpus", packed.getvalue())


def test_an_mbox_that_cannot_be_split_is_not_learned_as_one_message(mbox):
    with pytest.raises(BadRow, match=r"^box: .*save it as UTF-8"):
        read("box", mbox.decode().encode("utf-16"))
    with pytest.raises(BadRow, match=r"^box: .*convert them to LF"):
        read("box", mbox.replace(b"\n", b"\r"))


def test_damaged_gzip_names_its_file(tmp_path):
    (tmp_path / "cut").write_bytes(gzip.compress(MESSAGES[0])[:-20])
    with pytest.raises(BadRow, match="cut: the gzip file is cut short or damaged"):
        read(tmp_path)


def test_an_endless_message_names_its_place(monkeypatch):
    monkeypatch.setattr(mail, "_LARGEST_MESSAGE", 1000)
    with pytest.raises(BadRow, match=r"^box, message 2: a message may have"):
        read("box", ENVELOPE + MESSAGES[0] + ENVELOPE + MESSAGES[0] + b"a\n" * 500)
    with pytest.raises(BadRow, match=r"^one: a message may have"):
        read("one", MESSAGES[0] + b"a\n" * 500)


def dbox(*messages, notes=b""):
    stored = (b"\1\2N          %016X\n%s\n\1\3\nR5f000000\n%s\n" % (len(raw), raw, notes) for raw in messages)
    return b"2 M1e C5f000000\n" + b"".join(stored)


def test_the_wrappers_of_sdbox_and_emlx_are_no_part_of_a_message():
    raw = MESSAGES[0]
    for saved in (dbox(raw), b'%-10d\n%s<?xml version="1.0"?>\n<plist/>\n' % (len(raw), raw)):
        assert [sample.x for _, sample in read("u.1", saved)] == [raw]


@pytest.mark.parametrize(
    ("content", "way_out"),
    [
        (bytes(12) + b"\x62\x31\x05\0" + bytes(4000), "database.*teach from the mail itself"),
        (b"SQLite format 3\0" + bytes(100), "database"),
        (b"Dovecot-LZ4\r\x2a\x9b\xc5\0\1\0\0From: a", "LZ4.*doveadm backup"),
        (b"CRYPTED\3\7\2\0\0", "encrypted.*doveadm backup"),
        (dbox(b"CRYPTED\3\7\2\0\0"), "encrypted"),
        (dbox(MESSAGES[0], notes=b"BINBOX\n"), "mdbox.*doveadm backup"),
        (dbox(*MESSAGES), "mdbox"),
        (dbox(MESSAGES[0])[:-30], "cut short"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary data.*export"),
    ],
    ids=range(9),
)
def test_what_is_no_message_is_refused_with_the_way_out(content, way_out):
    with pytest.raises(BadRow, match=f"^file: .*{way_out}"):
        read("file", content)


def test_learn_can_take_the_messages_that_a_report_has_attached(onlearn, client):
    client.create("mail", "mail")
    Path("report.eml").write_bytes(report(*MESSAGES).replace(b"\n", b"\r\n"))
    onlearn("learn", "mail", "report.eml", "--attached", "--as", "spam")
    assert [lesson["id"] for lesson in client.history("mail")["samples"]] == IDS
    with pytest.raises(BadRow, match="forward the message as an attachment"):
        list(mail.read_attached(Path("inline.eml"), io.BytesIO(MESSAGES[0])))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("fields", "is_gone"),
    [
        (b"X-Mozilla-Status: 0009\nX-Mozilla-Status2: 00000000\n", True),
        (b"X-Account-Key: account1\nX-UIDL: 17\nX-Mozilla-Status: 100b\n", True),
        (b"X-Mozilla-Status: 0001\nX-Mozilla-Status2: 00200000\n", True),
        (b"X-Mozilla-Status: 8007\nX-Mozilla-Status2: 10080000\n", False),
        (b"X-Mozilla-Status: 0001\nX-Mozilla-Status: 0008\n", False),
        (b"Received: from a sender\nX-Mozilla-Status: 0008\n", False),
    ],
)
def test_mail_that_thunderbird_has_moved_away_is_not_read(fields, is_gone, line_end):
    entries = zip([b"", fields, b""], MESSAGES, strict=True)
    box = b"".join(b"From - Sat Dec 26 04:00:00 2026\n" + own + raw + b"\n" for own, raw in entries)
    assert ids("Inbox", box.replace(b"\n", line_end)) == ([IDS[0], IDS[2]] if is_gone else IDS)


@pytest.mark.parametrize("kind", [b"message/rfc822", b"text/plain"])
def test_spam_that_spamassassin_has_wrapped_is_read_as_it_came(kind):
    ((_, sample),) = read("a.eml", wrapped_by_spamassassin(MESSAGES[0], kind))
    assert (sample.x, sample.id) == (MESSAGES[0], IDS[0])


def test_only_spamassassins_own_wrapper_is_taken_off():
    forged = wrapped_by_spamassassin(MESSAGES[0]).replace(b"X-Spam-Checker", b"X-Other")
    forwarded = b"X-Spam-Checker-Version: SpamAssassin 4.0.1\n" + report(MESSAGES[0])
    for raw in (forged, forwarded):
        assert ids("a.eml", raw) == [identity(raw)]
    attached = mail.read_attached(Path("a.eml"), io.BytesIO(wrapped_by_spamassassin(MESSAGES[0])))
    assert [sample.id for _, sample in attached] == IDS[:1]
