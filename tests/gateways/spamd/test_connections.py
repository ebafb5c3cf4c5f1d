"""Clients that are not spamc: old ones, slow ones, greedy ones and strangers."""

import asyncio
import ipaddress
import json
import re
import select
import shutil
import socket
import subprocess
import sys
import zlib
from contextlib import ExitStack

import pytest

from onlearn.gateways.spamd.answering import Answerer, Door
from onlearn.gateways.spamd.gateway import Gateway, SpamdSettings
from onlearn.mail.thresholds import Thresholds
from tests.support.daemons import eventually
from tests.support.mail import message

SPAM = message("spam", 100)
OK = b"SPAMD/1.1 0 EX_OK\r\n"


def request(first, body=SPAM, fields=b""):
    return b"%s\r\n%sContent-length: %d\r\n\r\n%s" % (first, fields, len(body), body)


CHECK = request(b"CHECK SPAMC/1.5")


def reply_on(connection):
    with connection:
        return connection.makefile("rb").read()


def test_exim_gets_the_report_straight_after_the_verdict(spamd):
    reply = spamd.ask(request(b"REPORT SPAMC/1.2", fields=b"User: nobody\r\n"))
    assert re.match(OK + rb"Spam: True ; \d+\.\d / 5\.0\r\n\r\nonlearn: spam", reply)


def test_older_clients_get_the_replies_of_their_version(spamd):
    processed = spamd.ask(request(b"PROCESS SPAMC/1.5")).partition(b"\r\n\r\n")[2]
    assert spamd.ask(b"PROCESS SPAMC/1.0\r\n" + SPAM) == b"SPAMD/1.0 0 EX_OK\r\n" + processed
    with_length = OK + b"Content-length: %d\r\n\r\n" % len(processed) + processed
    assert spamd.ask(request(b"PROCESS SPAMC/1.2")) == with_length
    assert spamd.ask(request(b"SYMBOLS SPAMC/1.2")).endswith(b"5.0\r\n\r\nONLEARN_SPAM\r\n")


def test_a_compressed_request_gets_the_same_reply(spamd):
    # Debian builds spamc without zlib.
    compressed = request(b"PROCESS SPAMC/1.5", zlib.compress(SPAM), b"Compress: zlib\r\n")
    assert spamd.ask(compressed) == spamd.ask(request(b"PROCESS SPAMC/1.5"))


def test_a_client_need_not_close_its_side_or_give_a_length(spamd):
    assert reply_on(spamd.connect(CHECK)) == spamd.ask(b"CHECK SPAMC/1.5\n\n" + SPAM)
    assert reply_on(spamd.connect(b"PING SPAMC/1.2\r\n")) == b"SPAMD/1.5 0 PONG\r\n"
    assert reply_on(spamd.connect(b"SKIP SPAMC/1.5\r\n\r\n")) == b""
    assert spamd.ask(request(b"CHECK SPAMC/1.5", b"")).startswith(OK + b"Spam: False")


@pytest.mark.parametrize("cut", [CHECK[:5], CHECK[:25], CHECK[:-1]])
def test_a_request_that_is_cut_short_gets_no_verdict(untrained, cut):
    assert untrained.ask(cut).startswith(b"SPAMD/1.1 76 ")


def test_a_stalled_or_trickling_request_is_cut_off(start):
    spamd = start("--timeout", "1")
    silent, stalled, trickling = (
        spamd.connect(),
        spamd.connect(CHECK[:-1]),
        spamd.connect(b"CHECK SPAMC/1.5\n\n"),
    )
    while not select.select([trickling], [], [], 0.1)[0]:
        trickling.send(b"a")
    assert {reply_on(each)[:23] for each in (silent, stalled, trickling)} == {b"SPAMD/1.1 79 EX_TIMEOUT"}


def test_stalled_connections_make_way_for_others(start):
    spamd = start("--timeout", "1000")
    with ExitStack() as stack:
        stalled = [stack.enter_context(spamd.connect(CHECK[:-1])) for _ in range(420)]
        assert spamd.ask(CHECK).startswith(OK)
        assert reply_on(stalled[0]).startswith(b"SPAMD/1.1 79 ")
        stalled[-1].send(CHECK[-1:])
        assert reply_on(stalled[-1]).startswith(OK)


def test_oversized_and_over_compressed_requests_are_refused(start):
    spamd = start("--max-size", "1MB")
    large, compressed = bytes(1_000_001), b"Compress: zlib\r\n"
    for unfinished in (b"CHECK SPAMC/1.5\r\nContent-length: 1000001\r\n\r\n", b"CHECK SPAMC/1.5\n\n" + large):
        assert re.match(rb"SPAMD/1.1 65 .*--max-size", reply_on(spamd.connect(unfinished)))
    assert spamd.ask(request(b"CHECK SPAMC/1.5", large * 8)).startswith(b"SPAMD/1.1 65 ")
    assert spamd.ask(request(b"CHECK SPAMC/1.5", zlib.compress(large), compressed)).startswith(
        b"SPAMD/1.1 65 "
    )
    assert spamd.ask(request(b"CHECK SPAMC/1.5", zlib.compress(large[1:]), compressed)).startswith(OK)


