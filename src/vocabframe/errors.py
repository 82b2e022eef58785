"""The errors and notices that a user can meet. Each holds its facts, and is put into words last.

CorpusError(f"{Place('a.txt', 3)}: bad byte. Pass {Flag('on_error', 'skip')}.")

the command   a.txt, line 3: bad byte. Pass --on-error skip.
Python        a.txt, line 3: bad byte. Pass on_error="skip".
"""

import importlib
import json
import os
import re
import sys
import traceback
import warnings
from dataclasses import dataclass
from typing import Any

# An f-string keeps no objects, so `Place` and `Flag` put their fields in it, between lone
# surrogates, which no valid text holds. `Message` takes them out again.
_PLACE = re.compile("\ud800(.*?)\ud802([0-9]*)\ud802", re.DOTALL)  # file, line
_FLAG = re.compile("\ud801(.*?)\ud802(.*?)\ud802(.*?)\ud802", re.DOTALL)  # name, flag, keyword


@dataclass(frozen=True)
class Place:
    """The file that a message is about, and perhaps its line or row."""

    file: object
    number: int | None = None
    unit: str = "line"

    def __str__(self) -> str:
        line = self.number if self.number and self.unit == "line" else ""
        where = f", {self.unit} {self.number}" if self.number else ""
        return f"\ud800{self.file}\ud802{line}\ud802{where}"


@dataclass(frozen=True)
class Flag:
    """An option that a message names, perhaps with the value to give it."""

    name: str
    value: bool | float | str | tuple[str, ...] | None = None

    def __str__(self) -> str:
        return f"\ud801{self.name}\ud802{self.as_flag()}\ud802{self.as_keyword()}\ud802"

    def as_flag(self) -> str:
        value, flag = self.value, self.name.replace("_", "-")
        if value is None or isinstance(value, bool):
            return f"--no-{flag}" if value is False else f"--{flag}"
        values = value if isinstance(value, tuple) else [value]
        return " ".join(f"--{flag} {each}" for each in values)

    def as_keyword(self) -> str:
        if self.value is None or isinstance(self.value, bool):
            return f"{self.name}={'' if self.value is None else self.value}"
        return f"{self.name}={json.dumps(self.value, ensure_ascii=False)}"


def spelled(words: str, as_flags: bool = False) -> str:
    """The text to show for words that may hold a `Place` or a `Flag`."""
    return _FLAG.sub(r"\2" if as_flags else r"\3", _PLACE.sub(r"\1", words))


def words_of(error: Exception) -> str:
    """An error's message with its places and flags, to be a part of another message."""
    return error.words if isinstance(error, Message) else str(error)


class Message(Exception):
    """What errors and notices share. Its `str` is for a caller in Python."""

    kind: str

    def __init__(self, words: str) -> None:
        super().__init__(spelled(words))
        self.words = words
        place = _PLACE.search(words)
        self.file = place[1] if place else None
        self.line = int(place[2]) if place and place[2] else None
        self.options = tuple(dict.fromkeys(flag[1] for flag in _FLAG.finditer(words)))


class VocabframeError(Message):
    """Base of every error that is about the input and not about a fault in vocabframe."""

    kind = "input"


class ConfigError(VocabframeError):
    """A setting is unknown, out of range or at odds with another."""

    kind = "config"


class UsageError(ConfigError):
    """The command line is wrong, or a call lacks an argument."""

    kind = "usage"


class CorpusError(VocabframeError):
    """A source is missing or cannot be read as asked."""

    kind = "corpus"


class ArtifactError(VocabframeError):
    """A stored result is missing, damaged or too new, or cannot be written."""

    kind = "artifact"


class GateError(VocabframeError):
    """The input was read, and fails a check or a limit that it was held to."""

    kind = "gate"


class MissingExtraError(VocabframeError):
    """An optional feature's libraries are not installed."""

    kind = "missing_extra"


class VocabframeWarning(Message, UserWarning):
    """Something was passed over, repaired or adjusted, and the work went on."""

    kind = "other"


def notify(kind: str, words: str) -> None:
    notice = VocabframeWarning(words)
    notice.kind = kind
    warn(notice)


def warn(notice: Warning | str) -> None:
    """Point at the line that called vocabframe."""
    modules = [
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe())
    ]
    ours = [at for at, name in enumerate(modules) if name.partition(".")[0] == "vocabframe"]
    warnings.warn(notice, stacklevel=ours[-1] + 2)


def system_reason(error: Exception) -> str:
    """The system's own words for an error, which PyArrow wraps in others or leaves out."""
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return os.strerror(error.errno)
    return getattr(error, "strerror", None) or str(error)


def require(module: str, extra: str) -> Any:
    """Import a library that belongs to an extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which could not be imported ({error}). "
            f'In a clone of vocabframe, run: pip install ".[{extra}]"'
        ) from error
