"""The kernel, its twin, the textbook and tokenizers' trainer give the same merges."""

import json
import random
from collections import Counter
from itertools import islice, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, trainers

from vocabframe import native
from vocabframe.errors import ConfigError
from vocabframe.learners.merging import learn_merges
from vocabframe.native.merge import Twin, Words

LETTERS = [b"a", b"b", b"c"]


@pytest.fixture(autouse=True, params=["kernel", "twin"])
def form(request, monkeypatch):
    monkeypatch.setenv(native.SWITCH, "1" if request.param == "twin" else "0")
    if request.param == "kernel" and native.kernel("merge") is None:
        pytest.skip("the kernel is not built")
    assert (opened([])._kernel is Twin) == (request.param == "twin")
    return request.param


def opened(words):
    symbols = [symbol for word, _ in words for symbol in word]
    return Words(symbols, [len(word) for word, _ in words], [count for _, count in words])


def lettered(counts):
    return [([ord(letter) - ord("a") for letter in word], n) for word, n in counts.items()]


def textbook(words, spellings, admits=lambda spelling: True):
    words, spellings = [(list(word), count) for word, count in words], list(spellings)
    while True:
        pairs = Counter()
        for word, count in words:
            for left, right in pairwise(word):
                if admits(spellings[left] + spellings[right]):
                    pairs[left, right] += count
        if not pairs:
            return
        left, right = min(pairs, key=lambda pair: (-pairs[pair], pair))
        spelling, saved = spellings[left] + spellings[right], 0
        if spelling not in spellings:
            spellings.append(spelling)
        for word, count in words:
            for at in range(len(word)):
                if word[at : at + 2] == [left, right]:
                    word[at : at + 2] = [spellings.index(spelling)]
                    saved += count
        yield left, right, spellings.index(spelling), spelling, pairs[left, right], saved


def test_a_case_worked_by_hand():
    assert list(learn_merges(opened(lettered({"aaab": 2, "ab": 1})), LETTERS)) == [
        (0, 0, 3, b"aa", 4, 2),
        (0, 1, 4, b"ab", 3, 3),
        (3, 4, 5, b"aaab", 2, 2),
    ]


def test_the_merged_words_tell_how_often_they_have_each_symbol():
    words = opened(lettered({"aaab": 2, "ab": 1, "c": 5}))
    list(islice(learn_merges(words, LETTERS), 2))  # aa|ab twice, ab, and c five times
    assert words.uses(5).tolist() == [0, 0, 5, 2, 3]
    assert words.uses(4).tolist() == [0, 0, 5, 2]


@given(
    st.dictionaries(st.text("abc", min_size=1, max_size=30), st.integers(1, 4), max_size=12),
    st.integers(1, 3),
    st.none() | st.integers(2, 6),
)
def test_the_merges_are_bpetrainers(counts, min_count, max_length):
    tokenizer = Tokenizer(models.BPE())
    # Its limit is the length that no token may reach.
    limits = {"max_token_length": max_length + 1} if max_length else {}
    trainer = trainers.BpeTrainer(
        min_frequency=min_count, initial_alphabet=list("abc"), show_progress=False, **limits
    )
    tokenizer.train_from_iterator(Counter(counts).elements(), trainer)
    words = opened(lettered(counts))
    merges = list(learn_merges(words, LETTERS, min_count=min_count, max_length=max_length))
    texts = [text.decode() for text in LETTERS + [merge.spelling for merge in merges]]
    expected = json.loads(tokenizer.to_str())["model"]["merges"]
    assert [[texts[merge.left], texts[merge.right]] for merge in merges] == expected


@pytest.mark.parametrize("seed", range(4))
def test_training_goes_on_from_any_vocabulary(seed):
    """Words that are not cut as BPE would cut them, so that merges spell existing tokens."""
    draw, reused = random.Random(seed), 0
    for _ in range(60):
        spellings = draw.sample([b"a", b"b", b"aa", b"ab", b"ba", b"aaa", b"aab", b"aaaa"], 5)
        words = [
            (draw.choices(range(5), k=draw.randrange(25)), draw.choice([1, 1, 2, 2**40]))
            for _ in range(draw.randrange(8))
        ]
        admits = draw.choice([lambda s: True, lambda s: b"b" in s, lambda s: s != b"aa"])
        merges = list(learn_merges(opened(words), spellings, admits=admits))
        assert merges == list(textbook(words, spellings, admits))
        reused += sum(merge.token < 5 for merge in merges)
    assert reused > 10


