"""Variety and endings, on word lists small enough to work by hand."""

import math

import polars as pl
import pytest

from vocabframe.learners.harris import affixes, guided, variety
from vocabframe.learners.harris.sample import sample, word_of

READ = pl.Series(["read", "reader", "reading", "reads", "real"])
STEMS = [f"{a}{b}{c}t" for a in "bdfgh" for b in "aeiou" for c in "lmnr"]  # 100 of them


def cuts(known, word, *kinds):
    found = guided.find_cuts(pl.Series(sorted(known)), pl.Series([word]))
    return sorted(set(found.filter(pl.col("evidence").is_in(kinds))["at"]))


def test_variety_counts_the_end_of_a_word_as_a_letter():
    found = variety.profile(READ, pl.Series(["readers"]))
    assert found["variety"].to_list() == [1, 1, 2, 4, 1, 1, 0]
    assert found.filter("spike")["prefix"].to_list() == ["read"]


def test_entropy_is_over_word_types():
    entropy = dict(variety.successors(READ).select("prefix", "entropy").rows())
    assert entropy["re"] == 0
    assert entropy["rea"] == round(-1000 * (0.8 * math.log(0.8) + 0.2 * math.log(0.2)))
    assert entropy["read"] == round(1000 * math.log(4))


def test_reliability_is_the_smoothed_share_of_stems_that_are_words():
    words = pl.Series(STEMS[:30] + [stem + "ing" for stem in STEMS[:40]])
    learned = affixes.Endings(words, refine=False)
    assert learned.reliable.rows() == [("ing", pytest.approx(30 / (40 + 20)))]


def test_endings_and_beginnings_come_off_an_unseen_word_one_by_one():
    forms = ("{}", "{}er", "{}s", "{}ers", "re{}", "re{}er")
    known = [form.format(stem) for stem in STEMS for form in forms]
    assert "rebalters" not in known
    assert cuts(known, "rebalters", "ending", "beginning") == [2, 6, 8]


def test_a_stem_that_is_no_word_is_supported_by_its_other_endings():
    known = [stem + ending for stem in STEMS for ending in ("", "ed", "ing")]
    assert cuts([*known, "believing"], "believing", "ending") == []
    assert cuts([*known, "believing", "believed"], "believing", "ending") == [6]


def test_marks_do_not_move_the_cuts_of_beginnings():
    known = [start + stem[:2] + "\u0301" + stem[2:] for stem in STEMS for start in ("", "a\u0308n")]
    assert cuts(known, "a\u0308nba\u0301lt", "beginning") == [3]


def test_word_of_a_pretoken():
    texts = pl.DataFrame({"text": [" The", "ÉTÉ", " हिन्दी", " 12", "'s", " ", " İz"]})
    words = texts.select(word_of(pl.col("text"))).to_series()
    assert words.to_list() == ["the", "été", "हिन्दी", None, None, None, None]


def test_thinning_keeps_common_types_and_the_weight_of_the_rare():
    rare = [f" w{n:04}" for n in range(3000)]
    counts = pl.DataFrame({"text": [" the", *rare], "weight": [500] + [1] * 3000})
    kept = sample(lambda: counts.with_columns(count="weight").iter_slices(700), budget=6100)
    assert kept["text"].str.len_chars().sum() <= 6100
    assert kept.filter(text=" the").select("weight", "stands_for").row(0) == (500, 1.0)
    assert (kept["weight"] * kept["stands_for"]).sum() == 3500
