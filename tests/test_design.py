"""The rules of docs/architecture.md that import-linter cannot check."""

import ast
import graphlib
import os
import re
import shutil
import subprocess
import sys
import textwrap
from collections import Counter

import grimp
import pytest

from onlearn.engine.model.tasks import TASKS
from onlearn.engine.operations.handlers import HANDLERS
from onlearn.protocol.operations import REQUESTS
from onlearn.protocol.requests import TaskName
from tests.support.daemons import ROOT

ARCHITECTURE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")


def nodes(*folders):
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        yield from ((path, node) for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("onlearn", "onlearn_plugins", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 300


def test_no_two_classes_share_a_name():
    names = Counter(node.name for _, node in nodes("onlearn") if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_engine_never_asks_for_the_kind_of_task():
    telling = {*TASKS, *(task.__name__ for task in TASKS.values()), "regresses"}
    found = [
        (path.name, node.lineno)
        for path, node in nodes("onlearn/engine", "onlearn/store", "onlearn/server")
        for word in (getattr(node, field, None) for field in ("id", "attr", "value", "arg"))
        if isinstance(word, str) and word in telling and path.parent.name != "tasks"
    ]
    assert found == []


def test_only_its_own_module_reaches_into_a_handle():
    found = [
        (path.name, node.lineno)
        for path, node in nodes("onlearn")
        if isinstance(node, ast.Attribute) and re.search(r"(handle|writer|access)\._", ast.unparse(node))
    ]
    assert {name for name, _ in found} == {"handle.py"}


def test_no_kernel_takes_over_eight_arguments():
    counts = {
        (path.name, node.name): len(node.args.args)
        for path, node in nodes("onlearn", "plugins")
        if any(ast.unparse(each).endswith("kernel") for each in getattr(node, "decorator_list", ()))
    }
    assert len(counts) > 100 and [kernel for kernel, count in counts.items() if count > 8] == []


def test_every_operation_has_a_handler_and_every_task_a_name():
    assert HANDLERS.keys() == REQUESTS.keys()
    assert set(TaskName.__args__) == TASKS.keys()


@pytest.mark.parametrize(("name", "module"), re.findall(r"`([\w.]+)` in `([\w/]+\.py)`", ARCHITECTURE))
def test_the_steps_name_what_is_there(name, module):
    source = (ROOT / "onlearn" / module).read_text(encoding="utf-8")
    assert all(re.search(rf"(def |class |^){part}\b", source, re.MULTILINE) for part in name.split("."))


PROGRAM = """
import sys, onlearn
from onlearn.testing import Daemon

with Daemon(sys.argv[1]) as daemon, onlearn.Client(daemon.endpoint) as client:
    client.create("m", "text")
    print(client.count("m"))
"""


def test_an_operation_is_added_in_three_files_as_the_page_says(tmp_path):
    blocks = map(textwrap.dedent, re.findall(r"```python\n(.*?) *```", ARCHITECTURE, re.DOTALL))
    declaration, handler, method = blocks
    copy = shutil.copytree(ROOT / "onlearn", tmp_path / "onlearn")
    for module, addition in {
        "protocol/operations/count.py": f"from onlearn.protocol.operations.models import *\n{declaration}",
        "engine/operations/count.py": "from onlearn.protocol.operations.count import *\n"
        f"from onlearn.engine.operations.manage import *\n{handler}",
        "client/operations.py": textwrap.indent(method, "    "),
    }.items():
        with (copy / module).open("a") as file:
            file.write(f"\n{addition}")
    command, env = [sys.executable, "-c", PROGRAM, "data"], {**os.environ, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout == "{'learned': 0}\n", done.stderr
