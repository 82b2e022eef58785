"""The entries that each learner gave in release 0.3.0. A change here is a change for users."""

import hashlib
import json

import pytest
from support import CORPUS, FIXTURES, quietly, words

import vocabframe as vf

TEXTS = [*(path.read_text("utf-8") for path in sorted(CORPUS.iterdir())), words(1, 6000)]
STORED = FIXTURES / "formats/v1"
# The defaults of that release.
ONCE, SEEN = {"min_count": 1}, {"min_count": 1, "inner_forms": False}
PLAIN = {"min_count": 1, "eos_token": "none", "pad_token": "none"}
LEARNERS = {
    "bpe": lambda texts: vf.bpe(texts, max_size=600, split="words", **PLAIN),
    "bpe, gpt4": lambda texts: vf.bpe(texts, max_size=600, split="gpt4", **PLAIN),
    "superwords": lambda texts: vf.bpe(texts, max_size=600, superwords=100, **PLAIN),
    "unigram": lambda texts: vf.unigram(texts, max_size=600, **PLAIN),
    "wordpiece": lambda texts: vf.wordpiece(texts, max_size=400, **SEEN),
    "guided harris": lambda texts: vf.harris(texts, segments=200, **ONCE),
    "classic harris": lambda texts: vf.harris(texts, segments=200, method="classic", **ONCE),
    "retrained bpe": lambda texts: vf.retrain(STORED / "bpe", texts, max_size=600, **SEEN),
    "retrained unigram": lambda texts: vf.retrain(STORED / "unigram", texts, max_size=600, **SEEN),
    "retrained wordpiece": lambda texts: vf.retrain(
        STORED / "wordpiece", texts, max_size=400, **SEEN
    ),
    "grown bpe": lambda texts: vf.grow(STORED / "bpe", texts, add=100, **ONCE),
    "grown wordpiece": lambda texts: vf.grow(STORED / "wordpiece", texts, add=100, **ONCE),
}
# The start of the SHA-256 of the entries, and of the IDs that they give to the corpus.
PINNED = {
    "bpe": ("8c9693a8c7ab36fd", "a0c15f7c52d68736"),
    "bpe, gpt4": ("e79726237fb0b383", "c20c3a5230c19cc7"),
    "superwords": ("45f297fccff03a35", "4b2e11710f8bad76"),
    "unigram": ("fb4d5dda556cd04c", "ab12106624b91bde"),
    "wordpiece": ("1a81fb4511bddd2e", "7f3fee9af24b81db"),
    "guided harris": ("71767fc96769003d", "4cfb9d2517f9d258"),
    "classic harris": ("f5ebaea4ad5dc4fe", "bb2fadfd3c719f86"),
    "retrained bpe": ("8d3bbf0cd0af9ccd", "3e9f0fa5c01b6375"),
    "retrained unigram": ("fb4d5dda556cd04c", "ab12106624b91bde"),
    "retrained wordpiece": ("1a81fb4511bddd2e", "7f3fee9af24b81db"),
    "grown bpe": ("0eb71e49be29488c", "287e9751950d0b1d"),
    "grown wordpiece": ("45b8a404df3c43f6", "3a1dba1b7269f4ae"),
}


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def learned(name):
    with quietly():
        vocabulary = LEARNERS[name](iter(TEXTS))
    ids = vf.Tokenizer(vocabulary).encode_batch(TEXTS, bos=False)
    return digest(vocabulary.frame["text"].to_list()), digest(ids)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_gives_the_entries_that_it_gave(name):
    assert learned(name) == PINNED[name]
