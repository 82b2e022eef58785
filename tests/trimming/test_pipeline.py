"""Where a text may be cut without changing its tokens."""

import random
import re
from collections import Counter
from itertools import product

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as split
from trimming.tiny import trained

import vocabframe as vf
from vocabframe.formats.formats import load_tokenizer
from vocabframe.tokenizer.pipeline import Pipeline
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.splits import SPLITS, Split

LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
NORMALIZERS = [
    None,
    norm.NFKC(),
    norm.BertNormalizer(),
    norm.Nmt(),
    norm.Strip(),
    norm.Prepend("▁"),
    norm.Sequence([norm.Nmt(), norm.Replace(Regex(" {2,}"), " ")]),
]
SPLITTERS = [
    None,
    split.BertPreTokenizer(),
    split.ByteLevel(),
    split.ByteLevel(use_regex=False),
    split.Metaspace(prepend_scheme="first"),
    split.Metaspace(split=False),
    split.Sequence([split.Digits(True), split.ByteLevel(add_prefix_space=False)]),
    split.Sequence([split.Punctuation(), split.Metaspace()]),
    split.Sequence([split.WhitespaceSplit(), split.Metaspace()]),
    split.Sequence([split.WhitespaceSplit(), split.Metaspace(prepend_scheme="first")]),
    split.Sequence(
        [split.Split(Regex(LLAMA_3), "isolated"), split.ByteLevel(False, use_regex=False)]
    ),
]
ADDED = [
    AddedToken("<m>"),
    AddedToken("<m>", lstrip=True),
    AddedToken("<m>", rstrip=True),
    AddedToken("<m>", single_word=True),
    AddedToken("a b"),
    AddedToken("  "),
]
PARTS = [*"ab1.'s \r\n\x01\u00a0\u200b\u0301´猫▁", " ", " ", " ", "<m>"]


def test_a_pipeline_that_is_said_to_cut_does():
    draw = random.Random(0)
    texts = ["".join(draw.choices(PARTS, k=12)) for _ in range(150)]
    pieces = [re.split(r"(?<=\S)(?= )", text) for text in texts]
    finer = [re.split(r"(?=[ \n])", text) for text in texts]
    accepted = Counter()
    for normalizer, splitter in product(NORMALIZERS, SPLITTERS):
        # Every word that the pre-tokenizer gives is a token, so any other split shows.
        base = Tokenizer(models.WordLevel(unk_token="?"))
        base.normalizer, base.pre_tokenizer = normalizer, splitter
        trainer = trainers.WordLevelTrainer(special_tokens=["?"], show_progress=False)
        base.train_from_iterator(texts, trainer)
        for added in ADDED:
            tokenizer = Tokenizer.from_str(base.to_str())
            tokenizer.add_tokens([added])
            spec = TokenizerSpec.from_json(tokenizer.to_str())
            if spec.cut:
                accepted[spec.drops_blanks] += 1
                whole = spec.encode_all(texts)
                for way in (pieces, finer) if spec.drops_blanks else (pieces,):
                    # As pre-tokenized input, each piece goes through the pipeline alone.
                    cut = spec.tokenizer.encode_batch_fast(way, is_pretokenized=True)
                    assert [each.ids for each in cut] == whole, (normalizer, splitter, added)
    assert min(accepted[True], accepted[False]) > 30


@pytest.mark.parametrize(
    ("kind", "cuts"),
    [("byte_level", True), ("wordpiece", True), ("unigram", True), ("fallback", False)],
)
def test_common_pipelines(kind, cuts):
    assert bool(TokenizerSpec.from_json(trained(kind)).cut) == cuts


def splits_by(pattern):
    step = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
    return Pipeline(pre_tokenizer=step).cuts_at_spaces(())


@pytest.mark.parametrize("rule", SPLITS)
def test_each_of_our_split_rules_cuts(rule):
    assert all(
        splits_by(Split(split=rule, digits=digits).pattern) for digits in (None, *range(1, 101))
    )
    draw = random.Random(0)
    texts = ["".join(draw.choices([*PARTS, "234", "\t", "\x85"], k=12)) for _ in range(300)]
    for digits in (None, 1, 3):
        words = split.Split(
            Regex(Split(split=rule, digits=digits).pattern), "isolated"
        ).pre_tokenize_str
        for text in texts:
            cut = [word for part in re.split(r"(?<=\S)(?= )", text) for word, _ in words(part)]
            assert cut == [word for word, _ in words(text)]


@pytest.mark.filterwarnings("ignore:the corpus supplies only")
@pytest.mark.parametrize("learn", [vf.bpe, vf.harris])
def test_our_own_tokenizers_cut(tmp_path, learn):
    learn(iter(["the cat sat 1234"]), digits=2, out=tmp_path)
    assert load_tokenizer(tmp_path).cut


def test_other_patterns():
    assert splits_by(LLAMA_3) and splits_by(LLAMA_3.replace("{1,3}", ""))
    assert not splits_by(r"\S+ ?") and not splits_by(LLAMA_3.replace("{1,3}", "+ ?"))
