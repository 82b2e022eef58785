"""Exact, reproducible and inspectable token vocabularies from large text corpora."""

import functools
import importlib
from typing import TYPE_CHECKING, Any

from vocabframe import moved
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
    from vocabframe.artifacts import Counts, Vocabulary, load_counts
    from vocabframe.coding.api import Tokenizer, decode, encode
    from vocabframe.coding.exports import export
    from vocabframe.inspection.auditing import audit
    from vocabframe.inspection.charts import plot
    from vocabframe.inspection.comparison import diff
    from vocabframe.inspection.concordance import contexts
    from vocabframe.inspection.explanation import explain
    from vocabframe.inspection.keyness import keywords
    from vocabframe.inspection.reporting import report
    from vocabframe.inspection.side_by_side import compare
    from vocabframe.inspection.sizing import sizes
    from vocabframe.inspection.verification import verify
    from vocabframe.methods import load
    from vocabframe.methods.bpe.api import bpe
    from vocabframe.methods.frequency.api import build, count, token_records
    from vocabframe.methods.grow.api import grow
    from vocabframe.methods.harris.api import harris
    from vocabframe.methods.trim.api import trim
    from vocabframe.methods.trim.selection import Selection, SelectionConfig, select_tokens
    from vocabframe.subword.spec import TokenizerSpec

__version__ = "0.2.0"

__all__ = [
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
    "select_tokens",
    "sizes",
    "token_records",
    "trim",
    "verify",
]

# Imported on first use: `--help` needs none of it, and `--threads` must be set before Polars loads.
_HOMES = {
    "artifacts": ("Counts", "Vocabulary", "load_counts"),
    "methods": ("load",),
    "methods.trim.selection": ("Selection", "SelectionConfig", "select_tokens"),
    "subword.spec": ("TokenizerSpec",),
    "coding.exports": ("export",),
    "methods.frequency.api": ("build", "count", "token_records"),
    "coding.api": ("Tokenizer", "decode", "encode"),
    "inspection.auditing": ("audit",),
    "inspection.charts": ("plot",),
    "inspection.comparison": ("diff",),
    "inspection.concordance": ("contexts",),
    "inspection.keyness": ("keywords",),
    "inspection.explanation": ("explain",),
    "inspection.reporting": ("report",),
    "inspection.side_by_side": ("compare",),
    "inspection.sizing": ("sizes",),
    "inspection.verification": ("verify",),
    "methods.bpe.api": ("bpe",),
    "methods.harris.api": ("harris",),
    "methods.grow.api": ("grow",),
    "methods.trim.api": ("trim",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            found = getattr(importlib.import_module(f"vocabframe.{module}"), name)
            is_plain = isinstance(found, type) or name in ("encode", "decode")
            return globals().setdefault(name, found if is_plain else _public(found))
    raise AttributeError(f"module 'vocabframe' has no attribute {name!r}")


def _public(function: Any) -> Any:
    """The function, refusing to hang after a fork."""
    from vocabframe.forks import refuse_if_stranded

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        refuse_if_stranded()
        return function(*arguments, **keywords)

    call.__module__ = __name__  # where pickle finds it
    return call


def __dir__() -> list[str]:
    return __all__


moved.register()
