"""One line on standard error: bytes read, rate and time left."""

import sys
import time

from vocabframe.display import byte_size


class Progress:
    """`total` is None where the size is not known, as on standard input."""

    def __init__(self, total: int | None, *, shown: bool) -> None:
        self._total, self._shown = total, shown
        self._done = 0
        self._start = time.monotonic()
        self._drawn = 0.0

    def advance(self, size: int) -> None:
        self._done += size
        if self._shown and (now := time.monotonic()) - self._drawn > 0.2:
            self._drawn = now
            self._draw(self._line(now - self._start))

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._drawn:
            self._draw("")

    def _line(self, seconds: float) -> str:
        rate = self._done / max(seconds, 1e-3)
        if not self._total or not rate:
            return f"{byte_size(self._done)}  {byte_size(rate)}/s"
        minutes, rest = divmod(round(max(self._total - self._done, 0) / rate), 60)
        return (
            f"{byte_size(self._done)} of {byte_size(self._total)}  "
            f"{byte_size(rate)}/s  {minutes}:{rest:02} left"
        )

    @staticmethod
    def _draw(line: str) -> None:
        print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
