"""`Vectorizer`: a build and a document-term matrix, as a step of a scikit-learn pipeline."""

import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from inspect import Parameter, Signature
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vocabframe import stored
from vocabframe.corpus.batches import as_texts
from vocabframe.engine.codec import is_missing, matrix
from vocabframe.engine.forks import is_forked, refuse_if_forked
from vocabframe.engine.threads import in_threads
from vocabframe.errors import ConfigError, require
from vocabframe.methods.frequency.api import build
from vocabframe.methods.frequency.codec import ScanCodec
from vocabframe.methods.frequency.method import Frequency
from vocabframe.settings import ScanConfig, VocabularyConfig, given
from vocabframe.settings.base import FrozenDict
from vocabframe.settings.building import BuildJob
from vocabframe.settings.checks import check_known, check_number, check_whole, plain
from vocabframe.settings.scanning import NO_LIMIT
from vocabframe.text.hashing import buffers

_NAMES = (*ScanConfig.options, *VocabularyConfig.options, "documents", "extend", "memory_limit")
_OPTIONS = [name for name in _NAMES if BuildJob.options[name].help]
# CountVectorizer's names, each with the option that it stands for.
_THEIRS = {
    "ngram_range": "ngrams",
    "min_df": "min_docs",
    "max_df": "max_doc_share",
    "max_features": "max_size",
}
_PARAMETERS = (*_OPTIONS, *_THEIRS)
_TOKEN = r"[\p{L}\p{N}_]{2,}"  # CountVectorizer's \b\w\w+\b, with \w as Python reads it
_BATCH = 2**22  # bytes of text, in which each distinct chunk is scanned once
_DERIVED = ("_codec", "vocabulary_")  # from the result, when first needed

_BASES: Any = ()
with suppress(ImportError):  # the class can be listed without it, and says so when it is called
    from sklearn.base import BaseEstimator, TransformerMixin

    _BASES = TransformerMixin, BaseEstimator


class _BadInput(ConfigError, ValueError):
    """scikit-learn expects a ValueError for input that a step cannot take."""


