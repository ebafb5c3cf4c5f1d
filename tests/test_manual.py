"""The README and the operator's pages say what the code does."""

import ast
import re
import runpy

import yaml

from onlearn.protocol.limits import Limits
from onlearn.server.settings import DaemonSettings, read_settings
from tests.support.daemons import ROOT
from tests.support.guides import blocks, shell

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_readmes_program_prints_what_it_says(onlearn_daemon, onlearn_client, monkeypatch, capsys):
    monkeypatch.setenv("ONLEARN_ENDPOINT", onlearn_daemon.endpoint)
    shell(blocks("../README.md", "sh")[0])
    (program,) = blocks("../README.md", "python")
    exec(program, {})
    printed = capsys.readouterr().out.splitlines()
    assert printed == re.findall(r"print\(.*  # (.*)", program)
    read, corrected, for_another, undone = printed
    assert read == for_another == undone != corrected


def test_the_readmes_picture_shows_its_ink():
    ink = ast.literal_eval(re.search(r"ink = (\[.*?\n\])", PAGES[0].read_text(), re.S)[1])
    drawn = re.findall(r'points="(.*?)"', (ROOT / "docs/ink.svg").read_text())
    assert [set(each.split()) for each in drawn] == [{f"{x},{y}" for x, y in stroke} for stroke in ink]


def test_the_python_reference_is_what_the_docstrings_say():
    saved = {path.name: path.read_text() for path in (ROOT / "docs/reference").glob("*.md")}
    pages = runpy.run_path(str(ROOT / "docs/make_reference.py"))["pages"]()
    assert saved == pages, "run `python docs/make_reference.py`"


def test_the_python_reference_describes_every_function():
    text = "".join(path.read_text() for path in (ROOT / "docs/reference").glob("*.md"))
    entries = re.findall(r"^#+ (\S+)\n\n```python\n(?:async )?\w+[(:][^`]*```\n+(.*)", text, re.M)
    assert len(entries) > 100
    assert [name for name, then in entries if not then or then.startswith(("#", "More keyword"))] == []


def test_the_site_lists_every_page():
    listed = re.findall(r"[\w/-]+\.md", str(yaml.safe_load((ROOT / "mkdocs.yml").read_text())["nav"]))
    pages = [str(page.relative_to(ROOT / "docs")) for page in PAGES[1:]]
    assert sorted(listed) == sorted(["index.md", "changelog.md", *pages])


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
