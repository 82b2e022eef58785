import random

import pytest
from tokenizers import models, pre_tokenizers
from trimming.tiny import bpe, numbered, spec_of, trained, words

from vocabframe.errors import ConfigError
from vocabframe.methods.trim.selection import (
    CORPUS,
    DEPENDENCY,
    STRUCTURAL,
    SelectionConfig,
    only,
    select_tokens,
)
from vocabframe.tokenizer.spec import TokenizerSpec


def select(spec, counts=None, **settings):
    by_id = counts and {spec.token_to_id[token]: count for token, count in counts.items()}
    return select_tokens(spec, by_id, SelectionConfig(**settings))


def reasons(spec, counts=None, **settings):
    provenance = select(spec, counts, **settings).provenance
    return {spec.id_to_token[token_id]: set(why) for token_id, why in provenance.items()}


def before_and_after(spec, selection, text):
    trimmed = only(spec, selection.kept_ids)
    return [[one.id_to_token[i] for i in one.encode(text)] for one in (spec, trimmed)]


def test_every_request_has_its_reason(tmp_path):
    spec = words("cat", "dog", "##ing", "42", "fox", "owl", "eel", "gone")
    (tmp_path / "mine.txt").write_bytes("\ufeff##ing\r\n\r\nyak\r\ncat".encode())
    settings = {
        "keep_text": "cat dog",
        "keep_token": ["fox", "emu"],
        "keep_id": [6],
        "keep_pattern": ["^e"],
        "keep_file": [tmp_path / "mine.txt"],
        "preset": ["digits"],
    }
    assert reasons(spec, {"cat": 1}, **settings) == {
        "<unk>": {STRUCTURAL},
        "cat": {"text", "file:mine.txt", CORPUS},
        "dog": {"text"},
        "##ing": {"file:mine.txt"},
        "42": {"preset:digits"},
        "fox": {"explicit_token"},
        "owl": {"explicit_id"},
        "eel": {"pattern:^e"},
    }
    selection = select(spec, {"cat": 1}, **settings)
    assert len(selection) == 8
    assert selection.structural_ids == {0}
    assert selection.unknown_tokens == ["emu", "yak"]
    assert selection.counts_by_reason()["text"] == 2
    assert sum(selection.counts_by_reason().values()) == 10


@pytest.mark.parametrize(
    ("limits", "kept"),
    [
        ({}, "abcd"),
        ({"min_count": 20}, "bcd"),
        ({"top_k": 2}, "bd"),  # b and c tie, and b has the lower ID
        ({"coverage": 0.55}, "d"),
        ({"coverage": 0.56}, "bd"),
        ({"coverage": 0.95, "top_k": 2, "min_count": 21}, "d"),
        ({"coverage": 0.5, "top_k": 3}, "d"),
        ({"top_k": 1, "keep_token": "a"}, "ad"),
    ],
)
def test_the_strictest_corpus_limit_wins(limits, kept):
    counts = {"a": 5, "c": 20, "b": 20, "d": 55, "e": 0}
    assert list(reasons(words(*"abcde"), counts, **limits)) == ["<unk>", *kept]


def test_dependencies_are_the_merges_that_fire():
    spec = bpe("abcd", "b+c c+d a+b ab+c a+bc")
    selection = select(spec, keep_text="abcd cd")
    assert before_and_after(spec, selection, "abcd cd") == [["abc", "d", "cd"]] * 2
    assert reasons(spec, keep_text="abcd cd") == {
        **{token: {DEPENDENCY} for token in ("a", "b", "c", "bc")},
        **{token: {"text"} for token in ("d", "cd", "abc")},
    }


def test_any_order_of_merges_keeps_a_text():
    draw = random.Random(0)
    for _ in range(300):
        tokens, merges = list("abc"), []
        while len(merges) < 25:
            left, right = draw.choices(tokens, k=2)
            if len(left + right) < 6:
                tokens.append(left + right)
                merges.append(f"{left}+{right}")
        draw.shuffle(merges)
        spec = bpe("abc", " ".join(merges), ignore_merges=draw.random() < 0.3)
        text = "".join(draw.choices("aabbc ", k=30))
        before, after = before_and_after(spec, select(spec, keep_text=text), text)
        assert before == after


def test_a_token_that_looks_like_the_continuation_mark():
    vocab = numbered(["#", "###", "####", "##", "a", "a##", "a#"])
    merges = [
        ("###", "###"),
        ("#", "###"),
        ("##", "###"),
        ("a", "###"),
        ("a#", "###"),
        ("a", "####"),
    ]
    spec = spec_of(models.BPE(vocab, merges, continuing_subword_prefix="##"))
    for text in ("a##", "##", "###", "####", "a# a###"):
        before, after = before_and_after(spec, select(spec, keep_text=text), text)
        assert before == after


