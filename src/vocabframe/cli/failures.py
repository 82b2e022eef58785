"""A failure as a script sees it: the `error` of --json."""

import os
import re
from typing import Any

from vocabframe import errors

_KINDS = {
    errors.GateError: "gate",
    errors.ConfigError: "config",
    errors.CorpusError: "corpus",
    errors.ArtifactError: "artifact",
    errors.MissingExtraError: "missing_extra",
    OSError: "system",
    MemoryError: "memory",
}
# Messages begin with their place, as in "news/17.txt, line 3: ".
_PLACE = re.compile(r"((?:(?!: ).)+?), (?:line (\d+)|row \d+): ")
_SUBJECT = re.compile(r"(.+?)(: No such file|: | is | has | lists | matches no | was )")
_ABSENT = (": No such file", " matches no ")
_IN_TOML = re.compile(r"\(at line (\d+), column")


def message_of(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename or 'input or output'}: {errors.why(error)}."
    if isinstance(error, MemoryError):
        return "Out of memory. Pass a lower --memory-limit."
    return str(error)


def described(error: Exception) -> dict[str, Any]:
    """Its `kind` and `message`, and its `file` and `line` where they are known."""
    kind = next((name for base, name in _KINDS.items() if isinstance(error, base)), "input")
    message = message_of(error)
    return {"kind": kind, "message": message} | ({} if kind == "gate" else _place(message))


def _place(message: str) -> dict[str, Any]:
    if found := _PLACE.match(message):
        return {"file": found[1]} | ({"line": int(found[2])} if found[2] else {})
    found = _SUBJECT.match(message)
    if not found or not (found[2] in _ABSENT or os.path.lexists(found[1])):
        return {}
    line = _IN_TOML.search(message)
    return {"file": found[1]} | ({"line": int(line[1])} if line else {})
