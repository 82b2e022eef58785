"""Keywords and contexts."""

import math
import re
from itertools import count

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import words, write

import vocabframe as vf

FRAME = pl.DataFrame(
    {"text": ["a a a a a a b b c c", "a b b c c c c c c d", "d d"], "label": [0, 1, None]}
)


@pytest.fixture
def grouped():
    return vf.build(FRAME, by="label", drop_kind="space")


def test_keywords_by_hand(grouped):
    rows = vf.keywords(grouped, 0, 1)
    assert rows.select("text", "count", "other_count").rows() == [
        *[("a", 6, 1), ("b", 2, 2), ("d", 0, 1), ("c", 2, 6)]
    ]
    cells = ((6, 3.5), (1, 3.5), (4, 6.5), (9, 6.5))
    assert rows["g2"][:2].to_list() == pytest.approx(
        [2 * sum(o * math.log(o / e) for o, e in cells), 0]
    )
    assert rows["log_ratio"].to_list() == pytest.approx([math.log2(6), 0, -1, -math.log2(3)])
    assert vf.keywords(grouped, 0).filter(text="d")["other_count"].item() == 3
    assert vf.keywords(grouped, None, top=1).row(0)[:3] == ("d", 2, 1)


def test_types_with_equal_counts_tie_and_stand_by_their_text():
    for size in range(2, 12):
        frame = pl.DataFrame({"text": ["v w x y z", "a " * size], "label": [0, 1]})
        rows = vf.keywords(vf.build(frame, by="label", drop_kind="space"), 0, top=5)
        assert rows["text"].to_list() == [*"vwxyz"] and rows["g2"].n_unique() == 1


def test_the_command_names_groups_and_refuses_others(cli, grouped):
    grouped.save("output")
    rows = cli("keywords", "output", "1", "null", "--json").json["rows"]
    assert list(rows[0]) == ["text", "count", "other_count", "g2", "log_ratio"]
    assert [row["text"] for row in rows] == ["c", "b", "a", "d"]
    assert cli("keywords", "output", "0").out.splitlines()[1].split()[:2] == ["6", "1"]
    assert '"0", "1", "null"' in cli("keywords", "output", "2").err
    assert "two groups" in cli("keywords", "output", "1", "1").err
    vf.build(FRAME, out="plain")
    assert "--by FIELD" in cli("keywords", "plain", "1").err


@pytest.mark.peer
@pytest.mark.parametrize("scale", [1, 10**7])
def test_g2_is_scipys(scale):
    from scipy.stats import chi2_contingency

    texts = [words(seed, 3000, 60) for seed in range(3)]
    frame = pl.DataFrame({"text": texts, "label": [*"xyz"], "n": scale})
    vocabulary = vf.build(frame, by="label", count_field="n")
    for other in (None, "y"):
        rows = vf.keywords(vocabulary, "x", other)
        here, there = rows["count"].sum(), rows["other_count"].sum()
        assert (here, there) == (6000 * scale, 6000 * scale * (1 if other else 2))
        for a, b, g2 in rows.select("count", "other_count", "g2").iter_rows():
            table = [[a, b], [here - a, there - b]]
            theirs = chi2_contingency(table, correction=False, lambda_="log-likelihood")
            assert g2 == pytest.approx(theirs.statistic, rel=1e-6, abs=1e-9 * scale)


def test_the_plot_and_the_report_show_them(grouped, tmp_path):
    spec = vf.plot(grouped, "keywords", group=0, other=1).to_dict()
    (rows,) = spec["datasets"].values()
    assert [(row["text"], row["signed"] > 0) for row in rows] == [
        *[("a", True), ("d", False), ("c", False)]
    ]
    frame = pl.DataFrame({"text": ["<i> <i> x", "x x y"], "label": ["<b>", "z"]})
    vf.report(vf.build(frame, by="label", scanner="whitespace", ngrams=2), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    section = re.search(r'aria-label="Keywords">(.*?)</section>', page, re.DOTALL)[1]
    assert re.search("&lt;b&gt;.*&lt;i&gt;.*>z<.*>y<", section) and "<i>" not in section


def test_contexts_show_the_text_as_it_was_written():
    texts = ["İİ e\u0301te\u0301\r\nThe ﬁne Cafe\u0301, the CAFÉS", None, "x\nx café"]
    frame = pl.DataFrame({"text": texts})
    with pytest.warns(vf.VocabframeWarning, match="null row"):
        vocabulary = vf.build(frame, lowercase=True, normalize="nfkc")
    with pytest.warns(vf.VocabframeWarning, match="null row"):
        rows = vf.contexts(vocabulary, "CAFÉ", frame, width=6)
    assert rows.rows() == [
        ("<documents>", 0, 0, 2, "e ﬁne ", "Cafe\u0301", ", the "),
        ("<documents>", 1, 2, 2, "x\nx ", "café", ""),
    ]


@pytest.mark.parametrize(
    ("token", "expected"),
    [
        ("state art", ["State of the art", "state, art"]),
        ("of the", ["of the"]),
        ("the", ["the"]),
        ("rt", []),
    ],
)
def test_a_phrase_is_found_as_it_was_counted(token, expected):
    texts = ["State of the art; state, art state", "art"]
    options = {"pattern": r"\w*", "lowercase": True, "stop_words": ["of", "the"], "ngrams": 2}
    vocabulary = vf.build(iter(texts), adjacent=False, **options)
    assert vf.contexts(vocabulary, token, iter(texts))["text"].to_list() == expected


@settings(max_examples=15)
@given(
    st.lists(st.sampled_from(["a", "A", "b", "ab", " ", " ", " ", "\r\n", " the "]), max_size=40)
)
def test_contexts_reach_across_the_parts_of_a_document(tmp_path, any_block, pieces):
    text = "".join(pieces)
    path = write(tmp_path, {"a.txt": text}) / "a.txt"
    vocabulary = vf.build(iter(["x"]), lowercase=True, stop_words=["the"])
    for token, regex in (("a", r"(?=(\ba\b))"), ("a b", r"(?=(\ba(?:\s|\bthe\b)+\bb\b))")):
        spans = [found.span(1) for found in re.finditer(regex, text, re.IGNORECASE)][:3]
        expected = [
            (text.count("\n", 0, s) + 1, text[:s][-9:], text[s:e], text[e : e + 9])
            for s, e in spans
        ]
        rows = vf.contexts(vocabulary, token, path, width=9, limit=3)
        assert rows.select("line", "before", "text", "after").rows() == expected


def test_reading_stops_once_there_are_enough(cli, tmp_path):
    vf.build(iter(["東京大学"]), scanner="unicode", out="output")
    endless = (f"{n} 東京大学で {'x' * 1000}" for n in count())
    assert vf.contexts("output", "大学", endless, limit=2)["before"].to_list() == [
        "0 東京",
        "1 東京",
    ]
    write(tmp_path, {"a.txt": "no", "b.csv": "text\nx\n東京\x1b[2J\n"})
    (row,) = cli("contexts", "output", "東京", "a.txt", "b.csv", "--json").json["rows"]
    assert (row["source"], row["document"], row["row"]) == ("b.csv", 2, 1)
    shown = cli("contexts", "output", "東京", "b.csv").out
    assert shown == "b.csv, row 1, line 1  [東京]\\u{1B}[2J\n"
