"""What numba's cache would get wrong by itself. Each run is a new process, as after an upgrade."""

import os
import subprocess
import sys

import pytest

PARTS = """
from onlearn.sdk import kernel

STEP = 1

@kernel
def doubled(x):
    return 2 * x
"""
WHOLE = """
from onlearn.sdk import kernel, summing_kernel
from parts import STEP, doubled

@kernel
def both(x):
    return doubled(x) + STEP

@kernel
def byte(data, at):
    return data[at]

@kernel
def exact(x):
    return x + 1.0

@summing_kernel
def reordered(x):
    return exact(x)

@kernel
def with_constants(x):
    return doubled(1) + doubled(2) + doubled(x)

@kernel
def member(pair, at):
    return pair[at]

@kernel
def second_length(pair):
    return len(member(pair, 1))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "parts.py").write_text(PARTS)
    (tmp_path / "whole.py").write_text(WHOLE)
    usual = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_BOUNDSCHECK": "0"}

    def printed(expression, **variables):
        command = [sys.executable, "-B", "-c", f"import parts, whole; print({expression})"]
        done = subprocess.run(command, cwd=tmp_path, env=usual | variables, capture_output=True, text=True)
        return done.stdout.strip() or done.stderr

    return printed


def test_the_cache_serves_until_a_kernel_or_constant_in_another_file_changes(run, tmp_path):
    assert run("whole.both(10)") == "21"
    assert run("parts.doubled(1), whole.both(10), len(whole.both.stats.cache_hits)") == "2 21 1"
    (tmp_path / "parts.py").write_text(PARTS.replace("STEP = 1", "STEP = 5"))
    assert run("whole.both(10)") == "25"
    (tmp_path / "parts.py").write_text(PARTS.replace("2 * x", "3 * x"))
    assert run("whole.both(10)") == "31"


def test_bounds_are_checked_on_request_although_an_unchecked_kernel_is_cached(run):
    assert run("whole.byte(b'a', 0)") == "97"
    assert "IndexError" in run("whole.byte(b'a', 1)", NUMBA_BOUNDSCHECK="1")


def test_a_kernel_stays_exact_when_a_summing_kernel_is_the_first_to_call_it(run):
    assert run("whole.reordered(1.0), 'reassoc' in str(whole.exact.inspect_llvm())") == "2.0 False"


def test_a_kernel_is_compiled_once_for_all_the_constants_that_it_is_given(run):
    assert run("whole.with_constants(3), len(whole.doubled.signatures)") == "12 1"


def test_a_constant_can_still_pick_from_a_tuple_of_mixed_types(run):
    assert run("whole.second_length((1.5, b'abc'))") == "3"


def test_kernels_run_where_no_cache_can_be_written(run, tmp_path):
    # A file in a folder's place stops even root.
    (blocked := tmp_path / "__pycache__").touch()
    nowhere = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(blocked))
    assert run("whole.both(10)", **nowhere) == "21"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:400] + bytes(900) + data[1300:],
    ],
    ids=["emptied", "cut", "zeroed"],
)
def test_a_damaged_cache_costs_one_compilation(run, tmp_path, damage):
    asked = "whole.both(10), len(whole.both.stats.cache_hits)"
    assert run(asked) == "21 0"
    for path in (tmp_path / "cache").rglob("*.nbc"):
        path.write_bytes(damage(path.read_bytes()))
    assert [run(asked), run(asked)] == ["21 0", "21 1"]


def test_kernels_run_when_the_caches_disk_is_full(run, tmp_path):
    no_room = "__import__('resource').setrlimit(1, (1000, 1000))"
    assert run(f"{no_room} or whole.both(10)") == "21"
    assert not any((tmp_path / "cache").rglob("*.nbc"))
