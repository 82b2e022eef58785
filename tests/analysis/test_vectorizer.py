import pickle

import numpy as np
import polars as pl
import pytest
from support import CORPUS, quietly, words

import vocabframe as vf

pytestmark = pytest.mark.peer

TEXTS = ["good tea", "good good cake", "bad tea", "bad bad bad", "good", "bad cake"]
LABELS = [1, 1, 0, 0, 1, 0]


def test_columns_by_hand():
    vectorizer = vf.Vectorizer(scanner="whitespace", drop_kind="space")
    with quietly():
        matrix = vectorizer.fit_transform(iter(["b a b <pad>", None, float("nan"), "c b"]))
    assert vectorizer.get_feature_names_out().tolist() == ["b", "a", "c"]
    assert vectorizer.vocabulary_ == {"b": 0, "a": 1, "c": 2}
    assert matrix.toarray().tolist() == [[2, 1, 0], [0, 0, 0], [0, 0, 0], [1, 0, 1]]
    assert vectorizer.transform(["c new c"]).toarray().tolist() == [[0, 0, 2]]
    assert vectorizer.transform([]).shape == (0, 3)
    assert vectorizer.fit(["z"]).transform(["z b"]).toarray().tolist() == [[1]]


@pytest.mark.parametrize("batch", [2**22, 30_000])
def test_the_matrix_is_count_vectorizers_and_has_no_limit(monkeypatch, batch):
    from sklearn.feature_extraction.text import CountVectorizer

    monkeypatch.setattr("vocabframe.methods.frequency.vectorizer._BATCH", batch)
    texts = words(1, 45_000).upper().splitlines()
    theirs = CountVectorizer(ngram_range=(1, 3), stop_words=["bc"])
    ours = vf.Vectorizer(ngrams=np.int64(3), stop_words=["bc"])
    expected, found = theirs.fit_transform(texts[9:]), ours.fit_transform(texts[9:])
    columns = [theirs.vocabulary_[text] for text in ours.get_feature_names_out()]
    assert found.shape == expected.shape and found.shape[1] > 50_000
    assert (found != expected[:, columns]).nnz == 0
    assert (ours.transform(texts[:9]) != theirs.transform(texts[:9])[:, columns]).nnz == 0


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ngram_range": (2, 3), "stop_words": "english"},
        {"min_df": 2, "max_df": 0.29, "lowercase": False},
        {"min_df": 0.03, "max_df": np.int64(7)},
        {"max_features": 3},
    ],
    ids=str,
)
def test_it_takes_count_vectorizers_place(options):
    from sklearn.feature_extraction.text import CountVectorizer

    texts = "".join(path.read_text("utf-8") for path in sorted(CORPUS.iterdir())).split(".")
    texts += ["ΟΔΟΣ x² İz e\u0301te\u0301 a_b don't किताब ภาษาไทย 東京 ﬁn"] * 2
    ours, theirs = vf.Vectorizer(**options).fit(texts), CountVectorizer(**options).fit(texts)
    assert set(ours.vocabulary_) == set(theirs.vocabulary_)
    columns = [theirs.vocabulary_[text] for text in ours.vocabulary_]
    for some in (texts[:3], texts[-1:], texts * 20):
        assert (ours.transform(some) != theirs.transform(some)[:, columns]).nnz == 0


def test_words_and_stems_take_the_place_of_the_pattern():
    vectorizer = vf.Vectorizer(words=True, stem="english").fit(["A dog's dogs, don't"])
    assert vectorizer.vocabulary_ == {"dog": 0, "a": 1, "don't": 2}
    assert vectorizer.transform(["DOGS"]).toarray().tolist() == [[1, 0, 0]]
    with pytest.raises(ValueError, match="min_df and min_docs set the same"):
        vf.Vectorizer(min_df=1, min_docs=1).fit(TEXTS)


def test_any_column_is_documents_and_never_paths():
    import pandas as pd
    import pyarrow as pa

    path = str(CORPUS / "harbour.txt")
    for kind in (list, tuple, np.array, pd.Series, pl.Series, pa.array):
        vectorizer = vf.Vectorizer(scanner="whitespace")
        assert vectorizer.fit_transform(kind([path, path])).toarray().tolist() == [[1], [1]]
    for column in (pd.Series([path, None]), pd.Series([path, None], dtype="string")):
        assert vectorizer.transform(column).toarray().tolist() == [[1], [0]]
        assert vf.Tokenizer(vectorizer.result_).document_term_matrix(column)[1].nnz == 0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("a text", "in a list"),
        (pl.DataFrame({"text": ["a"]}), "one of its columns"),
        (["a", CORPUS], "Document 2 is of type"),
        (["\ud800"], "surrogate"),
        ([], "No type is left"),
    ],
)
def test_what_is_no_documents_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        vf.Vectorizer().fit(given)


def test_it_is_an_estimator():
    from sklearn.base import clone
    from sklearn.exceptions import NotFittedError
    from sklearn.utils import estimator_checks as checks

    vectorizer = vf.Vectorizer(min_count=2, drop_kind=["space"])
    for check in (
        checks.check_estimator_cloneable,
        checks.check_estimator_repr,
        checks.check_valid_tag_types,
        checks.check_mixin_order,
        checks.check_no_attributes_set_in_init,
        checks.check_do_not_raise_errors_in_init_or_set_params,
        checks.check_parameters_default_constructible,
        checks.check_get_params_invariance,
        checks.check_set_params,
    ):
        check("Vectorizer", vectorizer)
    expected = vectorizer.fit_transform(TEXTS).toarray()
    assert (pickle.loads(pickle.dumps(vectorizer)).transform(TEXTS).toarray() == expected).all()
    assert repr(clone(vectorizer)) == "Vectorizer(drop_kind=['space'], min_count=2)"
    with pytest.raises(NotFittedError):
        clone(vectorizer).transform(TEXTS)
    with pytest.raises(vf.ConfigError, match="Did you mean ngrams"):
        vf.Vectorizer(ngram=2)


def test_a_grid_search_in_two_processes():
    from sklearn.model_selection import GridSearchCV
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    pipeline = make_pipeline(
        vf.Vectorizer(pattern=r"\w+", adjacent=True, ngrams=1), MultinomialNB()
    )
    pipeline.fit(TEXTS, LABELS)  # so that this process has Polars' threads
    grid = {"vectorizer__ngrams": [1, 2]}
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2, error_score="raise").fit(TEXTS, LABELS)
    assert search.predict(["good", "bad"]).tolist() == [1, 0]
