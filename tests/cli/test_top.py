import io
import os
import pty
import re
import select
import termios

from rich.console import Console

from onlearn.cli.top_screen import screen


def drawn(stats, earlier):
    console = Console(file=io.StringIO(), width=200)
    console.print(screen(stats, earlier))
    return {
        line.split()[0]: line.split()[1:] for line in console.file.getvalue().splitlines() if line.strip()
    }


def test_rates_and_latencies_are_those_of_the_interval(client, taught):
    earlier = client.stats()
    client.learn_many("m", [[1, 0], [0, 1]] * 15, [1, 2] * 15)
    client.predict_many("m", [[1, 0]] * 5, ids=list("vwxyz"))
    stats = client.stats() | {"uptime": earlier["uptime"] + 2}
    rows = drawn(stats, earlier)
    accuracy = client.describe("m")["metrics"]["recent_accuracy"]
    assert rows["m"][:3] + rows["m"][4:] == ["15.0", "2.5", f"{accuracy:.1%}", "5", "34"]
    assert rows["learn_many"][0] == "0.5"
    assert rows["learn_many"][1] == rows["learn_many"][3]
    assert "create" not in rows


def test_a_restart_gives_no_negative_rate(client, taught):
    stats = client.stats()
    longer_run = stats | {"uptime": stats["uptime"] + 1, "learned": 10**9}
    assert drawn(stats, longer_run) == drawn(stats, None)


def test_a_pipe_gets_one_reading_with_alarms_and_with_names_as_text(onlearn, client):
    name = "[/bold][red]:smile:\u202e"
    client.create(name, "vector", "widrow_hoff")
    client.learn_many(name, [[1, 0], [0, 1]] * 350, [1, 2] * 300 + [2, 1] * 50)
    shown = onlearn("top").stdout
    assert "drift_detected  [/bold][red]:smile:\\u202e: errors rose" in shown
    assert re.search(r"^\[/bold]\[red]:smile:\\u202e .* 700$", shown, re.M)
    first, second = onlearn.json("top", "--count", "2", "--interval", "0.1")
    assert second["uptime"] >= first["uptime"] + 0.1


def test_an_absent_daemon_is_status_75(onlearn, tmp_path):
    assert "no daemon" in onlearn("top", "--connect", "ipc://absent", "--wait", "0.1", status=75).stderr


def test_on_a_terminal_it_outlives_the_daemon_and_q_restores_the_terminal(onlearn, onlearn_daemon, taught):
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)

    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 1 << 16)

    terminal = {"stdin": theirs, "stdout": theirs, "env": {**os.environ, "TERM": "xterm"}}
    with onlearn.start("top", "--interval", "0.5", "--wait", "0.2", **terminal) as top:
        try:
            read_until(b"predicted/s")
            onlearn_daemon.kill()
            read_until(b"Waiting")
            onlearn_daemon.start()
            read_until(b"predicted/s")
            os.write(ours, b"q")
            read_until(b"\x1b[?1049l")
            assert top.wait(60) == 0
        finally:
            top.kill()
    assert termios.tcgetattr(theirs) == before
    os.close(ours)
    os.close(theirs)
