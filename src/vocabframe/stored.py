"""Where the classes in the pickles of earlier releases are now."""

import importlib
import sys
from types import ModuleType
from typing import Any

# A module that is gone, and the one that has its classes.
_MODULES = {
    "artifacts.counts": "counts.counts",
    "artifacts": "result",
    "coding": "encoding",
    "subword": "tokenizer",
    "artifacts.result": "result.result",
    "coding.api": "encoding.api",
    "coding.tokenizer": "encoding.tokenizer",
    "subword.spec": "tokenizer.spec",
    "subword.comparing": "tokenizer.comparing",
    "coding.codecs": "stored",
    "config": "settings",
    "counted": "settings.counted",
    "frozen": "settings.base",
    "inspection.auditing": "inspection.audit",
    "inspection.comparison": "inspection.diff",
    "inspection.side_by_side": "inspection.compare",
    "inspection.verification": "inspection.verify",
    "inspection.why": "methods.explanation",
    "subword.held_out": "tokenizer.comparing",
    "trimming.result": "model.original",
    "trimming.selection": "methods.trim.selection",
    "trimming.verification": "tokenizer.comparing",
}
_CLASSES = {
    **dict.fromkeys(("Backend", "FrequencyCodec", "HarrisCodec", "TrimmedCodec"), "Remains"),
    "Verification": "Verified",
}


class Remains:
    """Holds the attributes of a class that is gone."""

    def __init__(self, *_: Any) -> None: ...


class _Gone(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # tools that look through `sys.modules` must import nothing
            raise AttributeError(name)
        home = importlib.import_module(f"vocabframe.{_MODULES[self.__name__.partition('.')[2]]}")
        return getattr(home, name if hasattr(home, name) else _CLASSES.get(name, name))


def register() -> None:
    sys.modules.update({f"vocabframe.{old}": _Gone(f"vocabframe.{old}") for old in _MODULES})
