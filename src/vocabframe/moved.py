"""Where the classes in the pickles of release 0.1.0 are now."""

import importlib
import sys
from types import ModuleType
from typing import Any

_CODECS = ("Backend", "FrequencyCodec", "HarrisCodec", "TrimmedCodec")
_MOVED = {
    "coding.codecs": dict.fromkeys(_CODECS, "moved:Remains"),
    "inspection.why": {"Explanation": "methods.explanation:Explanation"},
    "trimming.result": {"Savings": "checkpoint.original:Savings"},
    "trimming.selection": {"Selection": "methods.trim.selection:Selection"},
    "trimming.verification": {"Verification": "subword.comparing:Comparison"},
}


class Remains:
    """Holds the attributes of a class that is gone."""

    def __init__(self, *_: Any) -> None: ...


class _Gone(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if not (home := _MOVED[self.__name__.partition(".")[2]].get(name)):
            raise AttributeError(name)
        module, _, name = home.partition(":")
        return getattr(importlib.import_module(f"vocabframe.{module}"), name)


def register() -> None:
    sys.modules.update({f"vocabframe.{old}": _Gone(f"vocabframe.{old}") for old in _MOVED})
