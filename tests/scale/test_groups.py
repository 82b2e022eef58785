"""Very many groups: their rows spill and are ranked in parts, or the run is refused."""

from collections import Counter

import polars as pl
import pytest

import vocabframe as vf


def users(number):
    ids = pl.int_range(number)
    return pl.select(user=pl.format("u{}", ids), text=pl.format("a b {}", ids % 3))


def test_a_type_whose_groups_fill_many_blocks(monkeypatch):
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 4000)
    monkeypatch.setattr("vocabframe.engine.store._MANY_ROWS", 100)
    frame = users(1500)
    counts = vf.count(frame, by="user", memory_limit="1MB", drop_kind="space")
    rows = [(user, word, 1) for user, text in frame.rows() for word in text.split()]
    totals = Counter(word for _, word, _ in rows)
    assert counts.groups.rows() == sorted(rows, key=lambda row: (-totals[row[1]], row[1], row[0]))
    assert counts.frame["text", "count"].rows() == totals.most_common()


def test_too_many_are_refused_with_the_limit_that_they_need(monkeypatch):
    monkeypatch.setattr("vocabframe.engine.store._GROUP", 10**5)  # so 20,000 take some 2 GB
    with pytest.raises(vf.ConfigError, match=r'by about \d\d,000 groups .* memory_limit="\d{4}MB"'):
        vf.count(users(20_000), by="user", memory_limit="400MB")


def test_a_mistyped_one_among_many():
    with pytest.raises(vf.ConfigError, match=r'There are: "u2917", .* and 2,992 more'):
        vf.keywords(vf.count(users(3000), by="user"), "uu2917")
