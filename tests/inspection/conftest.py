"""Fixtures that open a report in a browser."""

import functools
import shutil

import pytest

import vocabframe as vf


@pytest.fixture(scope="session")
def bundled():
    """Vega's script is the same in every report, and takes seconds to bundle."""
    import vl_convert

    uncached = vl_convert.javascript_bundle
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vl_convert, "javascript_bundle", functools.cache(uncached))
        yield uncached


@pytest.fixture(scope="module")
def context():
    from playwright.sync_api import sync_playwright

    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=next(found, None), args=["--disable-background-networking"]
        )
        yield browser.new_context()
        browser.close()


@pytest.fixture
def show(context, bundled, tmp_path):
    """Opens a vocabulary's report, which must neither complain nor fetch anything."""
    page, path, complaints, fetched = context.new_page(), tmp_path / "report.html", [], set()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: fetched.add(request.url))

    def call(vocabulary=None, width=1280, height=900):
        """Without a vocabulary, the last report is opened anew."""
        if vocabulary is not None:
            vf.report(vocabulary, path)
        page.set_viewport_size({"width": width, "height": height})
        page.goto(path.as_uri())
        page.wait_for_selector("body.ready")
        return page

    yield call
    page.close()
    assert (complaints, fetched) == ([], {path.as_uri()})
