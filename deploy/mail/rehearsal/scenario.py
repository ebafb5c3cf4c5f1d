"""Sends mail through one set-up, and reads it as its users would. `run` starts this inside its overlay."""

import email
import email.utils
import imaplib
import os
import re
import smtplib
import socket
import subprocess
import sys
from email.message import Message
from pathlib import Path

from deploy.mail.rehearsal.servers import PASSWORD, SETUPS, USERS, Setup, follow, prepare, shell, start_unit
from onlearn import Client
from onlearn.io.errors import BadRow
from onlearn.io.mail import read
from onlearn.mail.message import identity
from tests.support.daemons import eventually
from tests.support.mail import message, report, teach

FORGED = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=99\n"
NEWSLETTER = (
    b"From: news@shop.example\nSubject: Garden news\nMessage-ID: <%d@shop.example>\n\n"
    b"Tulips, rakes and seeds, in week %d.\n"
)


class Reader:
    def __init__(self, login: str) -> None:
        self.login = login
        self._imap = imaplib.IMAP4("127.0.0.1")
        self._imap.login(login, PASSWORD)
        for mailbox in ("Eimer", "Werbung", "Papierkorb", "Spam"):
            self._imap.create(mailbox)

    def receive(self, raw: bytes) -> tuple[str, Message]:
        """Waits for the message, and gives its mailbox and its delivered form."""
        mailbox, number = eventually(lambda: self._find(raw))
        return mailbox, email.message_from_bytes(self._imap.fetch(number, "(BODY.PEEK[])")[1][0][1])

    def move(self, raw: bytes, to: str) -> None:
        _, number = eventually(lambda: self._find(raw))
        assert self._imap.xatom("MOVE", number, to)[0] == "OK"

    def flag(self, raw: bytes, flag: str) -> None:
        _, number = eventually(lambda: self._find(raw))
        assert self._imap.store(number, "+FLAGS", flag)[0] == "OK"

    def put(self, raw: bytes, mailbox: str) -> None:
        assert self._imap.append(mailbox, None, None, raw)[0] == "OK"

    def _find(self, raw: bytes) -> tuple[str, str] | None:
        for mailbox in ("INBOX", "Junk"):
            self._imap.select(mailbox)
            id = email.message_from_bytes(raw)["Message-ID"]
            if number := self._imap.search(None, "HEADER", "Message-ID", f'"{id}"')[1][0]:
                return mailbox, number.decode()
        return None


def send(raw: bytes, *users: str, sender: str = "sender@example.net", login: str | None = None) -> None:
    with smtplib.SMTP("127.0.0.1", local_hostname="client.example.net") as smtp:
        if login:
            smtp.login(login, PASSWORD)
        recipients = [user if "@" in user else f"{user}@example.org" for user in users]
        assert not smtp.sendmail(sender, recipients, raw.replace(b"\n", b"\r\n"))


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_onlearn(unit: str) -> subprocess.Popen[bytes]:
    process = start_unit(unit)
    eventually(lambda: '"ready"' in Path(f"/var/log/{unit}.log").read_text())
    return process


def lessons(client: Client, reader: Reader) -> list[str]:
    return [lesson["y"] for lesson in client.history("mail", user=reader.login)["samples"]]


def check_tagging(ana: Reader) -> None:
    spam, ham = message("spam", 100), message("ham", 100)
    send(spam, "ana", sender="")
    send(FORGED + ham, "ana")
    mailbox, copy = ana.receive(spam)
    assert (mailbox, copy.get_all("X-Spam-Flag")) == ("Junk", ["YES"]), copy
    mailbox, copy = ana.receive(ham)
    assert (mailbox, copy["X-Spam-Flag"], len(copy.get_all("X-Spam-Status", []))) == ("INBOX", None, 1), copy
    assert copy["X-Spam-Status"].startswith("No, score=-"), copy
    print("  spam is tagged and filed, ham is tagged and delivered, and a forged verdict is gone")


def check_teaching(client: Client, ana: Reader, ben: Reader) -> None:
    send(NEWSLETTER % (1, 1), "ana", "ben")
    assert [reader.receive(NEWSLETTER % (1, 1))[0] for reader in (ana, ben)] == ["INBOX", "INBOX"]
    ana.move(NEWSLETTER % (1, 1), "Junk")
    ana.move(message("spam", 100), "Eimer")
    ben.move(NEWSLETTER % (1, 1), "Junk")
    ben.move(NEWSLETTER % (1, 1), "INBOX")
    assert (lessons(client, ana), lessons(client, ben)) == (["spam"], ["spam", "ham"])
    assert client.history("mail", user=ben.login)["samples"][1]["corrected"]
    print("  moving to Junk teaches, moving back corrects, and deleting teaches nothing")


