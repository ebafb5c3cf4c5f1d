"""Sends mail through one set-up, and reads it as its users would. `run` starts this inside its overlay."""

import email
import imaplib
import os
import smtplib
import socket
import subprocess
import sys
from email.message import Message
from pathlib import Path

from deploy.mail.rehearsal.servers import PASSWORD, SETUPS, USERS, Setup, prepare, shell, start_unit
from onlearn import Client
from tests.support.daemons import eventually
from tests.support.mail import message, teach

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
        self._imap.create("Trash")

    def receive(self, raw: bytes) -> tuple[str, Message]:
        """Waits for the message, and gives its mailbox and its delivered form."""
        mailbox, number = eventually(lambda: self._find(raw))
        return mailbox, email.message_from_bytes(self._imap.fetch(number, "(BODY.PEEK[])")[1][0][1])

    def move(self, raw: bytes, to: str) -> None:
        _, number = eventually(lambda: self._find(raw))
        assert self._imap.xatom("MOVE", number, to)[0] == "OK"

    def _find(self, raw: bytes) -> tuple[str, str] | None:
        for mailbox in ("INBOX", "Junk"):
            self._imap.select(mailbox)
            id = email.message_from_bytes(raw)["Message-ID"]
            if number := self._imap.search(None, "HEADER", "Message-ID", f'"{id}"')[1][0]:
                return mailbox, number.decode()
        return None


def send(raw: bytes, *users: str, sender: str = "sender@example.net") -> None:
    with smtplib.SMTP("127.0.0.1", local_hostname="client.example.net") as smtp:
        assert not smtp.sendmail(
            sender, [f"{user}@example.org" for user in users], raw.replace(b"\n", b"\r\n")
        )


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
    ana.move(message("spam", 100), "Trash")
    ben.move(NEWSLETTER % (1, 1), "Junk")
    ben.move(NEWSLETTER % (1, 1), "INBOX")
    assert (lessons(client, ana), lessons(client, ben)) == (["spam"], ["spam", "ham"])
    assert client.history("mail", user=ben.login)["samples"][1]["corrected"]
    print("  moving to Junk teaches, moving back corrects, and deleting teaches nothing")


def check_own_verdicts(ana: Reader, ben: Reader) -> None:
    send(NEWSLETTER % (2, 2), "ana", "ben")
    assert [reader.receive(NEWSLETTER % (2, 2))[0] for reader in (ana, ben)] == ["Junk", "INBOX"]
    print("  two recipients of one message get their own verdicts")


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
    paths = map(Path, ["/var/log/mail.log", "/var/log/exim4/mainlog"])
    return "".join(path.read_text() for path in paths if path.exists())


def main(name: str) -> None:
    if os.getpid() != 1:
        sys.exit("this rewrites the machine's mail configuration; start it with deploy/mail/rehearsal/run")
    setup = SETUPS[name]
    prepare()
    daemon = start_onlearn("onlearn")
    start_onlearn("onlearn-spamd")
    with Client("ipc:///run/onlearn/daemon.sock") as client:
        teach(client, "mail")
        setup.start()
        eventually(lambda: is_open(25) and is_open(143))
        try:
            ana, ben = (Reader(setup.login.format(user)) for user in USERS)
            check_tagging(ana)
            check_teaching(client, ana, ben)
            if setup.per_recipient:
                check_own_verdicts(ana, ben)
            check_outage(name, setup, ana, daemon)
        except Exception:
            print(
                server_logs(),
                *(Path(f"/var/log/{each}.log").read_text() for each in ("dovecot", "onlearn-spamd")),
            )
            raise


if __name__ == "__main__":
    main(sys.argv[1])
