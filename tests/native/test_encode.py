"""The kernels for encoding and their twins, against the plainest ways to do the same."""

import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import models

from vocabframe.corpus.batches import as_texts
from vocabframe.engine import cuts
from vocabframe.native.count import Numbering
from vocabframe.native.encode import Merges, gather
from vocabframe.tokenizer.superwords import TwoStages

OF_BYTE = np.arange(256, dtype=np.uint32)


@pytest.fixture(params=["0", "1"], ids=["kernel", "twin"], autouse=True)
def either(request, monkeypatch):
    monkeypatch.setenv("VOCABFRAME_NO_KERNELS", request.param)


def listed(rows):
    return [rows[0][a:b].tolist() for a, b in pairwise(rows[1])]


@given(st.lists(st.lists(st.integers(0, 2**32 - 1), max_size=20), min_size=1), st.data())
def test_gathering(rows, data):
    numbers = data.draw(st.lists(st.integers(0, len(rows) - 1)))
    flat = np.array([id for row in rows for id in row], np.uint32), np.cumsum([0, *map(len, rows)])
    numbers *= 5
    firsts = [0, *sorted(data.draw(st.lists(st.integers(0, len(numbers))))), len(numbers)]
    expected = [[id for n in numbers[a:b] for id in rows[n]] for a, b in pairwise(firsts)]
    assert listed(gather(flat, np.array(numbers, np.uint32), np.array(firsts))) == expected


def test_a_row_that_is_not_there_is_refused():
    with pytest.raises((ValueError, IndexError)):
        gather((OF_BYTE, np.array([0, 256])), np.array([1], np.uint32), np.array([0, 1]))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", [Merges, TwoStages])
def test_merges_are_those_of_tokenizers(seed, kind):
    """In any order, with repeated pairs, and with tokens that several pairs make."""
    draw, tokens, pairs = random.Random(seed), list("ab "), []
    for _ in range(40):
        pairs.append((draw.choice(tokens[:12]), draw.choice(tokens[:12])))
        tokens = list(dict.fromkeys([*tokens, "".join(pairs[-1])]))
    if seed % 2:
        draw.shuffle(pairs)
    ids = {token: ord(token) if len(token) == 1 else 256 + n for n, token in enumerate(tokens)}
    sizes = [*range(70), 127, 128, 129, 253, 254, 255, 256, 300, *[9, 20] * 40]
    words = ["".join(draw.choices("aab ", k=size)) for size in sizes] + ["a" * 64, "a" * 65]
    merges = kind(OF_BYTE, np.array([(ids[a], ids[b], ids[a + b]) for a, b in pairs], np.uint32))
    model = models.BPE(ids, pairs)
    expected = [[token.id for token in model.tokenize(word)] for word in words]
    assert listed(merges.apply(as_texts([word.encode() for word in words]))) == expected


def test_merging_goes_on_in_rows_of_ids():
    merges = Merges(OF_BYTE, np.array([[300, 7, 301], [301, 301, 302]], np.uint32))
    ids = np.array([300, 7, 300, 7, 300, 7, *[300, 7] * 41], np.uint32)
    rows = merges.continued((ids, np.array([0, 0, 5, 6, 88])))
    assert listed(rows) == [[], [302, 300], [7], [302] * 20 + [301]]


@pytest.mark.parametrize("id", [2**21 - 2, 2**21 - 1, 2**21])
def test_ids_at_and_beyond_the_kernels_limit(id):
    merges = Merges(OF_BYTE, np.array([[97, 98, id], [id, 99, 256]], np.uint32))
    assert listed(merges.apply(as_texts([b"ab", b"abc", b"c"]))) == [[id], [256], [99]]


def test_chunks_are_numbered_as_they_are_first_met():
    numbering = Numbering()
    numbers, firsts, new = numbering.number(
        as_texts([b"", b"a b a b", b"", b"a", b""]), cuts.BEFORE_SPACES
    )
    assert (numbers.tolist(), firsts.tolist()) == ([0, 1, 2, 1, 0], [0, 0, 4, 4, 5, 5])
    assert new.to_pylist() == ["a", " b", " a"]
    numbers, _, new = numbering.number(as_texts([b" b", b"a b"]), cuts.NOWHERE)
    assert (numbers.tolist(), new.to_pylist()) == ([1, 3], ["a b"])
    numbers, firsts, new = numbering.number(as_texts([b""]), cuts.NOWHERE)
    assert (len(numbers), firsts.tolist(), len(new)) == (0, [0, 0], 0)


def test_numbers_last_while_the_table_grows():
    draw, numbering, known = random.Random(0), Numbering(), []
    for _ in range(3):
        words = [" " + "é" * draw.randrange(20) + str(draw.randrange(400)) for _ in range(3000)]
        numbers, _, new = numbering.number(as_texts(["".join(words).encode()]), cuts.BEFORE_SPACES)
        known += new.to_pylist()
        assert [known[number] for number in numbers] == words
    assert len(set(known)) == len(known) > 4000
