"""Results to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from vocabframe.errors import Message, UsageError, spelled, system_reason
from vocabframe.settings import given
from vocabframe.settings.jobs import Flags, Job
from vocabframe.show.text import printable


@dataclass
class Console:
    flags: Flags
    notices: list[dict[str, Any]] = field(default_factory=list)

    def show(self, facts: Mapping[str, Any], text: str, error: Exception | None = None) -> None:
        """Print a command's result: `facts` under --json, else `text`.

        The `error` of a failed gate joins the facts. The caller reports it, and returns 1.
        """
        if self.flags.json:
            failure = {"error": described(error)} if error else {}
            print(json.dumps({**facts, "notices": self.notices, **failure}, indent=2, default=str))
        elif not self.flags.quiet:
            print(printable(text))

    def notice(self, warning: Exception, *_: Any, **__: Any) -> None:
        """Takes the place of `warnings.showwarning`."""
        self.notices.append(described(warning))
        if not self.flags.quiet:
            to_stderr(f"notice: {self.notices[-1]['message']}")

    def fail(self, error: Exception) -> None:
        to_stderr(f"error: {described(error)['message']}")
        if self.flags.json:
            with suppress(OSError):  # standard output may be the very thing that failed
                self.show({}, "", error)


def to_stderr(message: str) -> None:
    clear = "\r\x1b[K" if sys.stderr.isatty() else ""  # of the progress line
    sys.stderr.write(f"{clear}{printable(message)}\n")  # in one piece, as progress may cut in


def described(error: Exception) -> dict[str, Any]:
    """An error or a notice as --json has it."""
    if isinstance(error, Message):
        message = spelled(error.words, as_flags=True)
        return given(
            {"kind": error.kind, "message": message, "file": error.file, "line": error.line}
        )
    if isinstance(error, OSError):
        file = None if error.filename is None else str(error.filename)
        message = f"{file or 'input or output'}: {system_reason(error)}."
        return given({"kind": "system", "message": message, "file": file})
    if isinstance(error, MemoryError):
        return {"kind": "memory", "message": "Out of memory. Pass a lower --memory-limit."}
    return {"kind": "library", "message": str(error)}


def need_corpus(job: Job) -> None:
    if not job.given.keys() & {"source", "manifest"}:
        raise UsageError("give a SOURCE or a --manifest")
