"""The kernel that finds pre-tokens and its twin, against tokenizers' regex."""

import random
from itertools import pairwise

import numpy as np
import pytest
from tokenizers import Regex, pre_tokenizers

from vocabframe.corpus.batches import as_texts
from vocabframe.native import kernel
from vocabframe.native.split import (
    DEEPSEEK,
    FINER,
    GPT4,
    NUMBERS,
    O200K,
    PHRASES,
    WORDS,
    find_pretokens,
    kinds_of,
)
from vocabframe.tokenizer.pretokens import SINGLE_DIGITS, Patterns
from vocabframe.tokenizer.pretokens import WORDS as OWN_WORDS
from vocabframe.tokenizer.splits import SPLITS, Phrases, Split

PIECES = [
    *"   \t\r\n\n\v\x1c\x85\xa0\u2003\u3000''''stdmSTſKaeER11٣½..-\0\x13é\u0301山”’´²😀𝐀\U000e0100",
    *["re", "ll", "Ve", "lL", "\r\n", "12345", "\U0010ffff"],
]


@pytest.mark.parametrize("switch", ["0", "1"], ids=["kernel", "twin"])
@pytest.mark.parametrize("digits", [None, 1, 2])
@pytest.mark.parametrize("rule", [*SPLITS, "phrases", "unigram"])
def test_pretokens_are_the_patterns_matches(monkeypatch, rule, digits, switch):
    monkeypatch.setenv("VOCABFRAME_NO_KERNELS", switch)
    split = Phrases(digits=digits) if rule not in SPLITS else Split(rule, digits)
    pattern = (SINGLE_DIGITS if digits else OWN_WORDS) if rule == "unigram" else split.pattern
    draw = random.Random(0)
    texts = ["".join(draw.choices(PIECES, k=draw.randrange(12))) for _ in range(3000)]
    found, firsts = Patterns.of([pattern]).pretokens(as_texts([text.encode() for text in texts]))
    words, splitter = found.to_pylist(), pre_tokenizers.Split(Regex(pattern), "isolated")
    expected = [[word for word, _ in splitter.pre_tokenize_str(text)] for text in texts]
    assert [words[start:end] for start, end in pairwise(firsts)] == expected


@pytest.mark.skipif(kernel("split") is None, reason="the kernel is not built")
@pytest.mark.parametrize("rule", [GPT4, PHRASES, NUMBERS, O200K, DEEPSEEK, WORDS])
def test_the_kernel_stays_within_bytes_that_are_no_text(rule):
    data = np.random.default_rng(0).integers(0, 256, 5000, np.uint8)
    offsets, kinds = np.arange(0, 5001, 5), kinds_of(r"\p{Lo}", r"\s", r"\p{N}", *FINER)
    places, firsts = find_pretokens(data, offsets, kinds, rule, None)
    assert (np.diff(places) > 0).all() and (places[firsts] == offsets).all()
    with pytest.raises(ValueError, match="do not fit"):
        find_pretokens(data, offsets + 1, kinds, rule, 3)
