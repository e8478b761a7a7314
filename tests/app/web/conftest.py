import socket
import threading
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from app.application import create_application
from app.tokens import create_token
from culprit.server import Server
from tests.support import programs
from workers.packages.host import Host

PATIENCE_MS = 120_000  # only keeps a broken test from hanging


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running in this thread, so tools are installed before, and it ends soon."""
    Host.prepare(programs.SETTINGS, print)
    options = programs.chromium()
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**options)


@pytest.fixture
def tab(browser):
    """A browser's page. The test fails if a script throws, breaks the content policy, or asks another host."""
    context, faults = browser.new_context(permissions=["clipboard-read", "clipboard-write"]), []
    context.set_default_timeout(PATIENCE_MS)
    context.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    yield context.new_page()
    context.close()
    assert not faults


@pytest.fixture
def site(service):
    """The server in a thread of this process, with no worker: the test moves its jobs with `node`."""
    server = Server(create_application(service))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        yield SimpleNamespace(url=url, token=create_token(service.db, "ada", ["admin"]))
        server.should_exit = True
        thread.join()


@pytest.fixture
def page(site, tab):
    """Signed in, at the form."""
    tab.goto(f"{site.url}/sign-in#{site.token}")
    tab.wait_for_url(f"{site.url}/")
    return tab


@pytest.fixture
def visit(site):
    """Makes a client that sends what the pages' scripts do, signed in with the token if there is one."""
    clients = []

    def open_client(token=None):
        clients.append(httpx.Client(base_url=site.url, headers={"X-Culprit-Page": "1"}, timeout=120, verify=False))
        if token:
            clients[-1].post("/sign-in", data={"token": token}).raise_for_status()
        return clients[-1]

    yield open_client
    for client in clients:
        client.close()


@pytest.fixture
def client(site, visit):
    return visit(site.token)
