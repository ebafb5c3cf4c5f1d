import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.gateways.console.browsing import PATIENCE_MS, visiting
from tests.gateways.console.running import Console


@pytest.fixture(scope="session")
def shared_console(onlearn_daemon):
    allowed = ["--allow-host", "Console.Example.org:443", "--allow-origin", "https://App.example.org:443/"]
    with Console(onlearn_daemon.endpoint, *allowed) as running:
        yield running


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
    yield from visiting(browser, console, viewport={"width": 1200, "height": 900})


@pytest.fixture
def phone(browser, console):
    yield from visiting(
        browser, console, viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True
    )


@pytest.fixture
def colleague(browser, console):
    yield from visiting(browser, console, viewport={"width": 1200, "height": 900})
