"""Runs the commands that a page of the manual shows."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support.daemons import ROOT

_NEXT = "--- next block ---"
_PYTHON = "python -u -i -c 'import sys; sys.ps1 = sys.ps2 = str()' <<'PASTED'"


def fenced(page):
    """The language and the text of each block of code. `page` is a path from `docs`."""
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.S)


def blocks(page, language):
    return [text for kind, text in fenced(page) if kind == language]


def shell(script, folder=None, **variables):
    """Fails at the first command that does. Whatever the script leaves in the background is ended."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # Files, since a pipe would stay open for as long as a process in the background has it.
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            ["sh", "-e", "-c", script],
            cwd=folder,
            env={**os.environ, "PATH": path, **variables},
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=errors,
            start_new_session=True,
        )
        try:
            process.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        out.seek(0)
        errors.seek(0)
        done = subprocess.CompletedProcess(script, process.returncode, out.read(), errors.read())
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def transcript(page, folder):
    """Follows a page in one terminal. Gives each `text` block, and what the block before it printed.

    Blocks of Python that follow each other are pasted into one interactive session, as a reader would.
    """
    script, shown, in_python = ["exec 2>&1"], [], False
    for language, text in fenced(page):
        if language == "text":
            shown[-1] = text
        elif language in ("sh", "python"):
            if in_python != (in_python := language == "python"):
                script.append(_PYTHON if in_python else "PASTED")
            script += [text, f"print('{_NEXT}')" if in_python else f"echo '{_NEXT}'"]
            shown.append(None)
    output = shell("\n".join(script), folder).stdout
    assert not re.search(r"^(Traceback|\w*(Syntax|Indentation)Error)", output, re.M), output
    printed = output.split(f"{_NEXT}\n")[:-1]
    return [(text, found) for text, found in zip(shown, printed, strict=True) if text is not None]
