"""The ways of choosing entries: a folder each, and the one table that names them."""

import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vocabframe.engine.forks import with_polars
from vocabframe.errors import ArtifactError
from vocabframe.methods.base import Method
from vocabframe.result import Vocabulary, loading
from vocabframe.settings import StrPath
from vocabframe.storage.parquet import damaged

# By the name that a result stores: a folder, and the class in its `method.py`.
METHODS = {
    "frequency": "frequency.Frequency",
    "bpe": "train.Bpe",
    "harris": "train.Harris",
    "trim": "trim.Trim",
    "grow": "grow.Grow",
    "retrain": "train.Retrain",
    "unigram": "train.Unigram",
    "wordpiece": "train.Wordpiece",
}


def method_named(name: str) -> type[Method]:
    if name not in METHODS:
        raise ArtifactError(
            f"This result was made by the method {name!r}, and this release knows only "
            f"{', '.join(METHODS)}. Upgrade vocabframe."
        )
    folder, kind = METHODS[name].split(".")
    method: type[Method] = getattr(importlib.import_module(f"{__name__}.{folder}.method"), kind)
    return method


def method_of(vocabulary: Vocabulary | StrPath) -> Method:
    vocabulary = as_vocabulary(vocabulary)
    return method_named(vocabulary.internal.header["method"])(vocabulary)


def as_vocabulary(vocabulary: Vocabulary | StrPath, private: StrPath | None = None) -> Vocabulary:
    if isinstance(vocabulary, Vocabulary):
        return vocabulary
    return with_polars(load, vocabulary, private)


def load(path: StrPath, private: StrPath | None = None) -> Vocabulary:
    """Open a result's folder, or its vocabulary.json or vocabulary.parquet alone.

    A tokenizer's counts come from the folder `private`, or else from PATH.private if it is there.
    """
    path = Path(path)
    if not loading.is_result(path) and not any(path.glob("vocabulary.*")):
        from vocabframe.formats.formats import refuse_foreign_tokenizer  # a build does without

        refuse_foreign_tokenizer(path)
    return checked(loading.read_result(path, columns_of, private), path)


def columns_of(name: str) -> Mapping[str, Any]:
    return method_named(name).columns


def checked(vocabulary: Vocabulary, path: Path) -> Vocabulary:
    if problem := next(method_of(vocabulary).problems(), None):
        raise damaged(path / "vocabulary.json" if path.is_dir() else path, problem)
    return vocabulary
