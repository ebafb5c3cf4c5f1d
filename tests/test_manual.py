"""The README and the operator's pages say what the code does."""

import os
import re
import subprocess
import sys
from pathlib import Path

from onlearn.protocol.limits import Limits
from onlearn.server.settings import DaemonSettings, read_settings
from tests.support.daemons import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def shell(script, folder, **variables):
    env = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        **variables,
    }
    return subprocess.run(["sh", "-e", "-c", script], env=env, cwd=folder, capture_output=True, text=True)


def test_the_readmes_program_runs(onlearn_daemon, onlearn_client, monkeypatch, capsys):
    monkeypatch.setenv("ONLEARN_ENDPOINT", onlearn_daemon.endpoint)
    (program,) = re.findall(r"```python\n(.*?)```", PAGES[0].read_text(), re.S)
    exec(program, {})
    assert capsys.readouterr().out == "spam\n"


def test_the_backup_example_runs(onlearn_daemon, onlearn_client, tmp_path):
    onlearn_client.create("kept", "text")
    (script,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/backups.md").read_text(), re.S)
    done = shell(script, tmp_path, ONLEARN_ENDPOINT=onlearn_daemon.endpoint)
    assert done.stdout.endswith("kept: sound up to seq 0\n"), done.stderr


def test_the_key_commands_run(tmp_path):
    (script,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/security.md").read_text(), re.S)
    assert "Revoked shop" in shell(script, tmp_path).stdout


def test_the_settings_page_has_a_good_file_and_every_setting(tmp_path):
    page = (ROOT / "docs/settings.md").read_text()
    (tmp_path / "onlearn.toml").write_text(re.findall(r"```toml\n(.*?)```", page, re.S)[0])
    assert read_settings(tmp_path / "onlearn.toml", {}, {}).declared()[0].watch == "corrections"
    names = {*DaemonSettings.__struct_fields__, *Limits.__struct_fields__} - {"limits"}
    assert [name for name in names if f"`{name}`" not in page] == []


def test_every_log_event_is_listed():
    source = "".join(path.read_text() for path in (ROOT / "onlearn").rglob("*.py"))
    events = set(re.findall(r'(?:log|get_logger\(\))\.(?:info|warning|error|exception)\(\s*"(\w+)"', source))
    listed = (ROOT / "docs/logs.md").read_text()
    assert len(events) > 20
    assert [event for event in events if f"`{event}`" not in listed] == []


def test_links_and_source_files_named_in_the_manual_exist():
    for page in PAGES:
        text = page.read_text()
        for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", text):
            linked = (page.parent / (target or page.name)).resolve()
            assert linked.exists(), (page.name, target)
            if heading:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
                assert heading in [
                    re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
                ]
        for module in re.findall(r"`((?:protocol|client|server|engine|store)/[\w/]+\.py)`", text):
            assert (ROOT / "onlearn" / module).exists(), (page.name, module)
