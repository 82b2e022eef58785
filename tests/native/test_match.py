"""The kernel that cuts words into pieces, against the models of tokenizers."""

import random
from itertools import pairwise

import numpy as np
import pytest
from tokenizers import Tokenizer, models
from tokenizers import pre_tokenizers as split

from vocabframe.corpus.batches import as_texts
from vocabframe.native import kernel
from vocabframe.native.match import Matcher, code_points

pytestmark = pytest.mark.skipif(not kernel("match"), reason="the kernel is not built")


def drawn(draw, letters, number, longest):
    return ["".join(draw.choices(letters, k=draw.randrange(longest))) for _ in range(number)]


def matcher_of(pieces, **options):
    texts = as_texts([piece.encode() for piece in pieces])
    return Matcher(texts, np.arange(len(pieces), dtype=np.uint32), 0, **options)


def assert_alike(matcher, tokenizer, texts):
    ids, ends = matcher.cut((code_points("".join(texts)), np.cumsum([0, *map(len, texts)])))
    expected = [each.ids for each in tokenizer.encode_batch(texts)]
    assert [ids[a:b].tolist() for a, b in pairwise(ends)] == expected


@pytest.mark.parametrize("prefix", ["##", "", "b", "absent"])
@pytest.mark.parametrize("seed", range(4))
def test_wordpiece(seed, prefix):
    draw = random.Random(seed)
    pieces = [draw.choice(["", "##"]) + piece for piece in drawn(draw, "aab𐐀", 60, 4)]
    ids = {piece: id for id, piece in enumerate(dict.fromkeys(["?", *pieces]))}
    options = {"continuing_subword_prefix": prefix, "max_input_chars_per_word": 7}
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="?", **options))
    tokenizer.pre_tokenizer = split.WhitespaceSplit()
    matcher = matcher_of(list(ids), prefix=prefix, longest_word=7)
    assert_alike(matcher, tokenizer, drawn(draw, "aaaabbb𐐀#  ", 300, 20))


@pytest.mark.parametrize("seed", range(12))
def test_unigram_with_ties_repeated_pieces_and_unknowns(seed):
    draw = random.Random(seed)
    pieces = ["?", *filter(None, drawn(draw, "aab𐐀▁", 40, 4))]
    pieces += [("ab" * 20)[:size] for size in (15, 16, 17, 24, 33)]  # the kernel looks 16 ahead
    scores = [float(-draw.randrange(1, 5)) for _ in pieces]
    tokenizer = Tokenizer(models.Unigram(list(zip(pieces, scores, strict=True)), 0))
    tokenizer.pre_tokenizer = split.Sequence([split.WhitespaceSplit(), split.Metaspace()])
    matcher = matcher_of(pieces, scores=np.array(scores), mark="▁")
    assert_alike(matcher, tokenizer, [*drawn(draw, "aaaabbb𐐀x?▁  ", 300, 20), "ab" * 200, "x"])
    tokenizer.pre_tokenizer = None
    matcher = matcher_of(pieces, scores=np.array(scores))
    assert_alike(matcher, tokenizer, drawn(draw, "aaaabbb𐐀x?▁ ", 100, 20))
