"""The reference pages and the guide to choosing say what the plugins do."""

import re

from docs.make_catalogue import FOLDER, pages

GUIDE = (FOLDER.parent / "catalogue.md").read_text(encoding="utf-8")


def test_the_reference_pages_are_fresh():
    saved = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.glob("*.md")}
    assert saved == pages(), "run: python docs/make_catalogue.py"


def test_the_guide_links_to_every_plugin():
    sections = {
        (page, name)
        for page, text in pages().items()
        for name in re.findall(r"^## `(\w+)`", text, re.MULTILINE)
    }
    assert sections and set(re.findall(r"\(catalogue/(\w+\.md)#(\w+)\)", GUIDE)) == sections


def test_the_guides_program_runs(onlearn_daemon, onlearn_client, monkeypatch, capsys):
    monkeypatch.setenv("ONLEARN_ENDPOINT", onlearn_daemon.endpoint)
    (program,) = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
    (printed,) = re.findall(r"```text\n(.*?)```", GUIDE, re.DOTALL)
    exec(program, {})
    assert capsys.readouterr().out == printed
