"""The Unigram learner, against working by hand, plain references and other programs."""

import math
import os
import random
import subprocess
import sys
from collections import Counter

import numpy as np
import polars as pl
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from vocabframe.errors import ConfigError
from vocabframe.learners import candidates
from vocabframe.learners.unigram import learn_unigram

LETTERS = "▁aeiouklmnprstéř語"
SIZE = 600


def counted(words):
    schema = {"text": pl.String, "count": pl.UInt64}
    return pl.DataFrame(list(Counter(words).items()), schema, orient="row").with_columns(
        weight="count"
    )


def tokenizer_of(pieces):
    tokenizer = Tokenizer(models.Unigram([("<unk>", 0.0), *pieces.iter_rows()], 0))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
    return tokenizer


@pytest.fixture(scope="module")
def texts():
    """Words to learn from, and held-out text: stems and endings by Zipf's law, and some runs."""
    chance = random.Random(0)

    def parts(count, longest):
        found = ["".join(chance.choices(LETTERS[1:], k=chance.randint(1, longest))) for _ in count]
        return chance.choices(found, [1 / rank for rank in count], k=50_000)

    words = [
        f"▁{a}{b}" for a, b in zip(parts(range(1, 2000), 8), parts(range(1, 40), 3), strict=True)
    ]
    words[::50] = ["▁" + "a" * chance.randint(1, 40) for _ in words[::50]]
    return words[:30_000], "".join(words[30_000:])


@pytest.fixture(scope="module")
def pieces(texts):
    return learn_unigram(counted(texts[0]), SIZE, alphabet=LETTERS)


def test_scores_are_shares_of_the_uses():
    # "ab" is used 8 times and "c" twice. "ab" lends a use to "a" and to "b". All get 0.1 more.
    found = learn_unigram(counted({"ab": 6, "abc": 2}), 5, alphabet="abcd")
    uses = {"ab": 8.1, "c": 2.1, "a": 1.1, "b": 1.1, "d": 0.1}
    assert found.rows() == [(t, round(128 * math.log(n / 12.5)) / 128) for t, n in uses.items()]


def test_a_step_towards_a_word_gives_way_to_another_word():
    # BPE would stop at "ab" and "abc".
    found = learn_unigram(counted({"abc": 9, "de": 5}), 7, alphabet="abcde")
    assert set(found["text"]) == {*"abcde", "abc", "de"}


def test_the_size_is_met_and_the_probabilities_add_up_to_one(pieces):
    assert len(pieces) == pieces["text"].n_unique() == SIZE
    assert set(LETTERS) <= set(pieces["text"])
    assert pieces["score"].exp().sum() == pytest.approx(1, abs=0.01)


def test_a_rare_piece_of_common_parts_is_still_used():
    words = counted({"a": 10_000, "b": 10_000, "ab": 5, "abab": 3})
    found = learn_unigram(words, 4, alphabet="ab")
    assert tokenizer_of(found).encode("ab").tokens == ["ab"]
    assert tokenizer_of(found).encode("abab").tokens == ["abab"]
    assert found["score"].exp().sum() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("family", ["Unigram", "BPE"])
def test_held_out_text_takes_fewer_tokens_than_with_tokenizers_trainers(texts, pieces, family):
    theirs = Tokenizer(getattr(models, family)())
    theirs.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
    trainer = trainers.BpeTrainer if family == "BPE" else trainers.UnigramTrainer
    theirs.train_from_iterator(["".join(texts[0])], trainer(vocab_size=SIZE, show_progress=False))
    assert len(tokenizer_of(pieces).encode(texts[1])) < len(theirs.encode(texts[1]))


def test_no_piece_is_forbidden_or_holds_a_character_outside_the_alphabet():
    words = counted({"<s>": 9, "a<s>": 7, "a語a語": 8, "語": 3, "]^-\\\0\n": 4})
    alphabet = "<s>a]^-\\\0\n"
    found = set(learn_unigram(words, 99, alphabet=alphabet, forbidden=["<s>", "s>", ""])["text"])
    assert not found & {"<s>", "s>"} and set("".join(found)) == set(alphabet)
    assert "]^-\\\0\n" in found and "aa" not in found


@pytest.mark.parametrize("words", [{}, {"": 3}, {"xyz": 3}, {"ab": 0}, {"a": 1}])
@pytest.mark.parametrize("alphabet", ["", "ab"])
def test_with_nothing_to_join_the_alphabet_is_left(words, alphabet):
    found = learn_unigram(counted(words), 9, alphabet=alphabet)
    assert sorted(found["text"]) == list(alphabet) and (found["score"] < 0).all()


