import os
import shutil
import socket
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.gateways.console.browsing import DESKTOP, PATIENCE_MS, PHONE, visiting
from tests.gateways.console.running import SECRET, Console
from tests.support.daemons import ROOT


@pytest.fixture(scope="session")
def shared_console(onlearn_daemon):
    allowed = ["--allow-host", "Console.Example.org:443", "--allow-origin", "https://App.example.org:443/"]
    with Console(onlearn_daemon.endpoint, *allowed) as running:
        yield running


@pytest.fixture(scope="session")
def site(onlearn_daemon):
    """The application's address, and the gateway, which is another origin."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Console(onlearn_daemon.endpoint, "--allow-origin", f"http://127.0.0.1:{port}") as gateway:
        command = [
            sys.executable,
            ROOT / "examples/form/server.py",
            "--gateway",
            gateway.url,
            f"--port={port}",
        ]
        env = {**os.environ, "ONLEARN_WRITER_SECRET": SECRET}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield server.stdout.readline().strip(), gateway
            finally:
                server.terminate()


@pytest.fixture
def client(onlearn_client):
    return onlearn_client


@pytest.fixture
def console(shared_console, client):
    """A console whose daemon has no models."""
    return shared_console


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    offline = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=offline)


@pytest.fixture
def desk(browser, console):
    yield from visiting(browser, console, **DESKTOP)


@pytest.fixture
def phone(browser, console):
    yield from visiting(browser, console, **PHONE)


@pytest.fixture
def colleague(browser, console):
    yield from visiting(browser, console, **DESKTOP)