def check_own_verdicts(ana: Reader, ben: Reader) -> None:
    send(NEWSLETTER % (2, 2), "ana", "ben")
    assert [reader.receive(NEWSLETTER % (2, 2))[0] for reader in (ana, ben)] == ["Junk", "INBOX"]
    print("  two recipients of one message get their own verdicts")


def check_names_were_heeded() -> None:
    assert "spamd_user_ignored" not in Path("/var/log/onlearn-spamd.log").read_text()
    print("  the server's accounts may name the users that they ask for")


def check_special_use(client: Client, ana: Reader) -> None:
    before = len(lessons(client, ana))
    for number, mailbox in enumerate(("Papierkorb", "Spam", "Werbung"), 110):
        ana.put(message("spam", number), "Junk")
        ana.move(message("spam", number), mailbox)
    ana.put(message("spam", 113), "INBOX")
    ana.move(message("spam", 113), "Werbung")
    assert lessons(client, ana)[before:] == ["spam"] * 4, lessons(client, ana)
    print("  a move from Junk to any trash or other junk mailbox teaches no ham")


def check_privacy(client: Client) -> None:
    seq = client.describe("mail")["seq"]
    for command in (
        "spamc -x -L ham -u ben",
        "spamc -x -L ham -u ben -U /run/onlearn-spamd/teach.sock",
        "/etc/dovecot/onlearn/teach ham ben",
    ):
        done = subprocess.run(
            ["runuser", "-u", "ana", "--", *command.split()], input=message("spam", 120), capture_output=True
        )
        assert done.returncode, command
    shown = subprocess.run(["spamc", "-x", "-R"], input=message("spam", 120), capture_output=True).stdout
    assert b"onlearn: spam" in shown and b"weighed" not in shown and client.describe("mail")["seq"] == seq
    for user, is_ignored in (("ana", False), ("ben", True)):
        command = f"runuser -u ana -- spamc -x -y -u {user}"
        tests = subprocess.run(command.split(), input=message("spam", 120), capture_output=True).stdout
        assert b"ONLEARN_SPAM" in tests and (b"USER_IGNORED" in tests) == is_ignored, tests
    print("  a plain account cannot teach, see the words that were taught, or get another's verdict")


def check_answers_and_reports(client: Client, ben: Reader) -> None:
    before = len(lessons(client, ben))
    for number, mailbox, flag in (
        (130, "INBOX", "Seen"),
        (131, "INBOX", "Answered"),
        (132, "Junk", "Answered"),
    ):
        ben.put(message("ham", number), mailbox)
        ben.flag(message("ham", number), f"\\{flag}")
    assert lessons(client, ben)[before:] == ["ham", "spam"], lessons(client, ben)
    assert client.describe("mail")["history"]["days"] == 90
    print("  answering teaches ham, except in Junk, and mail is kept for 90 days")
    seq = client.describe("mail")["seq"]
    send(report(message("spam", 140)), "spam@report.example.org", sender="")
    eventually(lambda: "only users who have logged in" in server_logs())
    send(report(message("spam", 141)), "spam@report.example.org", login="ben")
    (lesson,) = eventually(lambda: client.history("mail", after=seq)["samples"])
    assert (lesson["user"], lesson["id"]) == ("ben", identity(message("spam", 141)))
    print("  a forwarded report teaches the attached message, and a stranger's bounces")


def check_stores(client: Client) -> None:
    """With the files that Dovecot really writes."""
    for store, options, problem in (
        ("sdbox", "", None),
        ("mdbox", "", "mdbox"),
        ("maildir", "-o mail_plugins=zlib -o plugin/zlib_save=lz4", "LZ4"),
    ):
        Path("/tmp/one.eml").write_bytes(message("ham", 150))
        shell(f"doveadm -o mail_location={store}:/home/ana/{store} {options} save -u ana < /tmp/one.eml")
        try:
            found = [sample.id for _, sample in read(Path(f"/home/ana/{store}"), None)]
        except BadRow as refusal:
            assert problem and problem in str(refusal).partition(": ")[2], refusal
        else:
            assert (problem, found) == (None, [identity(message("ham", 150))])
    print("  Dovecot's sdbox files are read, and its mdbox and LZ4 files are refused")


