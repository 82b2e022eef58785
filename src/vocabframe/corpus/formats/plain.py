"""Plain text and web pages: a file as one document, or each line as one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vocabframe.corpus.batches import Batch, as_texts
from vocabframe.corpus.formats.columns import labelled, with_carried
from vocabframe.corpus.reading import Reading, is_utf8, line_ends
from vocabframe.errors import Flag, require
from vocabframe.native.count import Cut

_LINE_END = re.compile(rb"\r\n?|\n")
_HIDDEN = ["[hidden]", '[style*="display:none" i]', '[style*="display: none" i]']


def read_plain(blocks: Iterable[bytes], reading: Reading) -> Iterator[Batch]:
    lacking = [name for name in reading.beside if name not in reading.keys]
    if lacking := lacking + [n for n in (reading.count_field, reading.chat) if isinstance(n, str)]:
        advice = f"{Flag('by_source', True)} to group by file, " if reading.by else ""
        raise reading.error(
            f"it is read as plain text, which has no field {lacking[0]!r}. Pass {advice}"
            f"{Flag('format')} (as in {Flag('format', 'tsv')}), or {Flag('exclude')} it."
        )
    if reading.source.format(reading.config) == "html":
        extract = require("resiliparse.extract.html2text", "html").extract_plain_text
        for page, _ in read_document(blocks, reading, None):
            text = extract(
                page.decode(), list_bullets=False, alt_texts=False, skip_elements=_HIDDEN
            )
            yield _with_keys(as_texts([text.encode()]), [1], reading)
    elif reading.config.per_line:
        yield from (_with_keys(*each, reading) for each in _read_lines(blocks, reading))
    else:
        for part, more in read_document(blocks, reading, reading.cut):
            yield replace(_with_keys(as_texts([part]), [1], reading), more=more)


def _with_keys(texts: pa.Array, lines: Any, reading: Reading) -> Batch:
    """A plain file's only fields are its folders' keys, and its rows are its lines."""
    if (batch := labelled(texts, np.arange(len(lines)), pa.table({}), lines, reading)) is None:
        raise reading.error(f"its folder's key is no date. Check {Flag('by')}.")
    rows = None if batch.lines is None else batch.lines - 1
    return with_carried(replace(batch, rows=rows), pa.table({}), 0, reading)


def read_document(
    blocks: Iterable[bytes], reading: Reading, cut: Cut | None
) -> Iterator[tuple[bytes, bool]]:
    """One document, in parts if it is long, each with whether more follows. A bad part ends it."""
    line, held = reading.source.first_line, None
    for data in _parts(blocks, reading, cut):
        line += line_ends(held) if held else 0
        if data is None:
            advice = "Raise" if cut else f"Pass {Flag('per_line', True)}, raise"
            reading.reject_long(line, "unbroken run" if cut else "document", advice)
            return
        if not is_utf8(data) and (data := _repaired(data, line, reading)) is None:
            return
        if held is not None:
            yield held, True
        held = data
    yield held or b"", False


def _repaired(data: bytes, line: int, reading: Reading) -> bytes | None:
    # Line by line, so that the lines on record do not depend on where the parts were cut.
    lines = []
    for number, text in enumerate(data.splitlines(keepends=True), line):
        if (valid := reading.checked(text, number)) is None:
            return None
        lines.append(valid)
    return b"".join(lines)


def _parts(blocks: Iterable[bytes], reading: Reading, cut: Cut | None) -> Iterator[Any]:
    """Blocks cut again where `cut` allows. None stands for a run past the limit."""
    held, searched, limit = bytearray(), 0, reading.config.max_record_size
    for block in blocks:
        if len(held) >= reading.block:  # a small file is not searched at all
            if at := last_cut(held, cut, searched):
                part, held = held, held[at:]
                del part[at:]
                yield part
            searched = len(held)
        held += block
        if len(held) > limit and np.diff([0, *_cuts(held, cut, searched), len(held)]).max() > limit:
            yield None
            return
    if held:
        yield held


def last_cut(data: bytes | bytearray, cut: Cut | None, start: int = 0) -> int:
    """The last place from `start` on where text may be cut, or 0. It is mostly near the end."""
    places = _cuts(data, cut, max(start, len(data) - 1024)) or _cuts(data, cut, start)
    return places[-1] if places else 0


def _cuts(data: bytes | bytearray, cut: Cut | None, start: int) -> list[int]:
    if cut is None or not data:
        return []
    # A rule looks back over one character, which must not have begun in an earlier block.
    first, start = max(start - 3, 0), max(start, 3 * (0x80 <= data[0] < 0xC0))
    places = np.flatnonzero(cut.starts(np.frombuffer(data, np.uint8)[first:])) + first
    return list(places[places >= start].tolist())


def line_blocks(
    blocks: Iterable[bytes], reading: Reading, stand_in: bytes = b""
) -> Iterator[tuple[int, bytes]]:
    """(number of the first line, whole lines). One that is too long is rejected for `stand_in`."""
    line, size, dropping = reading.source.first_line, 0, False
    pending: list[bytes] = []
    for block in _whole_line_ends(blocks):
        first = _LINE_END.search(block)
        run = first.start() if first else len(block)
        if not dropping and size + run > reading.config.max_record_size:
            reading.reject_long(line)
            yield line, stand_in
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


def _read_lines(blocks: Iterable[bytes], reading: Reading) -> Iterator[tuple[pa.Array, Any]]:
    """Texts, and the line of each."""
    for first, block in line_blocks(blocks, reading):
        if block and is_utf8(block):
            lines = pc.split_pattern(as_texts([with_lf(block)]), "\n").flatten()
            lines = lines[:-1] if block.endswith((b"\n", b"\r")) else lines
            yield lines, np.arange(len(lines)) + first
        else:
            checked = ((n, reading.checked(x, n)) for n, x in enumerate(block.splitlines(), first))
            valid = {number: line for number, line in checked if line is not None}
            yield as_texts([*valid.values()]), [*valid]
