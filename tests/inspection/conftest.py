"""Fixtures that open a report in a browser."""

import shutil

import pytest

import vocabframe as vf


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=next(found, None), args=["--disable-background-networking"]
        )


@pytest.fixture
def show(browser, tmp_path):
    """Opens a vocabulary's report, which must neither complain nor fetch anything."""
    page, path, complaints, fetched = browser.new_page(), tmp_path / "report.html", [], set()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: fetched.add(request.url))

    def call(vocabulary, width=1280, height=900):
        vf.report(vocabulary, path)
        page.set_viewport_size({"width": width, "height": height})
        page.goto(path.as_uri())
        page.wait_for_selector("body.ready")
        return page

    yield call
    page.close()
    assert (complaints, fetched) == ([], {path.as_uri()})
