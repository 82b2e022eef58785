"""Runs of chosen lengths, held in memory as numbers or summed as texts, against a plain loop."""

import re
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import FIXTURES, counted, words, write

import vocabframe as vf
from vocabframe.engine import runs

PIECES = ["a", "ab", "é", "a\x01", "b" * 11, "!", " ", " ", " ", "\t", "\n"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def plain(texts, least, most):
    """(text, count, documents), ranked."""
    counts, holders = Counter(), Counter()
    for text in texts:
        solid = text.split()
        found = re.findall(r"\s", text) if least == 1 else []
        for n in range(least, most + 1):
            found += [" ".join(solid[at : at + n]) for at in range(len(solid) - n + 1)]
        counts.update(found), holders.update(set(found))
    return sorted(((t, n, holders[t]) for t, n in counts.items()), key=lambda r: (-r[1], r[0]))


@pytest.mark.parametrize("limit", [None, "1MB"], ids=["as numbers", "as texts"])
@settings(max_examples=15)
@given(st.lists(TEXTS, min_size=1, max_size=3), st.integers(1, 3), st.integers(0, 3))
@example(["a b a\x01 a b", "a"], 1, 2)
@example(["a a a\ta a ab a a a\na", "a a"], 1, 3)
def test_the_ranking_is_a_plain_loops(tmp_path, any_block, limit, texts, least, more):
    write(tmp_path, {f"{at}.txt": text for at, text in enumerate(texts)})
    paths = [tmp_path / f"{at}.txt" for at in range(len(texts))]
    options = {"scanner": "whitespace", "adjacent": False, "documents": True, "memory_limit": limit}
    counts = vf.count(paths, ngrams=(least, least + more), **options)
    assert counts.frame.drop("kind").rows() == plain(texts, least, least + more)


def test_a_corpus_that_proves_too_large_is_counted_the_usual_way(monkeypatch):
    monkeypatch.setattr("vocabframe.engine.holding._SLICE", 1000)
    texts = pl.Series(words(1, 3000, 9).splitlines() * 2)
    expected = [row[:2] for row in plain(texts, 3, 7)]
    assert counted(vf.count(texts, ngrams="3-7")) == expected
    monkeypatch.setattr("vocabframe.engine.holding._MOST", 5000)
    assert counted(vf.count(texts, ngrams="3-7")) == expected


def test_keys_that_leave_no_room_for_an_index_are_ordered_too():
    keys, order = runs._ordered(np.array([2**62, 1, 2**61]))
    assert (keys.tolist(), order.tolist()) == ([1, 2**61, 2**62], [1, 2, 0])


def test_lengths_are_a_column_and_size_has_no_limit(cli, tmp_path):
    write(tmp_path, {"a.txt": " ".join(map(str, range(30_000)))})
    assert cli("build", "a.txt", "--ngrams", "2-3").err == ""
    vocabulary = vf.load("output")
    assert Counter(vocabulary.frame["n"]) == {None: 4, 2: 29_999, 3: 29_998}
    assert vocabulary.header["config"]["ngrams"] == "2-3" and vocabulary.header["max_size"] is None
    assert vf.build(counts="output") == vocabulary
    assert "is a run of 1 token, and ngrams is 2-3" in vf.explain(vocabulary, "7").text
    assert "is a run of 4 tokens" in vf.explain(vocabulary, "1 2 3 4").text
    assert vf.build(iter(["a"]), ngrams="1-2") == vf.build(iter(["a"]), ngrams=2)


@pytest.mark.peer
@pytest.mark.parametrize("size", [0, 2**14], ids=["by chunks", "by re"])
def test_a_matrix_and_records_have_those_lengths_alone(monkeypatch, size):
    monkeypatch.setattr("vocabframe.methods.frequency.codec._SHORT", size)
    vocabulary = vf.build(iter(["dogs run far"]), ngrams="2-3", stem="english")
    matrix = vf.Tokenizer(vocabulary).document_term_matrix(["dog running", "far", "dog run far"])
    assert matrix[:, 4:].toarray().tolist() == [[1, 0, 0], [0, 0, 0], [1, 1, 1]]
    assert counted(vf.build(records=[["a", "b", "c"]], ngrams="3-4").counts) == [("a b c", 1)]


def test_a_job_file_of_version_1_keeps_its_defaults(tmp_path):
    job = 'sources = ["a.txt"]\nngrams = 2\npattern = "[a-z]+"\n'
    write(tmp_path, {"a.txt": "june. government", "1": f"format_version = 1\n{job}", "2": job})
    old, new = (vf.build(config=tmp_path / name) for name in "12")
    assert "june government" in old and old.header["max_size"] == 50_000
    assert "june government" not in new and new.header["max_size"] is None
    assert len(vf.count(config=tmp_path / "1").frame) == 3


@pytest.mark.parametrize("how", [[], ["--work-dir", "work"], ["--memory-limit", "1MB"]], ids=str)
def test_an_audit_tells_which_runs_occur_and_where(cli, tmp_path, any_block, how):
    files = {
        "test.txt": "to be or not to be",
        "c/a.txt": "To be or not. Be or not to",
        "c/b.txt": "x",
    }
    write(tmp_path, {**files, "c/c.txt": "ты or not to sleep"})
    cli("build", "test.txt", "--words", "--ngrams", "3-3")
    facts = cli("audit", "output", "c", "--json", *how).json
    assert [(row["path"], row["text"], row["count"]) for row in facts["found"]] == [
        *[("c/a.txt", "be or not", 2), ("c/a.txt", "or not to", 1), ("c/a.txt", "to be or", 1)],
        ("c/c.txt", "or not to", 1),
    ]
    assert (facts["tokens"], facts["unknown_tokens"], facts["unused_entries"]) == (7, 2, 1)
    assert (facts["words"], facts["bytes"]) == (14, 47)
    assert [row["unused_entries"] for row in facts["by_source"]] == [1, 4, 3]
    text = cli("audit", "output", "c").out
    assert "3 of 4 entries occur" in text and "be or not" in text and "c/b.txt" not in text


def test_an_audit_of_words_and_pairs_finds_what_the_build_counted():
    texts = words(3, 500, 30).splitlines()
    vocabulary = vf.build(iter(texts), ngrams=2, stop_words=["b"], stem="english")
    audit = vf.audit(vocabulary, iter(texts))
    assert audit.entries["count"].equals(vocabulary.frame["count"]) and not audit.unknown_tokens
    short = vf.audit(vf.build(iter(texts), ngrams="3-3"), iter(["too short"]))
    assert short.found.is_empty() and "0 of" in str(short)


def test_the_stored_runs_open():
    stored = FIXTURES / "formats/v1/runs"
    assert vf.verify(stored).problems == ()
    assert vf.load(stored).frame.select("text", "n").rows()[4:6] == [
        ("the tides", 2),
        ("a tide", 2),
    ]
