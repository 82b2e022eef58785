"""The kernel's rules for other models' patterns, beside tokenizers."""

import random
from itertools import pairwise

import polars as pl
import pytest
from tokenizers import Regex, pre_tokenizers

from vocabframe.corpus.batches import as_texts
from vocabframe.native import kernel
from vocabframe.tokenizer.pipeline import UNSETTLED
from vocabframe.tokenizer.pretokens import (
    DEEPSEEK,
    GPT2,
    HAN_AND_KANA,
    O200K,
    TEKKEN,
    Patterns,
)

pytestmark = pytest.mark.skipif(not kernel("split"), reason="the kernel is not built")

PIPELINES = {
    "o200k": [O200K],
    "tekken": [TEKKEN],
    "deepseek": [r"\p{N}{1,3}", HAN_AND_KANA, DEEPSEEK],
    "deepseek's last alone": [DEEPSEEK],
    "smollm": [r"\p{N}", GPT2],
}
PARTS = [*"aAéÉǅʰ猫の1²/!'’。€\u0301\u200d\0\x1b   \t\n\r\xa0\u3000", "'s", "'LL", "'ſ"]


def by_tokenizers(patterns, texts):
    steps = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns]
    split = pre_tokenizers.Sequence(steps).pre_tokenize_str
    return [[word for word, _ in split(text)] for text in texts]


def by_kernel(patterns, texts):
    rule = Patterns.of(patterns)
    words, firsts = rule.pretokens(as_texts([text.encode() for text in texts]))
    words = words.to_pylist()
    return [words[start:end] for start, end in pairwise(firsts)]


@pytest.mark.parametrize("patterns", PIPELINES.values(), ids=PIPELINES)
def test_the_pretokens_are_those_of_tokenizers(patterns):
    draw = random.Random(0)
    texts = ["".join(draw.choices(PARTS, k=draw.randrange(14))) for _ in range(6000)]
    assert by_kernel(patterns, texts) == by_tokenizers(patterns, texts)


@pytest.mark.peer
@pytest.mark.parametrize("name", ["o200k", "deepseek"])
def test_every_settled_character_has_the_same_kind_in_both(name):
    spans = range(0x3500), range(0x4D00, 0x4E80), range(0x9F00, 0xAD00), range(0xF800, 0x20000)
    every = pl.Series([chr(point) for span in spans for point in span])
    texts = [f"a{c}A{c}b!{c} {c}" for c in every.filter(~every.str.contains(UNSETTLED))]
    assert by_kernel(PIPELINES[name], texts) == by_tokenizers(PIPELINES[name], texts)
