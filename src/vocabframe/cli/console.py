"""Results to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from vocabframe.errors import GateError, Message, spelled, system_reason
from vocabframe.settings import given
from vocabframe.settings.jobs import Flags
from vocabframe.show.text import printable

_MOST_FAILURES = 20  # that are printed


@dataclass
class Console:
    flags: Flags
    notices: list[dict[str, Any]] = field(default_factory=list)
    has_failed: bool = False

    def show(
        self,
        facts: Mapping[str, Any],
        text: str,
        failures: Sequence[str] = (),
        are_in_text: bool = False,
    ) -> None:
        """Print a command's result: `facts` under --json, else `text`. `failures` are of a gate."""
        shown = list(failures[:_MOST_FAILURES])
        if rest := len(failures) - len(shown):
            shown.append(f"{rest:,} more, which --json lists")
        if self.flags.json:
            error = {"error": described(GateError("; ".join(shown)))} if shown else {}
            print(json.dumps({**facts, "notices": self.notices, **error}, indent=2, default=str))
        elif not self.flags.quiet:
            print(printable(text))
        for failure in shown if self.flags.quiet or not are_in_text else ():
            to_stderr(f"failed: {failure}")
        self.has_failed = bool(failures)

    def notice(self, warning: Exception, *_: Any, **__: Any) -> None:
        """Takes the place of `warnings.showwarning`."""
        self.notices.append(described(warning))
        if not self.flags.quiet:
            to_stderr(f"notice: {self.notices[-1]['message']}")

    def fail(self, error: Exception) -> None:
        to_stderr(f"error: {described(error)['message']}")
        if self.flags.json:
            with suppress(OSError):  # standard output may be the very thing that failed
                self.show({"error": described(error)}, "")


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
