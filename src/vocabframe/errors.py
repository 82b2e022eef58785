"""The errors and notices that a user can meet."""

import importlib
import os
import warnings
from typing import Any

from vocabframe.flags import for_caller


class VocabframeError(Exception):
    """Base of every error that is about the input and not about a fault in vocabframe."""

    def __str__(self) -> str:
        return for_caller(super().__str__())


class ConfigError(VocabframeError):
    """A setting is unknown, out of range or at odds with another."""


class CorpusError(VocabframeError):
    """A source is missing or cannot be read as asked."""


class ArtifactError(VocabframeError):
    """A stored result is missing, damaged or too new, or cannot be written."""


class GateError(VocabframeError):
    """The input was read, and fails a check or a limit that it was held to."""


class MissingExtraError(VocabframeError):
    """An optional feature's libraries are not installed."""


class VocabframeWarning(UserWarning):
    """Something was passed over, repaired or adjusted, and the work went on."""


def notify(message: str) -> None:
    warnings.warn(for_caller(message), VocabframeWarning, stacklevel=2)


def why(error: Exception) -> str:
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
