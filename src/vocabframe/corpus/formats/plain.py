"""Plain text: a file as one document, or each line as one."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.compute as pc

from vocabframe.corpus.batches import Part, Piece, as_texts
from vocabframe.corpus.formats.labels import plain_labelled
from vocabframe.corpus.reading import Reading, is_utf8, line_ends
from vocabframe.native.count import Cut

_LINE_END = re.compile(rb"\r\n?|\n")


def read_document(blocks: Iterable[bytes], reading: Reading) -> Iterator[bytes | Part]:
    """One document, in parts if it is long. A bad part ends it."""
    line, held, parts = reading.first_line, None, 0
    for data in _parts(blocks, reading):
        line += line_ends(held) if held else 0
        if data is None:
            reading.reject_long(line, "document" if reading.cut is None else "unbroken run")
            return
        if not is_utf8(data) and (data := _repaired(data, line, reading)) is None:
            return
        if held is not None:
            yield Part(held, more=True)
        held, parts = data, parts + 1
    yield Part(held or b"", more=False) if parts > 1 else held or b""


def _repaired(data: bytes, line: int, reading: Reading) -> bytes | None:
    # Line by line, so that the lines on record do not depend on where the parts were cut.
    lines = []
    for number, text in enumerate(data.splitlines(keepends=True), line):
        if (valid := reading.checked(text, number)) is None:
            return None
        lines.append(valid)
    return b"".join(lines)


def _parts(blocks: Iterable[bytes], reading: Reading) -> Iterator[bytes | None]:
    """Blocks cut again where `reading.cut` allows. None stands for a run past the limit."""
    limit = reading.config.max_record_size
    pending: list[bytes] = []
    size = 0
    for block in blocks:
        # A small file is not searched at all.
        if size + len(block) > reading.block:
            if len(pending) == 1 and (at := last_cut(pending[0], reading.cut)):
                yield pending[0][:at]
                pending, size = [pending[0][at:]], size - at
            before = pending[-1][-4:] if pending else b""
            if size + len(block) > limit:
                cuts = _cuts(before + block, len(before), reading.cut)
                if size + min(cuts, default=len(before + block)) - len(before) > limit:
                    yield None
                    return
            # A cut is nearly always close to the end, where what came before plays no part.
            end = next(_cuts(block, max(len(block) - 1024, 4), reading.cut), None)
            if end is None and (at := last_cut(before + block, reading.cut, len(before))):
                end = at - len(before)
            if end is not None:
                yield b"".join([*pending, memoryview(block)[:end]])
                pending, size, block = [], 0, block[end:]
        pending.append(block)
        size += len(block)
    if pending:
        yield b"".join(pending)


def last_cut(data: bytes, cut: Cut | None, start: int = 0) -> int:
    """The last place from `start` on where text may be cut, or 0."""
    near = max(start, len(data) - 1024)
    return next(_cuts(data, near, cut), 0) or next(_cuts(data, start, cut), 0)


def _cuts(data: bytes, start: int, cut: Cut | None) -> Iterator[int]:
    """Places to cut, the last first."""
    if cut is None:
        return
    # A rule looks back over one character, which must not have begun in an earlier block.
    first = max(start - 3, 0)
    places = np.flatnonzero(cut.starts(np.frombuffer(data, np.uint8)[first:])) + first
    for at in map(int, places[places >= start][::-1]):
        if at >= 3 or not 0x80 <= data[0] < 0xC0:
            yield at


def line_blocks(blocks: Iterable[bytes], reading: Reading) -> Iterator[tuple[int, bytes]]:
    """(number of the first line, whole lines with their ends). Overlong lines are rejected."""
    line, size, dropping = reading.first_line, 0, False
    pending: list[bytes] = []
    for block in _whole_line_ends(blocks):
        first = _LINE_END.search(block)
        run = first.start() if first else len(block)
        if not dropping and size + run > reading.config.max_record_size:
            reading.reject_long(line)
            pending, size, dropping = [], 0, True
        if dropping:
            if not first:
                continue
            block, line, dropping = block[first.end() :], line + 1, False
        end = block.rfind(b"\n") + 1
        if end := max(end, block.rfind(b"\r", end) + 1):
            lines = b"".join([*pending, memoryview(block)[:end]])
            yield line, lines
            line += line_ends(lines)
            pending, size = [], 0
        pending.append(block[end:])
        size += len(block) - end
    if size:
        yield line, b"".join(pending)


def _whole_line_ends(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, with no CRLF across two blocks."""
    held = b""
    for block in blocks:
        block = held + block
        held = b"\r" if block.endswith(b"\r") else b""
        yield block.removesuffix(held)
    yield held


def with_lf(lines: bytes) -> bytes:
    return lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in lines else lines


def read_lines(blocks: Iterable[bytes], reading: Reading) -> Iterator[Piece]:
    for first, block in line_blocks(blocks, reading):
        if is_utf8(block):
            lines = pc.split_pattern(as_texts([with_lf(block)]), "\n").flatten()
            lines = lines[:-1] if block.endswith((b"\n", b"\r")) else lines
            yield plain_labelled(lines, first, reading)
            continue
        for number, line in enumerate(block.splitlines(), first):
            if (valid := reading.checked(line, number)) is not None:
                yield plain_labelled(valid, number, reading)