def test_large_requests_share_a_bound_that_leaves_small_ones_alone(start):
    spamd = start("--max-size", "1MB", "--timeout", "1000")
    large = request(b"CHECK SPAMC/1.5", bytes(999_000))
    with ExitStack() as stack:
        for _ in range(5):
            stack.enter_context(spamd.connect(large[:-1]))
        assert eventually(lambda: spamd.events("spamd_refused"))[0]["status"] == "EX_TEMPFAIL"
        assert spamd.ask(CHECK).startswith(OK)
    eventually(lambda: spamd.ask(large).startswith(OK))


def test_stopping_finishes_a_request_and_does_not_wait_for_a_stalled_one(start):
    spamd = start("--timeout", "1000")
    with spamd.connect(CHECK[:-1]) as nearly, spamd.connect(b"CHE"):
        spamd.ask(CHECK)
        spamd.process.terminate()
        eventually(lambda: spamd.events("stopping"))
        nearly.send(CHECK[-1:])
        assert reply_on(nearly).startswith(OK)
        assert spamd.process.wait(60) == 0


def test_it_tells_systemd_that_it_is_ready_alive_and_stopping(start, onlearn_daemon, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path := onlearn_daemon.endpoint.removeprefix("ipc://") + "-spamd")
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", path)
        monkeypatch.setenv("WATCHDOG_USEC", "4000000")
        spamd = start()
        assert [systemd.recv(64) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        spamd.process.terminate()
        while (said := systemd.recv(64)) == b"WATCHDOG=1":
            pass
        assert (said, spamd.process.wait(60)) == (b"STOPPING=1", 0)


def test_a_repeated_refusal_is_logged_once_and_counted(start):
    spamd = start()
    for _ in range(3):
        spamd.ask(b"HELO\r\n")
    spamd.process.terminate()
    spamd.process.wait()
    assert (len(spamd.events("spamd_refused")), spamd.events("repeated")[0]["times"]) == (1, 2)


def test_only_the_allowed_networks_are_served(onlearn_client, logs):
    async def ping_from(*sources):
        settings = SpamdSettings((ipaddress.ip_network("127.0.1.0/24"),), True, 1000, 30)
        gateway = Gateway(Answerer(onlearn_client, "mail", Thresholds(), None), settings)
        gateway.listen(listener := socket.create_server(("127.0.0.1", 0)), Door.PUBLIC)
        for source in sources:
            reader, writer = await asyncio.open_connection(*listener.getsockname(), local_addr=(source, 0))
            if source == sources[0]:
                writer.write(b"PING SPAMC/1.5\r\n\r\n")
            replies.append(await reader.read())
            writer.close()
        await gateway.close()

    replies = []
    asyncio.run(ping_from("127.0.1.7", "127.0.2.7"))
    assert replies[0] == b"SPAMD/1.5 0 PONG\r\n"
    assert re.match(rb"SPAMD/1.1 77 .*--allow", replies[1])
    assert [entry["address"] for entry in logs] == ["127.0.2.7"]


def test_a_bad_or_taken_address_is_explained(onlearn_daemon):
    def spamd(*arguments):
        command = [sys.executable, "-m", "onlearn", "spamd", "--connect", onlearn_daemon.endpoint, *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        return f"{done.returncode} {done.stderr.splitlines()[-1]}"

    assert re.match(r"2 .*write 127.0.0.1:783", spamd("--listen", "783"))
    assert re.match(r"2 .*such as 192.0.2.0/24", spamd("--listen", "127.0.0.1:0", "--allow", "192.0.2.1/24"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert re.match(r"1 .*already in use", spamd("--listen", f"127.0.0.1:{taken.getsockname()[1]}"))


TELLING = r"""
import socket
with socket.create_connection(("127.0.0.1", 783)) as gateway:
    gateway.sendall(b"TELL SPAMC/1.5\r\nSet: local\r\nMessage-class: spam\r\nContent-length: 1\r\n\r\nx")
    print(gateway.recv(999).decode())
"""


@pytest.mark.parametrize(
    ("setup", "expected"),
    [("true", ["127.0.0.1:783", "[::1]:783"]), ("ip address del ::1/128 dev lo", ["127.0.0.1:783"])],
)
def test_by_default_it_listens_on_each_loopback_and_takes_no_lessons(
    onlearn_daemon, onlearn_client, setup, expected
):
    alone = [
        "unshare",
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        f'ip link set lo up && {setup} && exec "$@"',
        "-",
    ]
    if not shutil.which("unshare") or subprocess.run([*alone, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace with IPv6, and iproute2")
    command = [*alone, sys.executable, "-m", "onlearn", "spamd", "--connect", onlearn_daemon.endpoint]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        first = process.stderr.readline()
        inside = ["nsenter", "--target", str(process.pid), "--user", "--net", "--preserve-credentials"]
        told = subprocess.run([*inside, sys.executable, "-c", TELLING], capture_output=True)
        process.kill()
    assert json.loads(first)["listen"] == expected
    assert told.stdout.startswith(b"SPAMD/1.1 77 "), told
