"""docs/protocol.md runs, and leaves nothing out."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from onlearn.protocol.errors import OnlearnError, Unreachable
from onlearn.protocol.operations import REQUESTS

PAGE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text(encoding="utf-8")


def test_the_ten_line_client_prints_what_the_page_says(shared_daemon):
    code, printed = re.search(r"```python\n(.*?)```.*?```text\n(.*?)```", PAGE, re.DOTALL).groups()
    assert len(code.splitlines()) <= 10
    run = subprocess.run([sys.executable, "-c", code, shared_daemon.endpoint], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == (printed, "")


@pytest.mark.parametrize("op", REQUESTS)
def test_the_page_has_a_row_for_the_operation_and_names_its_fields(op):
    assert f"\n| `{op}` |" in PAGE
    assert [field for field in REQUESTS[op].__struct_fields__ if not re.search(rf"`{field}\??`", PAGE)] == []


def test_the_page_has_a_row_for_each_error_code():
    codes = [kind.code for kind in OnlearnError.__subclasses__() if kind is not Unreachable]
    assert [code for code in codes if f"\n| `{code}` |" not in PAGE] == []