def check_beside(other: str, client: Client, ana: Reader) -> None:
    def dated(raw: bytes) -> bytes:
        return (
            f"Date: {email.utils.formatdate()}\nMIME-Version: 1.0\nContent-Type: text/plain\n".encode() + raw
        )

    eventually(lambda: is_open(11332 if other == "rspamd" else 783))
    spam, ham = dated(message("spam", 100)), dated(message("ham", 100))
    for raw, mailbox, sign in ((spam, "Junk", ""), (ham, "INBOX", "-")):
        command = ["rspamc"] if other == "rspamd" else ["spamc", "-R"]
        shown = subprocess.run(command, input=raw, capture_output=True).stdout.decode()
        assert re.search(rf"ONLEARN \({sign}[5-7]\.|(?<!-){sign}[3-5]\.\d ONLEARN", shown), shown
        send(raw, "ana")
        assert ana.receive(raw)[0] == mailbox, ana.receive(raw)[1]
    print(f"  {other} adds our score, and files mail by the sum")
    ana.move(ham, "Junk")
    assert lessons(client, ana) == ["spam"]
    shown = shell("rspamc stat" if other == "rspamd" else "runuser -l ana -c 'sa-learn --dump magic'")
    assert re.search(r"BAYES_SPAM.*learned: 1\b| 1 +0 +non-token data: nspam", shown), shown
    print("  a move to Junk teaches both filters")


def check_late_lesson(
    client: Client, ana: Reader, daemon: subprocess.Popen[bytes]
) -> subprocess.Popen[bytes]:
    before = len(lessons(client, ana))
    daemon.terminate()
    daemon.wait()
    ana.put(message("spam", 160), "Junk")
    daemon = start_onlearn("onlearn")
    assert eventually(lambda: lessons(client, ana)[before:]) == ["spam"]
    print("  a lesson that is made while the daemon is down is taught later")
    return daemon


def check_outage(name: str, setup: Setup, ana: Reader, daemon: subprocess.Popen[bytes]) -> None:
    daemon.terminate()
    daemon.wait()
    spam = message("spam", 101)
    try:
        send(spam, "ana")
    except smtplib.SMTPDataError as refusal:
        assert (name, refusal.smtp_code) == ("exim-smtp", 451)
        print("  with the daemon down, the sender is told to try again")
        return
    if setup.flush is None:
        assert (name, ana.receive(spam)[1]["X-Spam-Status"]) == ("postfix-milter", None)
        print("  with the daemon down, mail is delivered with no verdict")
        return
    eventually(lambda: " defer" in (logs := server_logs()) or "=deferred" in logs)
    start_onlearn("onlearn")
    shell(f"chmod a+rwx /run/onlearn /run/onlearn/daemon.sock; {setup.flush}")
    assert ana.receive(spam)[0] == "Junk"
    print("  with the daemon down, mail waits in the queue, and is judged later")


def server_logs() -> str:
    paths = map(
        Path,
        ["/var/log/mail.log", "/var/log/exim4/mainlog", "/var/log/rspamd/rspamd.log", "/var/log/spamd.log"],
    )
    return "".join(path.read_text() for path in paths if path.exists())


def main(name: str) -> None:
    if os.getpid() != 1:
        sys.exit("this rewrites the machine's mail configuration; start it with deploy/mail/rehearsal/run")
    setup = SETUPS[name]
    prepare()
    if setup.beside:
        follow(setup.beside)
    daemon = start_onlearn("onlearn")
    start_onlearn("onlearn-spamd")
    with Client("ipc:///run/onlearn/daemon.sock") as client:
        teach(client, "mail")
        setup.start()
        eventually(lambda: is_open(25) and is_open(143))
        try:
            ana, ben = (Reader(setup.login.format(user)) for user in USERS)
            if setup.beside:
                check_beside(setup.beside, client, ana)
                check_names_were_heeded()
                return
            check_tagging(ana)
            check_teaching(client, ana, ben)
            if setup.per_recipient:
                check_own_verdicts(ana, ben)
            check_special_use(client, ana)
            check_names_were_heeded()
            if name == "postfix-system":
                check_privacy(client)
                check_answers_and_reports(client, ben)
                check_stores(client)
                daemon = check_late_lesson(client, ana, daemon)
            check_outage(name, setup, ana, daemon)
        except Exception:
            print(
                server_logs(),
                *(Path(f"/var/log/{each}.log").read_text() for each in ("dovecot", "onlearn-spamd")),
            )
            raise


if __name__ == "__main__":
    main(sys.argv[1])
