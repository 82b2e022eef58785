"""Exact, reproducible and inspectable token vocabularies from large text corpora."""

import functools
import importlib
from typing import TYPE_CHECKING, Any

from vocabframe import stored  # noqa: F401  (old pickles need it loaded)

if TYPE_CHECKING:  # "as" marks each as public
    from vocabframe.counts.counts import Counts as Counts
    from vocabframe.counts.counts import load_counts as load_counts
    from vocabframe.encoding.api import decode as decode
    from vocabframe.encoding.api import encode as encode
    from vocabframe.encoding.exports import export as export
    from vocabframe.encoding.tokenizer import Tokenizer as Tokenizer
    from vocabframe.errors import ArtifactError as ArtifactError
    from vocabframe.errors import ConfigError as ConfigError
    from vocabframe.errors import CorpusError as CorpusError
    from vocabframe.errors import GateError as GateError
    from vocabframe.errors import MissingExtraError as MissingExtraError
    from vocabframe.errors import VocabframeError as VocabframeError
    from vocabframe.errors import VocabframeWarning as VocabframeWarning
    from vocabframe.formats.formats import TokenizerSpec as TokenizerSpec
    from vocabframe.inspection.audit import audit as audit
    from vocabframe.inspection.compare import compare as compare
    from vocabframe.inspection.contexts import contexts as contexts
    from vocabframe.inspection.diff import diff as diff
    from vocabframe.inspection.explain import explain as explain
    from vocabframe.inspection.keywords import keywords as keywords
    from vocabframe.inspection.plot import plot as plot
    from vocabframe.inspection.report import report as report
    from vocabframe.inspection.score import score as score
    from vocabframe.inspection.sizes import sizes as sizes
    from vocabframe.inspection.trends import trends as trends
    from vocabframe.inspection.verify import verify as verify
    from vocabframe.methods import load as load
    from vocabframe.methods.frequency.api import build as build
    from vocabframe.methods.frequency.api import count as count
    from vocabframe.methods.frequency.api import token_records as token_records
    from vocabframe.methods.frequency.vectorizer import Vectorizer as Vectorizer
    from vocabframe.methods.grow.api import grow as grow
    from vocabframe.methods.grow.tuning import tune as tune
    from vocabframe.methods.train.api import bpe as bpe
    from vocabframe.methods.train.api import harris as harris
    from vocabframe.methods.train.api import retrain as retrain
    from vocabframe.methods.train.api import unigram as unigram
    from vocabframe.methods.train.api import wordpiece as wordpiece
    from vocabframe.methods.trim.api import trim as trim
    from vocabframe.methods.trim.selection import CORPUS as CORPUS
    from vocabframe.methods.trim.selection import DEPENDENCY as DEPENDENCY
    from vocabframe.methods.trim.selection import STRUCTURAL as STRUCTURAL
    from vocabframe.methods.trim.selection import Selection as Selection
    from vocabframe.methods.trim.selection import SelectionConfig as SelectionConfig
    from vocabframe.methods.trim.selection import select_tokens as select_tokens
    from vocabframe.result import Vocabulary as Vocabulary

__version__ = "0.4.0"

# Imported on first use: `--help` needs none of it, and `--threads` must be set before Polars loads.
_HOMES = {
    "errors": (
        *("VocabframeError", "VocabframeWarning", "ArtifactError", "ConfigError", "CorpusError"),
        *("GateError", "MissingExtraError"),
    ),
    "result": ("Vocabulary",),
    "counts.counts": ("Counts", "load_counts"),
    "formats.formats": ("TokenizerSpec",),
    "methods": ("load",),
    "methods.frequency.api": ("build", "count", "token_records"),
    "methods.frequency.vectorizer": ("Vectorizer",),
    "methods.train.api": ("bpe", "harris", "retrain", "unigram", "wordpiece"),
    "methods.trim.api": ("trim",),
    "methods.trim.selection": (
        *("CORPUS", "DEPENDENCY", "STRUCTURAL"),
        *("Selection", "SelectionConfig", "select_tokens"),
    ),
    "methods.grow.api": ("grow",),
    "methods.grow.tuning": ("tune",),
    "encoding.api": ("decode", "encode"),
    "encoding.tokenizer": ("Tokenizer",),
    "encoding.exports": ("export",),
    **{f"inspection.{name}": (name,) for name in ("audit", "compare", "diff", "score", "verify")},
    **{f"inspection.{name}": (name,) for name in ("explain", "plot", "report", "sizes")},
    **{f"inspection.{name}": (name,) for name in ("contexts", "keywords", "trends")},
}
if not TYPE_CHECKING:
    __all__ = sorted(name for names in _HOMES.values() for name in names)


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
    return list(globals()["__all__"])
