"""Arrays, columns, matrices and lists of tokens."""

import sys

import numpy as np
import polars as pl
import pytest
from support import CORPUS, words

import vocabframe as vf


@pytest.fixture
def tokenizer(letters):
    return vf.Tokenizer(letters)


def test_tokenize(tokenizer, foreign):
    assert tokenizer.tokenize("b z a") == ["b", "<unk>", "a"]
    assert vf.Tokenizer(foreign).tokenize("a</s>", allow_special=True) == ["▁", "a", "</s>"]


def test_padding_and_truncation_keep_the_marks(tokenizer, any_block):
    batch = tokenizer.encode_padded(["a b c a", "", "<pad>"], max_length=4, eos=True)
    assert batch["input_ids"].tolist() == [[2, 4, 5, 3], [2, 3, 0, 0], [2, 0, 3, 0]]
    assert batch["attention_mask"].tolist() == [[1, 1, 1, 1], [1, 1, 0, 0], [1, 1, 1, 0]]
    assert batch["input_ids"].dtype == batch["attention_mask"].dtype == np.int64
    whole = tokenizer.encode_padded(["c", "a b"], bos=False, pad_id=3)
    assert whole["input_ids"].tolist() == [[6, 3], [4, 5]]
    assert tokenizer.encode_padded([])["input_ids"].shape == (0, 0)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["a"], {"max_length": 1, "eos": True}, "max_length is 1"),
        (["a"], {"pad_id": 7}, "from 0 to 6"),
        (["a", None], {}, "NoneType cannot be encoded"),
        ([["a", "b"]], {}, "built from token records"),
        (pl.DataFrame({"text": ["a"]}), {}, "one of its columns"),
    ],
)
def test_what_cannot_be_padded(tokenizer, texts, options, message):
    with pytest.raises(vf.ConfigError, match=message):
        tokenizer.encode_padded(texts, **options)


def test_lists_of_tokens():
    cut = vf.Tokenizer(vf.build(records=pl.DataFrame({"text": ["New York", "is", "New York"]})))
    assert cut.encode(["is", "New", "<bos>", "New York"], eos=True) == [2, 5, 1, 1, 4, 3]
    column = cut.encode_column(pl.Series([None, ["is"], [], None, ["New York"]]), bos=False)
    assert column.to_list() == [None, [5], [], None, [4]]
    with pytest.raises(vf.ConfigError, match="Token 2 of a list is None"):
        cut.encode(["is", None])
    with pytest.warns(vf.VocabframeWarning, match="default scanner is assumed"):
        assert cut.encode_batch(["is", ["is"], "New"]) == [[2, 5], [2, 5], [2, 1]]


def test_stop_words_are_left_out_and_ngrams_refused():
    options = {"drop_kind": "space", "lowercase": True, "stop_words": ["The"]}
    vocabulary = vf.build(iter(["the tide"]), **options)
    assert vf.encode(vocabulary, "THE tide turns") == [2, 4, 1]
    assert vf.audit(vocabulary, iter(["THE tide turns"])).tokens == 2
    pairs = vf.build(iter(["a b"]), ngrams=2)
    for call in (lambda: vf.encode(pairs, "a"), lambda: vf.compare([pairs], on=[CORPUS])):
        with pytest.raises(vf.ConfigError, match="built with ngrams="):
            call()


def test_the_matrix_names_its_extra(tokenizer, monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.sparse", None)
    with pytest.raises(vf.MissingExtraError, match=r"\[sparse\]"):
        tokenizer.document_term_matrix(["a"])


@pytest.mark.peer
def test_the_matrix(tokenizer, foreign, any_block):
    matrix = tokenizer.document_term_matrix(pl.Series(["c a z a", None, "b"]))
    assert matrix.toarray().tolist() == [[0, 0, 0, 0, 2, 0, 1], [0] * 7, [0, 0, 0, 0, 0, 1, 0]]
    assert matrix.nnz == 3 and matrix.indices.dtype == np.int32  # as scikit-learn's trees need
    assert tokenizer.document_term_matrix([]).shape == (0, 7)
    pieces = vf.Tokenizer(foreign).document_term_matrix(["a ab"])
    assert pieces.toarray().tolist() == [[0, 0, 0, 2, 2, 1, 0, 0, 0, 0]]


@pytest.mark.peer
def test_the_matrix_of_lists_has_their_ngrams():
    records = pl.DataFrame({"text": [["a", "of", "b"]]})
    vocabulary = vf.build(records=records, stop_words=["of"], ngrams=2, adjacent=False)
    matrix = vf.Tokenizer(vocabulary).document_term_matrix([["a", "of", "b", "a"], None, ["b"]])
    columns = [vocabulary.token_to_id[text] for text in ("a", "b", "a b")]
    assert matrix[:, columns].toarray().tolist() == [[2, 1, 1], [0, 0, 0], [0, 1, 0]]


@pytest.mark.peer
@pytest.mark.parametrize("longest", [1, 2, 3])
def test_the_matrix_is_that_of_countvectorizer(longest):
    from sklearn.feature_extraction.text import CountVectorizer

    texts, stop = [words(seed, seed, 300).title() for seed in range(80)], ["ba", "bb"]
    options = {"pattern": r"\b\w\w+\b", "lowercase": True, "stop_words": stop, "ngrams": longest}
    vocabulary = vf.build(iter(texts[:50]), adjacent=False, **options)
    theirs = CountVectorizer(stop_words=stop, ngram_range=(1, longest)).fit(texts[:50])
    columns = [vocabulary.token_to_id[text] for text in theirs.get_feature_names_out()]
    ours, expected = vf.Tokenizer(vocabulary).document_term_matrix(texts), theirs.transform(texts)
    assert (ours[:, columns] != expected).nnz == 0 and ours.sum() == expected.sum()
