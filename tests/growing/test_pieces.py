"""Growing WordPiece and Unigram: cases worked by hand, and the promises on any text."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CORPUS, FIXTURES, quietly, write
from tokenizers import Tokenizer, models, pre_tokenizers
from trimming.tiny import documents, folder_of, numbered, tokens, trained

import vocabframe as vf

TEXTS = documents(
    150,
    5,
    [
        "kočka",
        "kočky",
        "kočkou",
        "the",
        "cat",
        "seděla",
        "seděly,",
        "na",
        "rohožce.",
        "แมว",
        "<pad>",
    ],
)


def saved(tmp_path, model, splitter):
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = splitter
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return tmp_path / "tokenizer.json"


def wordpiece(tmp_path, entries):
    model = models.WordPiece(numbered(["?", *entries.split()]), unk_token="?")
    return saved(tmp_path, model, pre_tokenizers.BertPreTokenizer())


def grown(old, texts, **options):
    with quietly():
        result = vf.grow(old, iter(texts), min_count=1, **options)
    new = result.frame[result.header["original_size"] :]
    return result, new, Tokenizer.from_str(result.internal.files["tokenizer.json"].decode())


def test_unknown_characters_come_first_and_pieces_have_their_old_parts(tmp_path):
    _, new, tokenizer = grown(wordpiece(tmp_path, "a ##b"), ["abc abc abc d"], add=3)
    assert new.select("text", "reasons", "parts", "count").rows() == [
        ("##c", ["character"], ["?"], 0),
        ("d", ["character"], ["?"], 1),
        ("abc", ["piece"], ["a", "##b", "?"], 3),
    ]
    assert tokens(tokenizer, "abc acb") == ["abc", "a", "##c", "##b"]


def test_a_new_piece_strands_no_word(tmp_path):
    """With `ab` alone, `a ##bz` would become `ab` and then nothing."""
    _, new, tokenizer = grown(wordpiece(tmp_path, "a ##b ##bz"), ["ab ab"], add=2)
    assert new["text"].to_list() == ["##z", "ab"]
    assert tokens(tokenizer, "abz") == ["ab", "##z"]


def test_words_that_get_longer_are_counted(cli, tmp_path):
    old = wordpiece(tmp_path, "a ##b ##c ##d ##bcd")
    write(tmp_path, {"a.txt": "ab " * 9 + "abcd"})
    out = cli("grow", old, "a.txt", "--add", 1).out
    assert "from 20 to 12 tokens" in out and "1 of its distinct words take more" in out
    assert "not the start of a larger one" in cli("sizes", "output").err


def test_a_unigram_keeps_its_scores(tmp_path):
    pieces = [("?", 0.0), ("▁", -1.1), ("a", -2.2), ("b", -9.000000001)]
    old = saved(tmp_path, models.Unigram(pieces, 0), pre_tokenizers.Metaspace())
    result, new, tokenizer = grown(old, ["ab ab ab ab c"], add=2)
    stored = json.loads(result.internal.files["tokenizer.json"])["model"]["vocab"]
    assert [tuple(each) for each in stored[:4]] == pieces
    assert new["text", "parts"].rows() == [("c", ["?"]), ("▁ab", ["▁", "a", "b"])]
    assert tokens(tokenizer, "ab ba c") == ["▁ab", "▁", "b", "a", "▁", "c"]


def test_learning_spares_a_term_that_was_one_token_already(tmp_path):
    pieces = [("?", 0.0), ("▁", -9.0), ("a", -9.0), ("b", -9.0), ("▁ab", -20.0)]
    old = saved(tmp_path, models.Unigram(pieces, 0), pre_tokenizers.Metaspace())
    assert tokens(grown(old, ["a a"], add=1)[2], "ab") == ["▁a", "b"]
    assert tokens(grown(old, ["a a"], add=1, add_token="ab")[2], "ab") == ["▁ab"]


@pytest.fixture(scope="module", params=["wordpiece", "unigram"])
def pair(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pieces")
    result, _, new = grown(folder_of(folder, request.param), TEXTS, add=30, out=folder / "new")
    return Tokenizer.from_str(trained(request.param)), new, result, folder


def test_the_counts_are_those_of_tokenizers(pair):
    old, new, result, folder = pair
    before, after = (
        sum(len(t.encode(x, add_special_tokens=False)) for x in TEXTS) for t in (old, new)
    )
    assert (result.header["tokens_before"], result.header["total_tokens"]) == (before, after)
    assert after < before and result.header["added"] == 30
    assert old.get_vocab().items() <= new.get_vocab().items()
    assert vf.verify(folder / "new", iter(TEXTS)).problems == ()
    assert "learned from the corpus" in vf.explain(result, id=len(result) - 1).text
    assert grown(folder, TEXTS[::-1], add=30, memory_limit="1kB")[0].frame.equals(result.frame)


@settings(max_examples=200)
@given(st.text("kočasedělthrnыมว ,", max_size=9))
def test_no_text_gains_an_unk(pair, text):
    assert "<unk>" in tokens(pair[0], text) or "<unk>" not in tokens(pair[1], text)


def test_a_script_leaves_other_text_alone(pair):
    old, *_, folder = pair
    _, new, tokenizer = grown(folder, TEXTS, add=9, script="Thai")
    assert len(new) and tokens(tokenizer, "the kočka sat") == tokens(old, "the kočka sat")
    assert len(tokens(tokenizer, "แมว")) == 2  # with </s>


def test_an_empty_corpus_adds_nothing(pair):
    assert grown(pair[3], [""], add=3)[0].header["added"] == 0


def test_the_stored_sample_still_opens():
    folder = FIXTURES / "formats/v1/grow-terms"
    assert vf.verify(folder, CORPUS).problems == ()
    assert len(vf.Tokenizer(folder).encode("high tide", bos=False)) == 1
