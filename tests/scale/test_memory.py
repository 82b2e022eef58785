"""Long text is cut to fit, or refused with the limit that it needs."""

import json
import random
from collections import Counter

import pytest
import reference
from support import CORPUS, counted, write
from tokenizers import AddedToken, Tokenizer
from trimming.tiny import trained

import vocabframe as vf
from vocabframe.tokenizer.pieces import pieces

COMMON = ["cat", "the", "7", "猫", "犬", "。", "\n", "\n\n", "'s", '":{"', ",", "\u0301"]
# No cut is made near an added token, so they must be rare. Unigram can be cut only at a space.
RARE = ["12", "</s>", "a-b", " "]
TEXT = "".join(random.Random(0).choices(COMMON + RARE, [10] * 12 + [1, 1, 1, 5], k=3000))


@pytest.fixture(autouse=True)
def short_pieces(monkeypatch):
    monkeypatch.setattr("vocabframe.tokenizer.pieces.PIECE", 20)
    monkeypatch.setattr("vocabframe.tokenizer.encoder.PIECE", 20)


@pytest.mark.parametrize("kind", ["byte_level", "wordpiece", "unigram", "wordlevel"])
def test_pieces_give_the_tokens_of_the_whole(kind):
    tokenizer = Tokenizer.from_str(trained(kind))
    tokenizer.add_tokens([AddedToken("a-b"), AddedToken("12", single_word=True)])
    spec = vf.TokenizerSpec.from_json(tokenizer.to_str())
    found = list(pieces(spec, TEXT))
    assert "".join(found) == TEXT and len(found) > 20
    assert [id for piece in found for id in spec.encode(piece)] == spec.encode(TEXT)


@pytest.mark.parametrize("text", [json.dumps({"cat": [1]}).replace(" ", "") * 99, "猫犬。\n" * 99])
def test_unspaced_text_is_cut_for_a_trim_and_an_audit(tmp_path, text):
    spec = vf.TokenizerSpec.from_json(trained("byte_level"))
    assert max(map(len, pieces(spec, text))) < 40
    path = write(tmp_path, {"tokenizer.json": spec.text}) / "tokenizer.json"
    expected = Counter(spec.id_to_token[id] for id in spec.encode(text))
    assert dict(counted(vf.trim(path, iter([text])).counts)) == expected
    audit = vf.audit(path, iter([text]))
    words = sum(reference.kind(token) == "word" for token in reference.tokens(text))
    assert (audit.tokens, audit.words) == (expected.total(), words)


def test_a_run_that_cannot_be_cut_names_the_limit_that_it_needs():
    with pytest.raises(vf.ConfigError, match=r"run of 6\.0 MB .* memory_limit=.600MB. or more"):
        vf.count(iter(["a1" * 3_000_000]), memory_limit="400MB")
    assert vf.count(iter(["a" * 6_000_000]), memory_limit="400MB").total_tokens == 1


def test_a_vocabulary_that_cannot_fit_names_the_limit_that_it_needs(tmp_path, monkeypatch):
    built = vf.build(iter(["a b"]), max_size=10**9, memory_limit="400MB", out=tmp_path)
    monkeypatch.setattr("vocabframe.engine.budget._ENTRY", 10**8)
    with pytest.raises(vf.ConfigError, match=r"7 entries .* memory_limit=.900MB. or more"):
        vf.build(built.counts, max_size=10**9, memory_limit="400MB")
    with pytest.raises(vf.ConfigError, match=r"7 entries .* memory_limit=.900MB. or more"):
        vf.verify(tmp_path, memory_limit="400MB")
    assert vf.verify(tmp_path, memory_limit="900MB")


def test_the_command_says_that_a_tiny_limit_cannot_be_held(cli):
    assert "at least 400MB" in cli("build", CORPUS, "--memory-limit", "100MB").err
    assert cli("build", CORPUS, "--memory-limit", "400MB").err == ""
