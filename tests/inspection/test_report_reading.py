"""The report as a reader uses it: finding an entry, and understanding what is shown."""

import math

import pytest
from support import FIXTURES, quietly
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from trimming.tiny import numbered

import vocabframe as vf

pytestmark = pytest.mark.browser

METHODS = ("frequency", "bpe", "harris", "trim", "grow")


def rows(page, *names):
    heads = page.locator("th").all_text_contents()
    found = page.locator(".scroll tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return [tuple(row[heads.index(name)] for name in names) for row in found]


def search(page, query, *names):
    page.fill("#search", query)
    return rows(page, *names)


def byte_level():
    """As gpt2: ä is spelled Ã¤, and the spelling ä is the lone byte E4."""
    merges = [("Ã", "¤"), ("u", "n"), ("un", "d"), ("Ġ", "und"), ("x", "y")]
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE(numbered(tokens), merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


@pytest.fixture
def trimmed(tmp_path):
    (tmp_path / "model").mkdir()

    def call(tokenizer, text, **options):
        tokenizer.save(str(tmp_path / "model/tokenizer.json"))
        with quietly():
            return vf.trim(tmp_path / "model", iter([text]), **options)

    return call


def test_a_byte_level_trim_shows_and_finds_decoded_text(show, trimmed):
    page = show(trimmed(byte_level(), "ä und ä\n"))
    shown = ("text", "spelling", "count")
    assert search(page, "ä", *shown) == [("ä", "Ã¤", "2"), ("<0xE4>", "ä", "0")]
    for query, first in {
        " ": ("\\s", "Ġ", "1"),
        "\\n": ("\\n", "Ċ", "1"),
        " und": ("\\sund", "Ġund", "1"),
        "Ġund": ("\\sund", "Ġund", "1"),
    }.items():
        assert search(page, query, *shown)[0] == first


def test_wordpiece_and_fallback_bytes_are_decoded(show, trimmed):
    pieces = Tokenizer(models.WordPiece(numbered(["[UNK]", "walk", "##ing"]), unk_token="[UNK]"))
    pieces.pre_tokenizer = pre_tokenizers.Whitespace()
    page = show(trimmed(pieces, "walking"))
    for query in ("ing", "##ing"):
        assert search(page, query, "text", "spelling") == [("ing", "##ing")]

    tokens = [*(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "▁a"]
    fallback = Tokenizer(models.BPE(numbered(tokens), [("▁", "a")], byte_fallback=True))
    fallback.pre_tokenizer = pre_tokenizers.Metaspace()
    page = show(trimmed(fallback, "a\nä"))
    assert search(page, " a", "spelling", "count")[0] == ("▁a", "1")
    assert search(page, "\\n", "spelling", "count") == [("<0x0A>", "1")]
    assert search(page, "0xc3", "text", "count") == [("<0xC3>", "1")]


def test_a_new_token_shows_its_text_and_parts_and_no_old_id(show, tmp_path):
    byte_level().save(str(tmp_path / "tokenizer.json"))
    with quietly():
        page = show(vf.grow(tmp_path, iter(["ich" + " ä" * 50]), add=1))
    found = search(page, " ä", "text", "spelling", "old_id", "parts")
    assert found[0] == ("\\sä", "ĠÃ¤", "", '"\\s" + "ä"')
    assert "by 1 new token." in page.inner_text("header")
    # 3 + 50 × 2 tokens become 3 + 50.
    assert "48.54%\nfewer tokens for the corpus" in "\n".join(
        page.inner_text("#figures").split("\n")[::-1]
    )
    page.fill("#search", "")
    page.select_option("select[name=origin]", "new")
    assert [
        (text, left.split()[0], right) for text, left, right in rows(page, "text", "left", "right")
    ] == [("\\sä", "\\s", "ä 256")]


def test_a_trim_says_what_it_left_out_and_what_needs_a_dependency(show, trimmed, tmp_path):
    (tmp_path / "model/config.json").write_text('{"model_type": "gpt2", "vocab_size": 261}')
    page = show(trimmed(byte_level(), "xy und und und", min_count=2, keep_text="z"))
    top = page.inner_text("header")
    assert "Trimmed from the BPE tokenizer" in top and "(gpt2)" in top
    assert "leaves out 2 of its 261 entries. Those were 25.00% of all tokens" in top
    page.select_option("select[name=reasons]", "dependency")
    assert rows(page, "text", "needed_by") == [("un", '"und"'), ("und", '"\\sund"')]
    terms = page.locator("#terms dt").all_text_contents()
    assert {"reasons: dependency", "reasons: structural", "text", "reasons: text"} <= set(terms)


def test_coverage_is_given_of_tokens_and_of_words(show):
    top = show(vf.build(iter(["a a a b"]), max_size=6)).inner_text("header")
    assert "1 type, and covers 85.71% of the corpus's 7 tokens and 75.00% of its words" in top


def test_the_reason_filter_finds_an_entry_under_each_of_its_reasons(show, trimmed):
    page = show(trimmed(byte_level(), "ab und"))
    choices = page.locator("select[name=reasons] option").all_text_contents()
    assert choices == ["any reason", "corpus", "dependency", "structural"]
    page.select_option("select[name=reasons]", "structural")
    assert page.inner_text("#status") == "1–20 of 256"
    page.select_option("select[name=reasons]", "corpus")
    assert rows(page, "text") == [("a",), ("b",), ("\\sund",)]


def test_back_returns_to_the_same_view(show, trimmed):
    page = show(trimmed(byte_level(), "ab und"))
    page.select_option("select[name=reasons]", "structural")
    page.fill("#search", "0x")
    page.click("#next")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("body.ready")
    assert page.input_value("select[name=reasons]") == "structural"
    assert (page.input_value("#search"), page.inner_text("#status")) == ("0x", "21–40 of 128")


def test_the_search_forgives(show):
    text = "für für für cafe\u0301 cafe\u0301 4"
    page = show(vf.build(iter([text]), scanner="whitespace", drop_kind="space"))
    for query in ("ID:4", "id 4", " id: 4 ", "für ", " für", "fü ", "fu\u0308r", "FU\u0308R"):
        assert search(page, query, "id") == [("4",)], query
    assert search(page, "café", "id") == search(page, "5", "id") == [("5",)]
    assert search(page, "4", "text") == [("4",), ("für",)]


def test_jumping_to_a_page(show):
    page = show(vf.build(iter([" ".join(f"w{n}" for n in range(100))]), scanner="whitespace"))
    assert page.inner_text("#pages") == "6"
    for typed, status in [("3", "41–60"), ("", "41–60"), ("99", "101–105"), ("-1", "1–20")]:
        page.fill("#page", typed)
        page.press("#page", "Enter")
        assert page.inner_text("#status") == f"{status} of 105"


@pytest.mark.parametrize("name", METHODS)
def test_the_first_screen_has_the_search_and_the_columns_are_explained(show, name):
    for new, width, height in [(FIXTURES / "formats/v1" / name, 1366, 650), (None, 360, 640)]:
        page = show(new, width, height)
        assert "It leaves " in page.inner_text("header")
        first = page.locator("tbody tr").first.bounding_box()
        assert page.locator("#search").bounding_box()["y"] < first["y"] < height - first["height"]
        assert page.evaluate("document.documentElement.scrollWidth") == width
        heads = set(page.locator("th").all_text_contents())
        assert heads - set(page.locator("#terms dt").all_text_contents()) == {"id"}


@pytest.mark.parametrize("method", ["trim", "grow"])
def test_a_tooltip_has_the_text_of_the_table(show, tmp_path, method):
    byte_level().save(str(tmp_path / "tokenizer.json"))
    options = {"trim": {"min_count": 2}, "grow": {"add": 1}}[method]
    with quietly():
        page = show(getattr(vf, method)(tmp_path, iter(["ä und ä und ä und\n\né xy"]), **options))
    tips = []
    for point in page.locator(".chart:has(.mark-line)").first.locator(".mark-rect path").all():
        point.dispatch_event("pointermove")
        tips.append(page.locator("#vg-tooltip-element td.value").all_text_contents()[1])
    assert {"\\sund", "\\n", "<0xC3>", "xy"} <= set(tips)
    table = {text for text, count in rows(page, "text", "count") if count != "0"}
    assert set(tips) - table == ({"xy"} if method == "trim" else set())  # which it left out


def test_a_search_heeds_the_arrow_and_blanks_sort_last(show):
    page = show(vf.build(iter(["ab ab ab a a ba"]), drop_kind="space", ngrams=2))
    assert search(page, "a", "text")[0] == ("a",) and not page.locator("th[aria-sort]").count()
    for direction in ("ascending", "descending"):
        page.click("#by-count button")
        counts = [count for (count,) in rows(page, "count")]
        assert page.get_attribute("#by-count", "aria-sort") == direction
        assert counts == sorted(counts, reverse=direction == "descending")
    page.fill("#search", "")
    for name in ("npmi", "npmi", "script", "script"):
        page.click(f"#by-{name} button")
        filled = [bool(value) for (value,) in rows(page, name)]
        assert filled == sorted(filled, reverse=True) and not all(filled)


def test_the_name_of_a_byte_is_no_text_and_nothing_found_is_explained(show, trimmed):
    page = show(trimmed(byte_level(), "xy"))
    assert search(page, "x", "text") == [("x",), ("X",), ("xy",)]
    assert search(page, "harbour", "text") == []
    assert page.inner_text("#status") == "No entry matches. Such text is spelled in smaller pieces."
    page.select_option("select[name=kind]", "number")
    assert search(page, "xy", "text") == [] and "filters" in page.inner_text("#status")


def test_on_a_phone_nothing_is_cut_off_next_stays_and_a_tap_shows_a_value(
    context, bundled, tmp_path
):
    vf.report(FIXTURES / "formats/v1/grow", tmp_path / "report.html")
    page = context.browser.new_page(viewport={"width": 320, "height": 640}, has_touch=True)
    page.goto((tmp_path / "report.html").as_uri())
    page.wait_for_selector("body.ready")
    edges = "cells => Math.max(...cells.map(cell => cell.getBoundingClientRect().right))"
    assert page.locator("td").evaluate_all(edges) <= page.locator(".scroll").evaluate_all(edges)
    where = "button => [button.offsetLeft, button.offsetTop]"
    first = page.locator("#next").evaluate(where)
    for number in ("2", "999"):
        page.fill("#page", number)
        page.press("#page", "Enter")
        assert page.locator("#next").evaluate(where) == first
    for chart in page.locator(".chart").all():
        chart.tap()
        assert page.locator("#vg-tooltip-element").is_visible()
        page.tap("h1")
        assert not page.locator("#vg-tooltip-element").is_visible()
    page.close()


def test_a_new_search_puts_its_exact_match_first_after_a_sort(show):
    page = show(vf.build(iter(["cab cab cab abc abc ab"]), drop_kind="space"))
    page.click("#by-id button")
    page.click("#by-id button")
    assert search(page, "ab", "text")[0] == ("ab",)
    page.click("#by-id button")
    assert rows(page, "text")[0] == ("cab",)
    page.reload()
    page.wait_for_selector("body.ready")
    page.fill("#search", "")
    assert search(page, "ab", "text")[0] == ("ab",)


def test_what_is_dropped_and_what_is_unknown_is_said(show):
    vocabulary = vf.build(iter(["the cat, the dog"]), drop_kind="space", stop_words=["the"])
    assert "in no total: 3 space tokens, 2 stop words." in show(vocabulary).inner_text("header")
    page = show(FIXTURES / "formats/v1/wordpiece")
    assert search(page, "ᚠ", "text") == [] and "becomes [UNK]" in page.inner_text("#status")


def test_empty_columns_are_hidden_and_a_kind_is_not_taken_for_a_slab(show):
    page = show(FIXTURES / "formats/v1/unigram")
    heads, terms = (set(page.locator(name).all_text_contents()) for name in ("th", "#terms dt"))
    assert "score" in heads and not heads & {"parts", "pair_count"}
    assert "slab: piece" in terms and "kind: word" not in terms


def test_the_layout_is_the_same_on_every_page(show):
    with quietly():
        page = show(vf.bpe(iter(["=" * 256, "ab"] * 2), max_size=268))
    for number in ("1", "2", "14"):
        page.fill("#page", number)
        page.press("#page", "Enter")
        box = page.locator(".scroll")
        assert (
            box.evaluate("box => box.className + (box.scrollWidth - box.clientWidth)") == "scroll0"
        )
    page = show(FIXTURES / "formats/v1/grow")
    assert page.locator("td.text").first.bounding_box()["width"] > 150


def test_a_headline_number_stays_on_one_line_on_a_phone(show, tmp_path):
    (tmp_path / "a.csv").write_text("text,n\na,123456789012\n")
    page = show(vf.build(tmp_path / "a.csv", count_field="n"), 320)
    boxes = [figure.bounding_box() for figure in page.locator("#figures dd").all()]
    assert len({box["height"] for box in boxes}) == 1
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_hover_picks_the_nearest_point(show):
    text = " ".join(f"w{rank}" for rank in range(1, 61) for _ in range(100 - rank))
    page = show(vf.build(iter([text]), scanner="whitespace", drop_kind="space"))
    line = page.locator(".chart .mark-line path").first
    line.scroll_into_view_if_needed()
    left, top, width = line.evaluate(
        "line => (b => [b.x, b.y, b.width])(line.getBoundingClientRect())"
    )
    # Rank 40 of 60, on a logarithmic axis. Its neighbours are 3 px away.
    page.mouse.move(left + width * math.log(40, 60), top + 20, steps=3)
    assert page.locator("#vg-tooltip-element td.value").all_text_contents()[:2] == ["40", "w40"]
