"""Exact, reproducible and inspectable token vocabularies from large text corpora."""

import functools
import importlib
from typing import TYPE_CHECKING, Any

from vocabframe import stored  # noqa: F401  (old pickles need it loaded)
from vocabframe.errors import (
    ArtifactError,
    ConfigError,
    CorpusError,
    GateError,
    MissingExtraError,
    VocabframeError,
    VocabframeWarning,
)

if TYPE_CHECKING:
    from vocabframe.counts.counts import Counts, load_counts
    from vocabframe.encoding.api import decode, encode
    from vocabframe.encoding.exports import export
    from vocabframe.encoding.tokenizer import Tokenizer
    from vocabframe.formats.public import TokenizerSpec
    from vocabframe.inspection.audit import audit
    from vocabframe.inspection.compare import compare
    from vocabframe.inspection.contexts import contexts
    from vocabframe.inspection.diff import diff
    from vocabframe.inspection.explain import explain
    from vocabframe.inspection.keywords import keywords
    from vocabframe.inspection.plot import plot
    from vocabframe.inspection.report import report
    from vocabframe.inspection.score import score
    from vocabframe.inspection.sizes import sizes
    from vocabframe.inspection.trends import trends
    from vocabframe.inspection.verify import verify
    from vocabframe.methods import load
    from vocabframe.methods.frequency.api import build, count, token_records
    from vocabframe.methods.frequency.vectorizer import Vectorizer
    from vocabframe.methods.grow.api import grow
    from vocabframe.methods.grow.tuning import tune
    from vocabframe.methods.train.api import bpe, harris, retrain, unigram, wordpiece
    from vocabframe.methods.trim.api import trim
    from vocabframe.methods.trim.selection import (
        CORPUS,
        DEPENDENCY,
        STRUCTURAL,
        Selection,
        SelectionConfig,
        select_tokens,
    )
    from vocabframe.result import Vocabulary

__version__ = "0.3.0"

__all__ = [
    "CORPUS",
    "DEPENDENCY",
    "STRUCTURAL",
    "ArtifactError",
    "ConfigError",
    "CorpusError",
    "Counts",
    "GateError",
    "MissingExtraError",
    "Selection",
    "SelectionConfig",
    "Tokenizer",
    "TokenizerSpec",
    "Vectorizer",
    "VocabframeError",
    "VocabframeWarning",
    "Vocabulary",
    "audit",
    "bpe",
    "build",
    "compare",
    "contexts",
    "count",
    "decode",
    "diff",
    "encode",
    "explain",
    "export",
    "grow",
    "harris",
    "keywords",
    "load",
    "load_counts",
    "plot",
    "report",
    "retrain",
    "score",
    "select_tokens",
    "sizes",
    "token_records",
    "trends",
    "trim",
    "tune",
    "unigram",
    "verify",
    "wordpiece",
]

# Imported on first use: `--help` needs none of it, and `--threads` must be set before Polars loads.
_HOMES = {
    "result": ("Vocabulary",),
    "counts.counts": ("Counts", "load_counts"),
    "methods": ("load",),
    "methods.frequency.api": ("build", "count", "token_records"),
    "methods.frequency.vectorizer": ("Vectorizer",),
    **{f"methods.{name}.api": (name,) for name in ("trim", "grow")},
    "methods.grow.tuning": ("tune",),
    "inspection.score": ("score",),
    "methods.train.api": ("bpe", "harris", "retrain", "unigram", "wordpiece"),
    "methods.trim.selection": (
        "CORPUS",
        "DEPENDENCY",
        "STRUCTURAL",
        "Selection",
        "SelectionConfig",
        "select_tokens",
    ),
    "formats.public": ("TokenizerSpec",),
    "encoding.api": ("decode", "encode"),
    "encoding.tokenizer": ("Tokenizer",),
    "inspection.trends": ("trends",),
    "encoding.exports": ("export",),
    **{
        f"inspection.{name}": (name,)
        for name in "audit compare contexts diff explain keywords plot report sizes verify".split()  # noqa: SIM905
    },
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            found = getattr(importlib.import_module(f"vocabframe.{module}"), name)
            is_plain = isinstance(found, type | str) or name in ("encode", "decode")
            return globals().setdefault(name, found if is_plain else _public(found))
    raise AttributeError(f"module 'vocabframe' has no attribute {name!r}")


def _public(function: Any) -> Any:
    """The function, refusing to hang after a fork."""
    from vocabframe.engine.forks import refuse_if_forked

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        refuse_if_forked()
        return function(*arguments, **keywords)

    call.__module__ = __name__  # where pickle finds it
    return call


def __dir__() -> list[str]:
    return __all__
