"""Finds the records of a JSON array, or of indented JSON, without holding the whole file."""

from collections.abc import Iterable, Iterator

import numpy as np
import numpy.typing as npt

from vocabframe.corpus.reading import Reading, line_ends
from vocabframe.corpus.streams import CutOffError, peek

_STEPS = np.zeros(256, np.int64)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_IS_STRUCTURE = np.zeros(256, np.bool_)
_IS_STRUCTURE[list(b'[]{},"')] = True


class _Structure:
    """Follows strings and nesting from block to block."""

    def __init__(self) -> None:
        self.depth, self._in_string, self._escaped = 0, False, False

    def feed(self, block: bytes) -> tuple[npt.NDArray[np.int64], ...]:
        """Of each bracket and comma outside strings: its place, its step, the depth after it."""
        masked = b"_" + block[1:] if self._escaped else block
        masked = masked.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        self._escaped = masked.endswith(b"\\")
        codes = np.frombuffer(masked, np.uint8)
        places = np.flatnonzero(_IS_STRUCTURE[codes])
        is_quote = codes[places] == ord('"')
        inside = (np.cumsum(is_quote) + self._in_string) % 2 == 1
        self._in_string ^= bool(is_quote.sum() % 2)
        places = places[~inside & ~is_quote]
        steps = _STEPS[codes[places]]
        depths = np.cumsum(steps) + self.depth
        self.depth += int(steps.sum())
        return places, steps, depths


def depth_of(record: bytes) -> int:
    structure = _Structure()
    blocks = (record[at : at + 2**20] for at in range(0, len(record), 2**20))
    return max(int(structure.feed(block)[2].max(initial=0)) for block in blocks)


def split_values(blocks: Iterable[bytes], reading: Reading) -> Iterator[tuple[int, bytes]]:
    """(line, record) for each item of the top-level arrays, or else each top-level object."""
    head, blocks = peek(blocks, 4096)
    level = int(head.lstrip().startswith(b"["))  # the depth between two records
    limit, deepest = reading.config.max_record_size, reading.config.max_json_depth
    structure, line, size = _Structure(), 1, 0
    pending: list[bytes] = []

    def take() -> Iterator[tuple[int, bytes]]:
        nonlocal line, size
        data = b"".join(pending)
        record = data.lstrip()
        start = line + line_ends(data[: len(data) - len(record)])
        if size > limit:
            reading.reject_long(start)
        else:
            yield start, record
        line, size = line + line_ends(data), 0
        pending.clear()

    for block in blocks:
        places, steps, depths = structure.feed(block)
        if level:  # the array's own brackets and commas, which belong to no record
            ends = places[(depths < 1) | ((depths == 1) & (steps >= 0))]
        else:
            ends = places[(depths <= 0) & (steps < 0)] + 1
        start = 0
        for end in ends.tolist():
            pending.append(block[start:end])
            size += end - start
            yield from take()
            start = end + level
        pending.append(block[start:])
        size += len(block) - start
        hopeless = structure.depth > deepest + level and reading.config.on_error == "fail"
        if hopeless or (size > limit and reading.config.on_error == "fail"):
            yield from take()
        elif size > limit:  # only its lines are still of use
            pending[:] = [b"_" + b"\n" * sum(map(line_ends, pending))]
    skipped = reading.record.skipped_documents
    yield from take()
    if structure.depth > 0 and reading.record.skipped_documents == skipped:
        raise CutOffError("the JSON array is cut off")
