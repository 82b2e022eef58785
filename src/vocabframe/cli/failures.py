"""A failure as a script sees it: the `error` of --json."""

from typing import Any

from vocabframe.errors import Message, VocabframeError, spelled, system_reason
from vocabframe.settings import given


def message_of(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename or 'input or output'}: {system_reason(error)}."
    if isinstance(error, MemoryError):
        return "Out of memory. Pass a lower --memory-limit."
    return spelled(error, as_flags=True)


def described(error: Exception) -> dict[str, Any]:
    kind = "memory" if isinstance(error, MemoryError) else "system"
    place = {"file": error.file, "line": error.line} if isinstance(error, Message) else {}
    kind = error.kind if isinstance(error, VocabframeError) else kind
    return given({"kind": kind, "message": message_of(error), **place})