@pytest.mark.parametrize("seed", range(4))
def test_min_count_is_of_occurrences_whatever_they_weigh(seed):
    draw, spellings = random.Random(seed), [b"a", b"b", b"aa", b"ab", b"aab"]
    for _ in range(40):
        rows = [draw.choices(range(5), k=draw.randrange(12)) for _ in range(8)]
        counts, least = draw.choices([1, 1, 2], k=8), draw.randint(2, 4)
        weights = [count * draw.choice([1, 50]) for count in counts]
        words = Words([s for row in rows for s in row], list(map(len, rows)), weights, counts)
        merges = learn_merges(words, spellings, min_count=least)
        while True:
            weigh, occur = Counter(), Counter()
            for row, weight, count in zip(rows, weights, counts, strict=True):
                for pair in pairwise(row):
                    weigh[pair] += weight
                    occur[pair] += count
            common = [(-weigh[pair], pair) for pair in occur if occur[pair] >= least]
            if (merge := next(merges, None)) is None:
                break
            assert (-merge.pair_count, merge[:2]) == min(common)
            for row in rows:
                for at in range(len(row)):
                    if row[at : at + 2] == [merge.left, merge.right]:
                        row[at : at + 2] = [merge.token]
        assert not common


def test_many_pairs_outgrow_the_first_table():
    draw = random.Random(0)
    words = [(draw.choices(range(70), k=8), draw.randrange(1, 50)) for _ in range(900)]
    spellings = [bytes([byte]) for byte in range(70)]
    merges = list(learn_merges(opened(words), spellings))
    assert merges[:40] == list(islice(textbook(words, spellings), 40))
    assert sum(merge.saved for merge in merges) == sum(7 * count for _, count in words)


def test_counts_past_32_bits_and_past_a_floats_53_stay_exact():
    words = opened(lettered({"ab": 2**60, "bc": 2**60 + 1}))
    assert [(m.spelling, m.pair_count, m.saved) for m in learn_merges(words, LETTERS)] == [
        (b"bc", 2**60 + 1, 2**60 + 1),
        (b"ab", 2**60, 2**60),
    ]
    with pytest.raises(ConfigError, match="smaller counts"):
        opened(lettered({"aaaaaa": 2**62}))


def test_a_long_run_halves_with_each_merge():
    merges = learn_merges(Words(np.zeros(2**15, np.uint8), [2**15], [1]), LETTERS)
    assert [merge.saved for merge in merges] == [2**power for power in range(14, -1, -1)]


def test_given_merges_can_be_applied_to_other_words():
    words = opened(lettered({"abab": 3, "cc": 1}))
    assert [words.merge(*merge) for merge in [(1, 2, 3), (0, 1, 4), (4, 4, 5)]] == [0, 6, 3]


@pytest.mark.parametrize("form", ["kernel"], indirect=True)
@pytest.mark.parametrize(
    "arrays",
    [([0], [2], [1]), ([0, 0], [1], [1]), ([0], [-1, 2], [1, 1]), ([0], [1], []), ([0], [1], [0])],
)
def test_the_kernel_refuses_arrays_that_do_not_fit(arrays):
    with pytest.raises(ValueError, match="do not fit"):
        Words(*arrays)


def test_a_pair_that_was_passed_over_comes_up_again_with_its_count_of_now():
    words = opened(lettered({"ab": 9, "abc": 2, "bc": 3}))
    assert [words.take_commonest(), words.take_commonest()] == [(0, 1, 11), (1, 2, 5)]
    words.merge(1, 2, 3)
    words.requeue()
    assert [words.take_commonest() for _ in range(3)] == [(0, 1, 9), (0, 3, 2), None]