def test_every_size_is_met_from_the_alphabet_up():
    words = counted({"abcdefgh": 3})  # which BPE joins in 7 steps
    sizes = [len(learn_unigram(words, size, alphabet="abcdefgh")) for size in range(8, 18)]
    assert sizes == [*range(8, 16), 15, 15]


def test_a_word_of_any_length_gives_pieces_of_at_most_32_characters():
    found = learn_unigram(counted({"ab" * 128_000: 1}), 12, alphabet="ab")
    assert tokenizer_of(found).encode("ab" * 32).tokens == ["ab" * 16] * 2
    assert found["text"].str.len_chars().max() == 32


def test_counts_too_large_to_add_are_refused():
    with pytest.raises(ConfigError, match=r"over 2\^63"):
        learn_unigram(counted({"ab-ab-ab-ab": 2**62}), 3, alphabet="ab")


def test_ten_copies_of_a_corpus_give_the_same_pieces(texts, pieces):
    tenfold = counted(texts[0]).with_columns(pl.col("count") * 10)
    assert learn_unigram(tenfold, SIZE, alphabet=LETTERS).equals(pieces)


@pytest.mark.parametrize("threads", ["1", "5"])
def test_neither_threads_nor_the_order_of_words_matter(texts, pieces, threads, tmp_path):
    words = counted(texts[0]).sample(fraction=1, shuffle=True, seed=int(threads))
    assert words["text"].str.len_chars().sum() > 60_000  # more than a block
    words.write_parquet(tmp_path / "words")
    script = (
        "import polars as pl; from vocabframe.learners.unigram import learn_unigram as learn;"
        f"learn(pl.read_parquet('words'), {SIZE}, alphabet={LETTERS[::-1]!a}).write_parquet('out')"
    )
    env = {**os.environ, "POLARS_MAX_THREADS": threads}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, check=True)
    assert pl.read_parquet(tmp_path / "out").equals(pieces)


@pytest.mark.parametrize("seed", range(4))
def test_each_place_leads_to_all_the_pieces_that_start_there(seed, monkeypatch):
    monkeypatch.setattr(candidates, "_SLICE", 50)
    chance, letters = random.Random(seed), "a\0\U0010ffff"
    texts = ["".join(chance.choices(letters, k=chance.randint(1, 9))) for _ in range(60)]
    given = list(dict.fromkeys([*texts[:30], *letters]))
    found = candidates.number_pieces(pl.Series(texts[20:]), given)
    assert found.texts(np.arange(1, len(found))) == given

    rests = [text[at:] for text in [*texts[20:], *given] for at in range(len(text) + 1)]
    for rest, number in zip(rests, found.longest, strict=True):
        for piece in sorted(filter(rest.startswith, given), key=len, reverse=True):
            assert given[number - 1] == piece
            number = found.shorter[number]
        assert number == candidates.NOTHING


@pytest.fixture(scope="module")
def sentencepiece(pieces):
    from sentencepiece import SentencePieceProcessor
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model = ModelProto()
    model.normalizer_spec.add_dummy_prefix = model.normalizer_spec.remove_extra_whitespaces = False
    model.pieces.add(piece="<unk>", type="UNKNOWN")
    for text, score in pieces.iter_rows():
        model.pieces.add(piece=text, score=score)
    return SentencePieceProcessor(model_proto=model.SerializeToString())


@pytest.mark.peer
def test_sentencepiece_cuts_a_long_text_as_tokenizers_does(texts, pieces, sentencepiece):
    """It adds 32-bit floats over the whole text, and the runs of "a" are full of ties."""
    assert sentencepiece.encode(texts[1]) == tokenizer_of(pieces).encode(texts[1]).ids


@pytest.mark.peer
def test_sampling_varies_more_as_alpha_falls(texts, sentencepiece):
    from sentencepiece import set_random_generator_seed

    set_random_generator_seed(0)
    text = texts[1][:20_000]
    hot, warm = (sentencepiece.encode(text, enable_sampling=True, alpha=a) for a in (0.1, 1))
    best = sentencepiece.encode(text)
    assert len(best) < len(warm) < 1.05 * len(best) and len(hot) > 1.2 * len(best)
    assert sentencepiece.decode(hot) == text.replace("▁", " ")
