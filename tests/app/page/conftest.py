"""The page in headless Chromium. Set SCREENSHOTS to a folder to keep pictures of it."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream", "--disable-gpu"]
PATIENCE_MS = 90_000


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser, request):
    """Open a service's page. No script may fail, and nothing may be asked of another host."""
    pages, faults = [], []

    def visit(client, view="", **options):
        options = {"viewport": {"width": 1280, "height": 900}, "reduced_motion": "reduce"} | options
        pages.append(page := browser.new_page(**options))
        page.set_default_timeout(PATIENCE_MS)
        own = (str(client.base_url), "data:", "blob:")
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.goto(f"{client.base_url}#{view}")
        expect(page.locator("nav [aria-current]")).to_be_visible()
        return page

    yield visit
    for page in pages:
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{request.node.name}.png", full_page=True)
        page.close()
    assert faults == []


@pytest.fixture
def page(visit, client):
    return visit(client)
