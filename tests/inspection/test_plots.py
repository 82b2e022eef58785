import re
import sys

import polars as pl
import pytest
from support import CORPUS, FIXTURES, quietly, words
from trimming import tiny

import vocabframe as vf

TRIM = FIXTURES / "formats/v1/trim"


def values(chart, *fields):
    spec = chart.to_dict()
    (rows,) = spec["datasets"].values()
    return [tuple(row[name] for name in fields) for row in rows]


@pytest.fixture
def small():
    return vf.build(iter(["a a a a a bb bb кот кот 7"]), max_size=7, drop_kind="space")


def test_curves_go_past_the_cut_and_mark_it(small):
    assert values(vf.plot(small), "rank", "count") == [(1, 5), (2, 2), (3, 2), (4, 1)]
    assert values(vf.plot(small, "coverage"), "coverage") == [(0.5,), (0.7,), (0.9,), (1.0,)]
    assert "cut: 3 types kept" in vf.plot(small).to_json()
    assert "cut:" not in vf.plot(vf.build(CORPUS)).to_json()


def test_types_that_a_limit_excluded_come_after_the_cut():
    documents = iter(["the the the cat cat", "the the dog", "the the"])
    vocabulary = vf.build(documents, max_doc_share=0.5, drop_kind="space")
    points = values(vf.plot(vocabulary, "coverage"), "text", "coverage")
    assert points == [("cat", 0.2), ("dog", 0.3), ("the", 1.0)]
    assert "cut: 2 types kept" in vf.plot(vocabulary).to_json()


def test_a_trim_that_keeps_a_rare_token_and_drops_a_commoner_one(tmp_path):
    (tmp_path / "t.json").write_text(tiny.words(*"abc").text)
    trimmed = vf.trim(
        tmp_path / "t.json", iter(["a a a a a b b b b c"]), top_k=1, keep_token="c", alphabet=False
    )
    points = values(vf.plot(trimmed, "coverage"), "text", "coverage")
    assert points == [("a", 0.5), ("c", 0.6), ("b", 1.0)]


def test_the_top_words_leave_out_blanks_and_signs():
    vocabulary = vf.build(iter(["b, a, b, c, b, a, 7"]))
    assert values(vf.plot(vocabulary, "top"), "text", "count") == [("b", 3), ("a", 2), ("c", 1)]


def test_a_notebook_shows_size_coverage_and_words_first():
    shown = vf.build(iter(["a a a b"]), max_size=6)._repr_html_()
    first = " ".join(re.sub("<[^>]*>", " ", shown.partition("<details>")[0]).split())
    assert first.startswith("6 entries") and first.endswith("text count id kind a 3 5 word")
    assert "85.71% of the corpus's 7 tokens and 75.00% of its words" in first


@pytest.mark.parametrize(
    ("groups", "mark"),
    [
        (["spam", "ham"], "bar"),
        (["ch1", None], "bar"),
        ([9, 10], "line"),
        (["2025-12", None], "line"),
    ],
)
def test_groups_without_an_order_get_bars(groups, mark):
    vocabulary = vf.build(pl.DataFrame({"text": ["a b", "a"], "k": groups}), by="k")
    assert vf.plot(vocabulary, "trends", tokens=["a", "b"]).to_dict()["mark"]["type"] == mark


def test_bars(small):
    assert values(vf.plot(small, "lengths"), "length", "entries") == [(1, 1), (2, 1), (3, 1)]
    assert values(vf.plot(small, "kinds"), "kind", "number") == [("word", 3), ("word", 9)]
    assert values(vf.plot(small, "scripts"), "script", "of", "number") == [
        ("Latin", "entries", 2),
        ("Cyrillic", "entries", 1),
        ("Latin", "tokens", 7),
        ("Cyrillic", "tokens", 2),
    ]


def test_the_rarer_scripts_share_a_bar():
    vocabulary = vf.build(iter(["a ж α 猫 あ ア 한 ب א क"]), drop_kind="space")
    assert ("3 others", 3) in values(vf.plot(vocabulary, "scripts"), "script", "number")


def test_a_curve_is_thinned_but_keeps_its_ends_and_the_cut():
    counts = vf.count(iter([words(1, 20_000, 10**6)]), memory_limit="200kB")
    points = dict(values(vf.plot(vf.build(counts, max_size=1238)), "rank", "count"))
    assert len(points) <= 301 < 5000 < counts.total_types
    assert {1, 1234, counts.total_types} <= points.keys()
    ranked = counts.frame["count"]
    assert points == {rank: ranked[rank - 1] for rank in points}


def test_successor_variety():
    with quietly():
        vocabulary = vf.harris(iter(["read reads reader reading real"]))
    found = values(vf.plot(vocabulary, "variety", word="reads"), "variety", "spike")
    assert found == [(1, False), (1, False), (2, False), (4, True), (1, False)]
    with pytest.raises(vf.ConfigError, match="needs a word"):
        vf.plot(vocabulary, "variety")


def test_reasons():
    found = dict(values(vf.plot(TRIM, "reasons"), "reason", "entries"))
    assert found == vf.load(TRIM).header["counts_by_reason"]


@pytest.mark.parametrize(
    ("make", "counts", "lengths"),
    [
        (lambda: vf.build(iter(["ab ab cde"]), drop_kind="space"), [2, 1], {2: 1, 3: 1}),
        (
            lambda: vf.harris(iter(["ab", "ab", "cde"]), segments=2, method="classic", min_count=1),
            [2, 1],
            {0: 128, 1: 128, 2: 1, 3: 1},
        ),
        # ▁the needs ▁t, he and their four letters.
        (lambda: vf.trim(TRIM, iter(["the the"]), alphabet=False), [2], {1: 4, 2: 2, 4: 1}),
    ],
)
def test_every_method_has_the_general_plots(make, counts, lengths):
    vocabulary = make()
    assert values(vf.plot(vocabulary, "rank"), "rank", "count") == list(enumerate(counts, 1))
    assert values(vf.plot(vocabulary, "coverage"), "coverage")[0] == (counts[0] / sum(counts),)
    assert dict(values(vf.plot(vocabulary, "lengths"), "length", "entries")) == lengths
    for plot, column, name in (("kinds", "kind", "word"), ("scripts", "script", "Latin")):
        rows = values(vf.plot(vocabulary, plot), column, "of", "number")
        assert (name, "tokens", sum(counts)) in rows
        assert sum(number for _, of, number in rows if of == "entries") == sum(lengths.values())


@pytest.mark.parametrize(
    ("kind", "word", "message"),
    [
        ("pie", None, "Choose from"),
        ("trends", None, "missing .* 'tokens'"),
        ("rank", "cat", "unexpected .* 'word'"),
        ("variety", "cat", "Choose from"),
        ("reasons", None, "Choose from"),
    ],
)
def test_bad_input(small, kind, word, message):
    with pytest.raises(vf.ConfigError, match=message):
        vf.plot(small, kind, word=word)


def test_the_missing_extra_is_named(small, cli, monkeypatch):
    small.save("v")
    monkeypatch.setitem(sys.modules, "altair", None)
    with pytest.raises(vf.MissingExtraError, match=r"\[notebook\]"):
        vf.plot(small)
    assert "[notebook]" in cli("report", "v").err


def test_the_bars_at_the_ends_say_what_they_hold():
    chart = vf.plot(vf.bpe(iter(["a" * 32] * 2), max_size=264), "lengths")
    labels = [label for (label,) in values(chart, "characters")]
    assert labels == ["a part of one", "1", "2", "4", "8", "16", "24 or more"]
