"""The trace that `explain` gives for any tokenizer, on cases worked by hand."""

import json

from tokenizers import Tokenizer, models, pre_tokenizers
from trimming.tiny import numbered

import vocabframe as vf


def steps(tokenizer, text):
    facts = vf.explain(tokenizer, text).facts
    return [(step["rank"], " ".join(step["pieces"])) for step in facts["merges"]]


def test_merges_go_round_a_character_that_is_spelled_in_bytes():
    tokens = ["<0xC3>", "<0xA9>", "a", "b", "ab"]
    tokenizer = Tokenizer(models.BPE(numbered(tokens), [("a", "b")], byte_fallback=True))
    assert steps(tokenizer, "abéab") == [(1, "ab <0xC3> <0xA9> ab")]


def test_the_mark_of_a_words_end_takes_part():
    tokens, merges = ["a", "b", "b</w>", "ab", "ab</w>"], [("a", "b"), ("a", "b</w>")]
    tokenizer = Tokenizer(models.BPE(numbered(tokens), merges, end_of_word_suffix="</w>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    assert steps(tokenizer, "abab") == [(1, "ab a b</w>"), (2, "ab ab</w>")]


def test_no_merges_are_shown_that_did_not_give_the_pieces():
    tokenizer = Tokenizer(models.BPE(numbered(["a", "b", "c", "ab"]), [("a", "b")]))
    tokenizer.add_tokens(["bc"])
    facts = vf.explain(tokenizer, "abc").facts
    assert (facts["pieces"], facts["merges"]) == (["a", "bc"], [])


def test_a_version_line_is_no_merge(tmp_path):
    document = json.loads(Tokenizer(models.BPE(numbered(["a", "b", "ab"]), [])).to_str())
    document["model"]["merges"] = ["#version: 0.2", "a b"]
    (tmp_path / "t.json").write_text(json.dumps(document))
    assert vf.explain(tmp_path / "t.json", "ab").facts["merge"] == 1


def test_a_unigram_shows_its_three_best_cuttings():
    pieces = [("?", 0.0), ("a", -2.0), ("b", -2.0), ("aa", -3.0), ("ab", -1.0)]
    cuttings = vf.explain(Tokenizer(models.Unigram(pieces, 0)), "aab").facts["cuttings"]
    assert [(each["score"], each["pieces"]) for each in cuttings] == [
        (-3.0, ["a", "ab"]),
        (-5.0, ["aa", "b"]),
        (-6.0, ["a", "a", "b"]),
    ]
