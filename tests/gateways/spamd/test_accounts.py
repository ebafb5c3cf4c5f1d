"""Over TCP, an account gets its own verdict, and only a mail server's gets anybody's."""

import os
import pwd
import re
import shutil
import socket
import subprocess
import sys

import pytest

from onlearn.gateways.spamd.accounts import Accounts
from tests.support.mail import message, teach

SPAM = message("spam", 100)
PLAIN = pwd.getpwnam("nobody")

as_root = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("spamc"), reason="needs spamc, and root to act as another account"
)


@pytest.fixture
def rescued(onlearn_client):
    """Two users have said that this spam is none."""
    onlearn_client.create("mail", "mail", {"name": "spam", "share": False})
    teach(onlearn_client, "mail")
    for user in ("ben", PLAIN.pw_name):
        onlearn_client.learn("mail", SPAM, "ham", user=user)


def spamc(spamd, uid, *arguments, host="127.0.0.1"):
    command = ["spamc", "-F", "/dev/null", "-x", "-d", host, "-p", str(spamd.port), *arguments]
    return subprocess.run(command, input=SPAM, capture_output=True, user=uid, cwd="/")


def status(spamd, uid, user, **where):
    return re.search(rb"X-Spam-Status: (.*)", spamc(spamd, uid, "-u", user, **where).stdout)[1]


@as_root
@pytest.mark.parametrize(
    ("flag", "host"), [("--verdicts-on", "127.0.0.1"), ("--verdicts-on", "::1"), ("--listen", "127.0.0.1")]
)
def test_a_plain_account_learns_nothing_of_another_user(start, rescued, tmp_path, flag, host):
    (file := tmp_path / "thresholds").write_text("ben = 7")
    spamd = start(flag, "[::1]:0" if host == "::1" else f"{host}:0", "--thresholds", str(file))
    shared, bens = (status(spamd, 0, user, host=host) for user in ("", "ben"))
    assert shared.startswith(b"Yes") and re.match(rb"No, .* required=7.0 tests=ONLEARN_HAM$", bens)
    for uid in (PLAIN.pw_uid, 54321):
        for user in ("ben", "BEN", "nobody@example.org", "unknown"):
            assert status(spamd, uid, user, host=host) == shared + b",ONLEARN_USER_IGNORED"
    assert status(spamd, PLAIN.pw_uid, "", host=host) == shared
    assert status(spamd, PLAIN.pw_uid, "NoBody", host=host).endswith(b"tests=ONLEARN_HAM")
    cures = [entry["cause"].rpartition("--trust ")[2] for entry in spamd.events("spamd_user_ignored")]
    assert cures == [str(PLAIN.pw_uid), "54321"]


@as_root
def test_a_plain_account_teaches_only_as_itself(start, rescued, onlearn_client):
    spamd, seq = start(), onlearn_client.describe("mail")["seq"]
    for user in ("ben", ""):
        for kind in ("spam", "forget"):
            assert spamc(spamd, PLAIN.pw_uid, "-L", kind, "-u", user).returncode == 74
    assert spamc(spamd, PLAIN.pw_uid, "-L", "spam").returncode == 0
    assert [each["user"] for each in onlearn_client.history("mail", after=seq)["samples"]] == [PLAIN.pw_name]


@as_root
def test_the_operator_names_further_accounts(start, rescued, monkeypatch):
    monkeypatch.setenv("SPAMD_TRUST", "nobody 54321")
    spamd = start("--verdicts-on", "127.0.0.1:0")
    verdicts = [status(spamd, uid, "ben")[:2] for uid in (PLAIN.pw_uid, 54321, 54322)]
    assert verdicts == [b"No", b"No", b"Ye"]


def test_the_usual_accounts_of_mail_servers_may_name_anybody(monkeypatch):
    names = {7001: "vmail", 7002: "Debian-exim", 7003: "_rspamd", 7004: "www-data"}
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: pwd.struct_passwd((names[uid], "", uid, 0, "", "", "")))
    accounts = Accounts(())
    assert [accounts.may_name(uid, "ana@example.org") for uid in names] == [True, True, True, False]
    accounts.close()


def test_a_client_that_has_left_is_nobody_and_not_root():
    accounts = Accounts(())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = socket.create_connection(server := listener.getsockname())
        connection, address = listener.accept()
        client.shutdown(socket.SHUT_WR)
        assert accounts.owner_of(address, server) == os.geteuid()
        client.close()
        assert accounts.owner_of(address, server) is None
        assert accounts.owner_of(server, ("127.0.0.1", 1)) is None, "a listener is no client"
        connection.close()
    accounts.close()


ASKING = r"""
import socket, sys
with socket.create_connection(("192.0.2.1", 783)) as gateway:
    gateway.sendall(b"SYMBOLS SPAMC/1.5\r\nUser: ben\r\nContent-length: 1\r\n\r\nx")
    print(gateway.makefile().read())
"""
# The client is in a second namespace, as on another machine, or on the host of a container.
FROM_AFAR = """
ip link set lo up && ip link add near type veth peer name far && ip address add 192.0.2.1/24 dev near
ip link set near up
"$@" 2>"$LOG" &
trap "kill $!" EXIT
until grep -q '"ready"' "$LOG"; do kill -0 $!; sleep 0.05; done
unshare --net sh -ec '
    nsenter --target $0 --net ip link set far netns $$
    ip address add 192.0.2.2/24 dev far && ip link set far up && "$1" -c "$ASKING"' $$ "$1"
"""


@pytest.mark.parametrize(
    ("flags", "is_ignored"),
    [(["--verdicts-on"], True), (["--trust", "192.0.2.2", "--verdicts-on"], False), (["--listen"], False)],
)
def test_another_machine_names_users_only_if_it_is_trusted(
    onlearn_daemon, onlearn_client, tmp_path, flags, is_ignored
):
    alone = ["unshare", "--map-root-user", "--net", "sh", "-ec"]
    if (
        not shutil.which("unshare")
        or subprocess.run([*alone, "ip link add type veth"], capture_output=True).returncode
    ):
        pytest.skip("needs a network namespace with veth, and iproute2")
    gateway = [sys.executable, "-m", "onlearn", "spamd", "--connect", onlearn_daemon.endpoint]
    command = [*alone, FROM_AFAR, "-", *gateway, "--allow", "192.0.2.0/24", *flags, "192.0.2.1:783"]
    env = {**os.environ, "LOG": str(tmp_path / "log"), "ASKING": ASKING}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert "EX_OK" in done.stdout and ("USER_IGNORED" in done.stdout) == is_ignored, done


def test_an_unknown_account_is_refused_at_the_start():
    command = [sys.executable, "-m", "onlearn", "spamd", "--trust", "no-such-account"]
    assert b"there is no account 'no-such-account'" in subprocess.run(command, capture_output=True).stderr
