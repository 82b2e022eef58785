"""The NumPy search against trying every way to cut every pre-token."""

import itertools
import random

import numpy as np
import polars as pl
import pytest

from vocabframe.learners import lattice, selection
from vocabframe.learners.candidates import number_substrings


def cheapest(text, steps, segments):
    def price(piece):
        if piece in segments:
            return 0
        return (len(piece.encode()) - 1) * lattice.UNIT if len(piece) == 1 else float("inf")

    inner = range(1, len(text))
    ways = (way for n in range(len(text)) for way in itertools.combinations(inner, n))
    spans = (itertools.pairwise((0, *way, len(text))) for way in ways)
    return min(sum(price(text[a:b]) + steps[b] for a, b in way) for way in spans)


@pytest.mark.parametrize("seed", range(8))
def test_paths_gains_and_losses_match_brute_force(seed):
    chance = random.Random(seed)
    # No letter twice in a text: gains and losses treat each occurrence on its own.
    texts = sorted({"".join(chance.sample("abcdé語", 6)) for _ in range(12)})
    ones = np.ones(len(texts))
    candidates = number_substrings(pl.Series(texts), 2 * ones, 2)
    names = candidates.texts(np.arange(len(candidates)))
    assert sorted(names[1:]) == sorted({t[a:b] for t in texts for b in range(7) for a in range(b)})

    segments = {n for n in names if len(n.encode()) > 1 and chance.random() < 0.3}
    chosen = np.array([name in segments for name in names])
    steps = np.array([[chance.randint(-900, 1024) for _ in range(7)] for _ in texts], np.int32)
    block = lattice.Block(candidates.longest, steps.ravel(), np.full(len(texts), 7), ones, ones)
    pieces = lattice.Inventory(candidates, chosen)

    def cost(held):
        return sum(cheapest(text, steps[n], held) for n, text in enumerate(texts))

    now, laid = cost(segments), pieces.lay_out(block).packed()
    best, edges, _ = laid.viterbi(laid.costs(pieces.prices))
    assert best[block.lasts].sum() == laid.costs(pieces.prices)[edges].sum() == now

    gains = np.bincount(*selection._gains(candidates, pieces, block)[:2], len(names))
    used, lost, _ = selection._losses(pieces, (pieces.widths - 1) * lattice.UNIT, block)
    losses = np.bincount(pieces.numbers[used], lost, len(names))
    for number in chance.sample(range(1, len(names)), 40):
        if names[number] in segments:
            assert losses[number] == cost(segments - {names[number]}) - now
        else:
            assert gains[number] == now - cost(segments | {names[number]})


def test_rare_substrings_are_no_candidates_but_rare_characters_are():
    candidates = number_substrings(pl.Series(["abc", "abd"]), np.array([2.0, 1.0]), 3)
    assert candidates.texts(np.arange(1, len(candidates))) == ["a", "b", "c", "d", "ab"]


def test_a_long_text_gives_a_few_long_candidates_and_itself():
    candidates = number_substrings(pl.Series(["─" * 70, "─" * 32]), np.array([2.0, 2.0]), 2)
    names = candidates.texts(np.arange(1, len(candidates)))
    assert names == ["─" * n for n in (*range(1, 17), 24, 32, 48, 64, 70)]


def test_a_segment_is_spelled_with_the_others_and_never_with_itself():
    candidates = number_substrings(pl.Series(["abcde", "語é"]), np.array([2.0, 2.0]), 2)
    names = candidates.texts(np.arange(len(candidates)))
    chosen = np.isin(names, ["ab", "語é", "abc", "abcd"])
    (block,) = selection.spellings(candidates, chosen)
    costs = selection._costs(lattice.Inventory(candidates, chosen), block)
    assert (costs / lattice.UNIT).tolist() == [2, 3 + 2, 2, 2]  # a b, bytes, ab c, abc d
