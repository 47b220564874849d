"""The shipped Studio in a real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.serving import TOKEN

_CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
_PATIENCE_MS = 30_000
# Chromium logs each refusal by the API, though the page expects and explains it.
_REFUSAL = "Failed to load resource: the server responded with a status of 4"


@pytest.fixture(scope="module")
def browser():
    """Not kept for the session: while Playwright is up, no asyncio test can run."""
    if _CHROMIUM is None:
        pytest.skip("needs chromium")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=_CHROMIUM)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a page of a server's Studio, in a browser with nothing stored.

    The test fails on any console error that does not hold the `tolerating` text, which takes in
    breaches of the content security policy; on any alert; and on any request to another host.
    """
    contexts, faults = [], []

    def visit(server, path="/", token=TOKEN, tolerating=None, **options):
        options = {"viewport": {"width": 1280, "height": 800}, "locale": "en-GB", **options}
        context = browser.new_context(base_url=server.url, **options)
        contexts.append(context)
        context.set_default_timeout(_PATIENCE_MS)

        def on_console(message):
            is_refusal = message.text.startswith(_REFUSAL) and "/api/" in message.location["url"]
            is_tolerated = tolerating is not None and tolerating in message.text
            if message.type == "error" and not is_refusal and not is_tolerated:
                faults.append(f"console: {message.text}")

        def on_request(request):
            if not request.url.startswith((f"{server.url}/", "data:", "blob:")):
                faults.append(f"outside request: {request.url}")

        def on_dialog(dialog):
            if dialog.type == "alert":
                faults.append(f"alert: {dialog.message}")
            dialog.accept()

        # Chromium is late to begin intercepting in an open page, so a test's route could miss.
        context.route("**/no-such-address", lambda route: route.abort())
        context.on("console", on_console)
        context.on("request", on_request)
        context.on("dialog", on_dialog)
        context.on("weberror", lambda event: faults.append(f"uncaught: {event.error}"))
        page = context.new_page()
        page.goto(f"{path}#token={token}" if token else path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults
