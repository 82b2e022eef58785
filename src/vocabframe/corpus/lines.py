"""A window on a file's lines, for a reader that must look ahead."""

import re
from collections.abc import Iterable

from vocabframe.corpus.plain import line_blocks
from vocabframe.corpus.reading import Reading, line_ends
from vocabframe.corpus.streams import CutOffError

LOOK_LINES, LOOK_BYTES = 200, 2**22  # how far a guess looks ahead
LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)")


class Lines:
    """`data` holds whole lines, each with its end, and `line` begins at `at`."""

    def __init__(self, blocks: Iterable[bytes], reading: Reading) -> None:
        self._blocks = line_blocks(blocks, reading)
        self._cut_off: CutOffError | None = None
        self._next = 1  # the line after the window
        self.data, self.at, self.line = b"", 0, 1
        self.dropped = 0  # the last line that was too long, and stands as a blank one

    def extend(self, size: int = 1) -> bool:
        """Forget what is before `at`, and add at least `size` bytes, or what is left."""
        parts = []
        try:
            while size > 0 and (found := next(self._blocks, None)):
                first, block = found
                if first > self._next:
                    parts.append(b" \n" * (first - self._next))
                    self.dropped = first - 1
                parts.append(block if block.endswith((b"\n", b"\r")) else block + b"\n")
                self._next, size = first + line_ends(parts[-1]), size - len(block)
        except CutOffError as error:  # belongs after the rows that came before it
            self._cut_off = error
        if parts:
            self.data, self.at = b"".join([memoryview(self.data)[self.at :], *parts]), 0
        return bool(parts)

    def has_more(self) -> bool:
        if self.at < len(self.data) or self.extend():
            return True
        if self._cut_off:
            raise self._cut_off
        return False

    def take(self) -> bytes:
        found = LINE.match(self.data, self.at) if self.has_more() else None
        self.at, self.line = found.end() if found else self.at, self.line + 1
        return found[0] if found else b""

    def ahead(self) -> list[bytes]:
        """The next lines, which stay to be taken."""
        lines: list[bytes] = []
        size = 0
        while len(lines) < LOOK_LINES and (size < LOOK_BYTES or len(lines) < 5):
            if not (found := LINE.match(self.data, self.at + size)):
                if not self.extend(size + 1):
                    break
                continue
            lines.append(found[0])
            size += len(found[0])
        return lines