def test_the_cap_takes_rare_corpus_tokens_before_requested_ones():
    spec, counts = words(*"abcde"), {"a": 9, "b": 1, "c": 5, "d": 2}
    kept = [
        "".join(reasons(spec, counts, keep_token=["d", "e"], max_vocab_size=size))
        for size in range(1, 7)
    ]
    assert kept == [f"<unk>{rest}" for rest in ("", "d", "de", "ade", "acde", "abcde")]
    selection = select(spec, counts, keep_token=["d", "e"], max_vocab_size=1)
    assert selection.dropped_requested == {4: {"explicit_token"}, 5: {"explicit_token"}}


def test_the_cap_leaves_what_a_kept_token_needs():
    spec = bpe("abcxy", "a+b ab+c x+y")
    assert list(reasons(spec, {"abc": 9, "xy": 3}, max_vocab_size=5)) == [*"abc", "ab", "abc"]


def test_a_cap_below_the_structural_tokens_is_refused():
    spec = TokenizerSpec.from_json(trained("byte_level"))
    assert len(select(spec, preset="ascii_letters", max_vocab_size=259)) == 259
    with pytest.raises(ConfigError, match="below the 259 structural"):
        select(spec, max_vocab_size=258)


def test_a_word_whose_token_went_is_spelled_out():
    vocab = numbered(["?", "a", "b", "z", "##a", "##b", "##z", "ab", "ba"])
    spec = spec_of(models.WordPiece(vocab, unk_token="?"))
    selection = select(spec, {"ab": 5, "ba": 1}, min_count=2)
    assert before_and_after(spec, selection, "ab ba")[1] == ["ab", "b", "##a"]
    assert selection.counts_by_reason() == {CORPUS: 1, "preset:corpus_alphabet": 4, STRUCTURAL: 1}


@pytest.mark.parametrize("counts", [None, {"ab": 1, "cd": 1, "bcd": 1}])
def test_unigram_keeps_the_piece_that_sets_the_score_of_unk(counts):
    # ab+cd scores -26, and unk+bcd -41. Without z, unk would score -23 and win with -24.
    pieces = [("?", 0.0), ("ab", -13.0), ("cd", -13.0), ("bcd", -1.0), ("z", -30.0)]
    spec = spec_of(models.Unigram(pieces, 0))
    selection = select(spec, counts, keep_text=None if counts else "abcd bcd")
    assert before_and_after(spec, selection, "abcd") == [["ab", "cd"]] * 2
    assert selection.provenance[4] == {DEPENDENCY}


@pytest.mark.parametrize(
    ("preset", "kept"),
    [
        ("whitespace", "▁ ▁▁"),
        ("ascii_printable", "▁ ▁▁ ▁cat b2 ▁12 7 ?! ▁a"),
        ("digits", "▁12 7"),
        ("ascii_letters", "▁cat ▁a"),
        ("alphanumeric", "▁cat b2 ▁12 7 ▁a"),
        ("punctuation", "?!"),
        ("single_characters", "7 ▁a ٣ … 猫"),
        ("script:Latin", "▁cat b2 ▁a café"),
        ("script:cyrillic", "▁мир и\u0306"),
        ("script:Han", "猫"),
    ],
)
def test_presets(preset, kept):
    pieces = "▁ ▁▁ ▁cat b2 ▁12 7 ?! ▁a ٣ … 猫 café ▁мир и\u0306 aи"
    tokens = pieces.split()
    spec = spec_of(models.Unigram([(token, -1.0) for token in tokens]), pre_tokenizers.Metaspace())
    assert list(reasons(spec, preset=preset)) == kept.split()


@pytest.mark.parametrize(
    ("kind", "token", "text"),
    [
        ("byte_level", "Ġcat", " cat"),
        ("byte_level", "ĠÐ¼Ð¸ÑĢ", " мир"),
        ("byte_level", "Ð", None),
        ("fallback", "<0x41>", "A"),
        ("fallback", "<0xE9>", None),
        ("fallback", "▁cat", " cat"),
        ("suffix", "cat</w>", "cat"),
        ("wordpiece", "##s", "s"),
        ("wordpiece", "</s>", "</s>"),
    ],
)
def test_decoded_text(kind, token, text):
    spec = TokenizerSpec.from_json(trained(kind))
    assert spec.decoded[spec.token_to_id[token]] == text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "digit"}, "no preset 'digit'"),
        ({"preset": "script:Elvish"}, "not a Unicode script"),
        ({"preset": "script:Latin}|."}, "not a Unicode script"),
        ({"keep_pattern": "("}, "not a regular expression"),
        ({"keep_id": 2}, "no token with ID 2"),
        ({"keep_id": "1"}, "keep_id holds '1'"),
        ({"keep_text": "\udce9"}, "not valid Unicode"),
        ({"keep_file": "absent.txt"}, "absent.txt"),
        ({"coverage": 95}, "coverage is 95"),
        ({"min_count": 0}, "min_count is 0"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ConfigError, match=message):
        select(words("a"), **settings)
