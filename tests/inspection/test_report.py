import re

import pytest
from support import CORPUS, FIXTURES, quietly

import vocabframe as vf

pytestmark = pytest.mark.browser

MARKUP = ["</script>", "<!--<script>", "<b>bold</b>", "&amp;", "$title", "${x}", "\"'"]


def texts(page):
    return page.locator("td.text").all_text_contents()


def test_markup_stays_text(show):
    reserved = ["<pad>", "<unk>", "<bos>", "<eos>", "</dd><b>"]
    text = " ".join([*MARKUP, "\u202eab", "a\\s"])
    page = show(vf.build(iter([text]), scanner="whitespace", reserved=reserved))
    assert set(texts(page)) == {*reserved, *MARKUP, "\\s", "\\u{202E}ab", "a\\\\s"}
    assert '"</dd><b>"' in page.inner_text("#facts")
    page.locator(".chart .mark-rect path").nth(5).dispatch_event("pointermove")
    assert re.search(r"text\s+<!--<script>", page.inner_text("#vg-tooltip-element"))
    assert page.locator("b").count() == 0
    for query, first in [("</SCRIPT>",) * 2, (" ", "\\s"), ("\\s", "\\s"), ("a\\s", "a\\\\s")]:
        page.fill("#search", query)
        assert texts(page)[0].upper() == first.upper()


def test_searching_sorting_filtering_and_paging_at_250_000_entries(show):
    text = " ".join(f"w{n}" for n in range(249_994)) + " w77 w77 кот"
    page = show(vf.build(iter([text]), scanner="whitespace", max_size=250_000))
    assert page.inner_text("#status") == "1–20 of 250,000"
    assert page.locator("tbody tr").count() == 20
    page.click("#next")
    assert page.inner_text("tbody td >> nth=0") == "20"
    page.fill("#search", "w24999")
    assert texts(page) == ["w24999", "w249990", "w249991", "w249992", "w249993"]
    page.fill("#search", "id:5")
    assert texts(page) == ["w77"]
    page.fill("#search", "nothing")
    assert (
        page.inner_text("#status")
        == "No entry matches. Such text is unknown, or is cut into several tokens."
    )
    page.fill("#search", "")
    page.click("#by-count button", click_count=2)
    assert texts(page)[:2] == ["\\s", "w77"]
    page.select_option("select[name=script]", label="Cyrillic")
    assert texts(page) == ["кот"]


VOCABULARIES = {
    "frequency": (lambda: vf.build(CORPUS, max_size=50), 5),
    "harris": (lambda: vf.harris(iter(["a lighthousekeeper keeps a light"])), 6),
    "trim": (lambda: FIXTURES / "formats/v1/trim", 6),
    "trim without a corpus": (lambda: vf.trim(FIXTURES / "formats/v1/trim", keep_text="the"), 4),
    "empty": (lambda: vf.build(iter([""])), 0),
}


@pytest.mark.parametrize("name", VOCABULARIES)
def test_every_plot_is_drawn_and_the_page_fits(show, name):
    make, plots = VOCABULARIES[name]
    with quietly():
        vocabulary = make()
    for new, width in [(vocabulary, 1280), (None, 360)]:
        page = show(new, width)
        charts = page.locator(".chart").all()
        assert len(charts) == plots
        for chart in charts:
            assert 250 < chart.locator("svg").bounding_box()["width"] < width
            if name != "trim without a corpus":
                assert chart.locator(".role-mark path").count()
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_command_shows_the_totals_and_repeats_its_bytes(
    show, cli, tmp_path, bundled, monkeypatch
):
    vf.build(iter(["a a a b"]), max_size=5, drop_kind="space").save("v")
    assert show("v").locator("#figures dd").all_text_contents() == ["5", "4", "75.00%", "1"]
    monkeypatch.setattr("vl_convert.javascript_bundle", bundled)  # whose bytes must repeat too
    assert cli("report", "v", "--out", "again.html").status == 0
    assert (tmp_path / "again.html").read_bytes() == (tmp_path / "report.html").read_bytes()
