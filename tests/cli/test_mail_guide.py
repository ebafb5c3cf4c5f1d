"""The guide's commands that need no root. `deploy/mail/rehearsal/run` follows the others."""

import mailbox
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.daemons import ROOT
from tests.support.mail import delivered, message, teach

GUIDE = (ROOT / "docs/mail.md").read_text()


def shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-e", "-c", script], env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_examples_train_a_filter_and_a_repeat_learns_nothing_twice(onlearn, client):
    inbox, archive = mailbox.Maildir("Maildir"), mailbox.mbox("archive.mbox")
    junk = inbox.add_folder("Junk")
    for number in range(30):
        junk.add(message("spam", number))
        (inbox if number % 2 else archive).add(message("ham", number))
    archive.close()
    Path("message.eml").write_bytes(message("spam", 100))
    teaching, filtering = re.findall(r"```sh\n(.*?)```", GUIDE, re.S)

    assert shell(teaching + filtering).endswith("That is spam.\n")
    assert Path("tagged.eml").read_bytes().startswith(b"X-Spam-Flag: YES\n")
    assert client.describe("mail")["seq"] == 60

    inbox.add(delivered(message("ham", 0)))
    shell(teaching)
    described = client.describe("mail")
    assert (described["seq"], described["held"]) == (60, 0)


def test_every_event_of_the_gateway_is_listed():
    source = "".join(path.read_text() for path in (ROOT / "onlearn/gateways/spamd").glob("*.py"))
    events = set(re.findall(r'log\.\w+\(\s*"(\w+)"', source))
    assert "mail_judged" in events
    listed = (ROOT / "docs/mail-reference.md").read_text()
    assert [event for event in events if f"`{event}`" not in listed] == []


def test_upgrading_teaches_a_first_release_model_by_the_present_rules(onlearn, client):
    client.create("mail", {"name": "mail", "reading": 1}, {"name": "spam", "trust": "full", "table_bits": 12})
    teach(client, "mail")
    shell(re.search(r"## Upgrading.*?```bash\n(.*?)```", GUIDE, re.S)[1])
    about = client.describe("mail")
    assert (about["extractor"]["reading"], about["learner"]["trust"], about["learned"]) == (2, "earned", 60)
    assert (about["follows"], len(client.models()["models"])) == (None, 1)
