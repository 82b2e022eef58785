"""The errors and notices that a user can meet. Each holds its facts, and is put into words last.

CorpusError(Place("a.txt", 3), ": bad byte. Pass ", Flag("on_error", "skip"), ".")

the command   a.txt, line 3: bad byte. Pass --on-error skip.
Python        a.txt, line 3: bad byte. Pass on_error="skip".
"""

import importlib
import json
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Place:
    """The file that a message is about, and perhaps its line or row."""

    file: object
    number: int | None = None
    unit: str = "line"

    def spelled(self, as_flags: bool) -> str:
        return f"{self.file}, {self.unit} {self.number}" if self.number else str(self.file)


@dataclass(frozen=True)
class Flag:
    """An option that a message names, perhaps with the value to give it."""

    name: str
    value: bool | float | str | tuple[str, ...] | None = None

    def spelled(self, as_flags: bool) -> str:
        value, flag = self.value, self.name.replace("_", "-")
        if not as_flags:
            as_python = (
                repr(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)
            )
            return f"{self.name}={'' if value is None else as_python}"
        if value is None or isinstance(value, bool):
            return f"--no-{flag}" if value is False else f"--{flag}"
        values = value if isinstance(value, tuple) else [value]
        return " ".join(f"--{flag} {each}" for each in values)


Words = str | Place | Flag | Exception | tuple["Words", ...]


def spelled(words: Words, as_flags: bool = False) -> str:
    parts = _parts(words)
    return "".join(p.spelled(as_flags) if isinstance(p, Place | Flag) else str(p) for p in parts)


def _parts(words: Words) -> Iterator[object]:
    if isinstance(words, tuple | Message):
        for each in words if isinstance(words, tuple) else words.words:
            yield from _parts(each)
    else:
        yield words


class Message(Exception):
    """What errors and notices share. Its `str` is for a caller in Python."""

    kind: str

    def __init__(self, *words: Words) -> None:
        super().__init__(spelled(words))
        self.words = words
        parts = list(_parts(words))
        place = next((part for part in parts if isinstance(part, Place)), None)
        self.file = str(place.file) if place else None
        self.line = place.number if place and place.unit == "line" else None
        self.options = tuple(dict.fromkeys(p.name for p in parts if isinstance(p, Flag)))


class VocabframeError(Message):
    """Base of every error that is about the input and not about a fault in vocabframe."""

    kind = "input"


class ConfigError(VocabframeError):
    """A setting is unknown, out of range or at odds with another."""

    kind = "config"


class UsageError(ConfigError, TypeError):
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


def notify(kind: str, *words: Words) -> None:
    notice = VocabframeWarning(*words)
    notice.kind = kind
    warnings.warn(notice, stacklevel=2)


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
