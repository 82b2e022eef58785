"""The typed model of a tokenizer, held against what tokenizers makes of the same file."""

import json
import pickle
import random

import pytest
from tokenizers import Tokenizer
from trimming.tiny import CORPUS, KINDS, trained

from vocabframe.tokenizer import building, steps
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.spec import TokenizerSpec


def library_ids(spec):
    return Tokenizer.from_str(spec.text).get_vocab()


@pytest.mark.parametrize("kind", KINDS)
def test_the_model_is_read_as_tokenizers_reads_it(kind):
    document = json.loads(trained(kind))
    del document["model"]["type"]  # as in older files
    spec = TokenizerSpec.from_json(json.dumps(document))
    assert spec.model_type == type(spec.tokenizer.model).__name__
    assert spec.token_to_id == library_ids(spec)
    assert list(map(list, spec.model.merges)) == document["model"].get("merges", [])
    for (left, right), ids in zip(spec.model.merges, spec.model.merge_ids, strict=True):
        made = left + right.removeprefix(spec.prefix)
        assert ids.tolist() == [spec.token_to_id[text] for text in (left, right, made)]


def test_added_tokens_are_numbered_as_tokenizers_numbers_them():
    draw = random.Random(0)
    for _ in range(200):
        vocab = dict(zip("abcd", draw.sample(range(8), 4), strict=True))
        texts = draw.choices(["a", "c", "x", "y", "z", ""], k=5)
        added = [AddedToken(draw.randrange(20), text) for text in texts]
        spec = building.new_tokenizer(building.wordlevel(vocab, "a"), added)
        assert spec.token_to_id == library_ids(spec)


def test_a_heading_among_the_merges_is_no_merge():
    model = {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["#version: 0.2", "a b"]}
    spec = TokenizerSpec.from_json(json.dumps({"model": model}))
    assert spec.model.merges == [("a", "b")]
    assert json.loads(spec.with_entries(["ab", "b", "a"]).text)["model"]["merges"] == ["a b"]


@pytest.mark.parametrize("kind", KINDS)
def test_other_entries_renumber_all_that_names_a_token(kind):
    old = TokenizerSpec.from_json(trained(kind))
    texts = list(old.token_to_id)
    assert old.with_entries(texts).same_as(old)
    random.Random(0).shuffle(texts)
    new = old.with_entries(texts)
    assert not new.same_as(old)
    assert new.token_to_id == library_ids(new) == {text: id for id, text in enumerate(texts)}
    before, after = (Tokenizer.from_str(spec.text).encode_batch(CORPUS) for spec in (old, new))
    for was, now in zip(before, after, strict=True):
        assert [texts[id] for id in now.ids] == [old.id_to_token[id] for id in was.ids]


def test_a_kept_score_keeps_its_digits():
    text = '{"model": {"unk_id": 0, "vocab": [["?", 0.0], ["a", -1.10], ["b", -2.50e0]]}}'
    new = TokenizerSpec.from_json(text).with_entries("ca?d", scores={"d": -0.5})
    assert new.model.spelled_scores.to_list() == ["-2.50e0", "-1.10", "0.0", "-0.5"]
    assert (new.unk_id, new.encode("ab")) == (2, [1, 2])


def test_a_new_tokenizer_loads_the_library_on_first_use():
    spec = building.new_tokenizer(
        building.bpe({"a": 0, "b": 1, "ab": 2, "<": 3, ">": 4}, [("a", "b")]),
        [AddedToken(5, "<a>")],
        opening=["<a>"],
        normalizers=[steps.plain("Lowercase")],
    )
    assert (spec.pretokens("AB"), spec.named_ids) == (["ab"], {5: "post_processor"})
    assert "tokenizer" not in vars(spec)
    assert spec.tokenizer.encode("AB<a>").ids == [5, 2, 5]
    assert pickle.loads(pickle.dumps(spec.with_markers_as_text())).encode("<a>") == [3, 0, 4]


def test_scores_are_read_to_the_bit_as_tokenizers_reads_them():
    draw = random.Random(0)
    spelled = [f"{-draw.random() * 20:.{draw.randrange(1, 25)}f}" for _ in range(3000)]
    spelled += ["0", "-3", "0.0", "1.5", "-1e-7", "-1.2345678901234567E2", f"-0.{'0' * 25}7"]
    pieces = ",".join(f'["p{n}", {score}]' for n, score in enumerate(spelled))
    spec = TokenizerSpec.from_json(f'{{"model": {{"type": "Unigram", "vocab": [{pieces}]}}}}')
    theirs = [score for _, score in json.loads(spec.tokenizer.model.__getstate__())["vocab"]]
    assert spec.model.library_scores.tolist() == theirs != spec.model.scores.tolist()


@pytest.mark.parametrize(
    ("model", "tokens"),
    [
        (building.wordlevel({"b": 1, "a": 0}, "a"), ["a", "b", "<s>"]),
        (building.wordlevel({"b": 4, "a": 0}, "a"), ["a", "", "<s>", "", "b"]),
        (building.unigram([("a", 0), ("b", -1), ("b", -2)], 0, False), ["a", "", "b", "<s>"]),
    ],
)
def test_the_tokens_by_id(model, tokens):
    spec = building.new_tokenizer(model, [AddedToken(0, "<s>")])
    assert (spec.tokens.to_pylist(), spec.size) == (tokens, len(tokens))
