import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.console import sign_in

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def blank_page(browser):
    """Fails the test on a script error, or on a request to another host."""
    context, faults = browser.new_context(viewport={"width": 1360, "height": 860}), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield page
    context.close()
    assert faults == []


@pytest.fixture
def page(blank_page, service, ann):
    return sign_in(blank_page, service, ann)