class Vectorizer(*_BASES):  # type: ignore[misc]
    """Documents to a sparse matrix of counts, with a column for each ordinary entry.

    By default the columns are CountVectorizer's, the commonest first. `ngram_range`, `min_df`,
    `max_df`, `max_features` and `stop_words="english"` mean what they do there, and the other
    parameters what they do in `build`. After `fit`, `result_` is the vocabulary, and `vocabulary_`
    maps texts to columns.
    """

    def __init__(self, **options: Any) -> None:
        require("sklearn", "sklearn")
        check_known(options, _PARAMETERS)
        for name in _PARAMETERS:
            setattr(self, name, options.get(name))

    def fit(self, X: Iterable[str | None], y: object = None) -> Self:
        """Build the vocabulary. Each item of `X` is a document, whatever it looks like."""
        return self._fit(_documents(X))

    def transform(self, X: Iterable[str | None]) -> Any:
        """A SciPy CSR matrix. Unknown tokens are not counted, and a null text is a row of zeros."""
        self._check_fitted()
        return self._transform(_documents(X))

    def fit_transform(self, X: Iterable[str | None], y: object = None) -> Any:
        documents = _documents(X)  # which may be there to read only once
        return self._fit(documents)._transform(documents)

    def _fit(self, documents: list[bytes | None]) -> Self:
        refuse_if_forked()
        texts = pl.Series("text", documents, pl.Binary).cast(pl.String)
        result = build(texts, **self._options(texts.count())) if texts.count() else None
        if result is None or result.frame["reserved"].all():
            raise _BadInput("No type is left to be a column. Give more text, or lower the limits.")
        for name in _DERIVED:
            self.__dict__.pop(name, None)
        self.result_, self._reserved = result, int(result.frame["reserved"].sum())
        return self

    def _options(self, documents: int) -> dict[str, Any]:
        """Those for `build`."""
        options = given({name: getattr(self, name) for name in _OPTIONS})
        for theirs, ours in _THEIRS.items():
            if (value := getattr(self, theirs)) is None:
                continue
            if ours in options:
                raise _BadInput(f"{theirs} and {ours} set the same thing. Give one of them.")
            if theirs == "max_features":
                reserved = BuildJob.of(options).reserved
                value = check_whole(theirs, value, 1) + len(reserved)
            elif theirs == "min_df":
                value = max(math.ceil(_in_documents(theirs, value, documents)), 1)
            elif theirs == "max_df":  # as a share that no rounding takes below the whole number
                most = math.floor(_in_documents(theirs, value, documents))
                value = min((most + 0.5) / max(documents, 1), 1)
            options[ours] = value
        if isinstance(words := options.get("stop_words"), str) and words == "english":
            lists = require("sklearn.feature_extraction.text", "sklearn")
            options["stop_words"] = words if os.path.isfile(words) else lists.ENGLISH_STOP_WORDS
        if options.get("extend") not in (None, "none"):  # which has its own settings
            return options
        if not (options.keys() & {"scanner", "pattern"} or options.get("words")):
            options["pattern"] = _TOKEN
        usual = {"lowercase": True, "normalize": "none", "adjacent": False, "max_size": NO_LIMIT}
        return usual | options

    def _transform(self, documents: list[bytes | None]) -> Any:
        texts, codec = as_texts([text or b"" for text in documents]), self._codec
        if texts.nbytes <= _BATCH:
            return matrix(codec, [codec.terms(texts)], self._reserved)
        starts = np.unique(buffers(texts)[1][:-1] // _BATCH, return_index=True)[1].tolist()
        batches = (texts[start:end] for start, end in pairwise([*starts, len(texts)]))
        each: Any = map if is_forked() else in_threads
        return matrix(codec, each(codec.terms, batches), self._reserved)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """The text of each column."""
        self._check_fitted()
        return np.array(list(self.vocabulary_), object)

    @cached_property
    def vocabulary_(self) -> Mapping[str, int]:
        texts = list(self.result_.token_to_id)[self._reserved :]
        return FrozenDict((text, column) for column, text in enumerate(texts))

    @cached_property
    def _codec(self) -> ScanCodec:
        return Frequency(self.result_).codec()

    def _check_fitted(self) -> None:
        if "result_" not in vars(self):
            require("sklearn.utils.validation", "sklearn").check_is_fitted(self, "result_")

    def __reduce__(self) -> tuple[Any, ...]:
        state = super().__getstate__()  # with the version of scikit-learn
        attributes = {name: v for name, v in state.items() if name not in _DERIVED}
        return stored.pickled(type(self), attributes=attributes)

    def __setstate__(self, state: stored.State) -> None:
        require("sklearn", "sklearn")
        super().__setstate__(stored.current("Vectorizer", state)["attributes"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _in_documents(name: str, limit: object, documents: int) -> float:
    """A float is a share of the documents, and an int a number of them."""
    if isinstance(limit := plain(limit), float):
        return check_number(name, limit) * documents
    return check_whole(name, limit, 1)


def _documents(texts: Any) -> list[bytes | None]:
    is_table = hasattr(texts, "columns") or getattr(texts, "ndim", 1) != 1
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable) or is_table:
        advice = "Give one of its columns." if is_table else "Put a single text in a list."
        raise _BadInput(f"Documents are needed, not one {type(texts).__name__}. {advice}")
    documents: list[bytes | None] = []
    for at, text in enumerate(texts.to_pylist() if hasattr(texts, "to_pylist") else texts, 1):
        if not isinstance(text, str) and not is_missing(text):
            raise _BadInput(f"Document {at} is of type {type(text).__name__}. Give each as a str.")
        try:
            documents.append(text.encode() if isinstance(text, str) else None)
        except UnicodeEncodeError:
            raise _BadInput(f"Document {at} holds half a surrogate pair. Mend its text.") from None
    return documents


# scikit-learn finds the parameters in the signature.
_SELF = Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)
_KEYWORDS = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in _PARAMETERS]
vars(Vectorizer.__init__)["__signature__"] = Signature([_SELF, *_KEYWORDS])
