"""JSON Lines, a JSON array, or JSON values one after another."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.json

from vocabframe.corpus.batches import Piece
from vocabframe.corpus.encodings import peek
from vocabframe.corpus.fields import Records
from vocabframe.corpus.json_values import depth_of, split_values
from vocabframe.corpus.plain import line_blocks, with_lf
from vocabframe.corpus.reading import Reading, is_utf8
from vocabframe.corpus.streams import CutOffError

_ARROW_DEPTH = 100  # Arrow refuses what is nested deeper
_NOT_LINES = re.compile(
    rb"""\s*(?:
        \[ (?! [^\r\n]*\] \s*[\r\n] [{"] )    # an array, unless it is one line among others
      | \{ [^\r\n]*\[ [ \t]*[\r\n]            # an object whose first line opens a list,
      | \{ (?:[^\r\n]*[{,])? [ \t]*[\r\n]+ [ \t]*"  # or whose second line begins with a key
    )""",
    re.VERBOSE,
)


def is_lines(head: bytes) -> bool:
    return not _NOT_LINES.match(head)


def read_json(blocks: Iterable[bytes], reading: Reading) -> Iterator[Piece]:
    records = Records(reading)
    head, blocks = peek(blocks, 4096)
    try:
        if reading.fields or is_lines(head):
            for first, block in line_blocks(blocks, reading):
                yield from _read_lines(first, with_lf(block), records)
        else:
            for line, value in split_values(blocks, reading):
                yield from _read_record(line, value, records)
    except CutOffError:
        yield from records.flush()
        raise
    yield from records.finish()


def _read_lines(line: int, block: bytes, records: Records) -> Iterator[Piece]:
    start = 0
    while not records.reading.fields and start <= len(block):
        end = block.find(b"\n", start)
        end = len(block) if end < 0 else end
        yield from _read_record(line, block[start:end], records)
        line, start = line + 1, end + 1
    if block := block[start:]:
        table = _parse_at_once(block, records.reading)
        if table is not None and (texts := records.add_columns(table)) is not None:
            yield texts
        else:
            for number, data in enumerate(block.split(b"\n"), line):
                yield from _read_record(number, data, records)


def _parse_at_once(block: bytes, reading: Reading) -> pa.Table | None:
    """Arrow's fast reading of lines, taken only where it must agree with `_read_record`."""
    if reading.config.max_json_depth <= _ARROW_DEPTH or any("." in f for f in reading.fields):
        return None
    # Arrow pays no heed to line ends, so make sure of one object on each line that is not empty.
    codes = np.frombuffer(block, np.uint8)
    ends = np.append(np.flatnonzero(codes == 10), len(codes))
    starts = np.append(0, ends[:-1] + 1)
    starts, ends = starts[starts < ends], ends[starts < ends]
    if (codes[starts] != ord("{")).any() or (codes[ends - 1] != ord("}")).any():
        return None
    schema = pa.schema([(field, pa.large_string()) for field in reading.fields])
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
    except (pa.ArrowException, OverflowError):
        return None
    return table if len(table) == len(starts) and is_utf8(block) else None


def _read_record(line: int, data: bytes, records: Records) -> Iterator[bytes]:
    reading = records.reading
    # Files that were joined with `cat` have a byte-order mark at each seam.
    data = data.removeprefix(codecs.BOM_UTF8)
    if not data.strip() or (valid := reading.checked(data, line)) is None:
        return
    deepest = reading.config.max_json_depth
    if data.count(b"[") + data.count(b"{") > deepest and depth_of(data) > deepest:
        reading.reject(line, f"JSON is nested more than {deepest} deep", "Raise --max-json-depth")
        return
    try:
        # Numbers are never text, and as floats even endless ones parse quickly.
        yield from records.add(line, json.loads(valid.decode(), parse_int=float))
    except json.JSONDecodeError as error:
        problem = f"this is not valid JSON ({error.msg.removesuffix(' at')})"
        reading.reject(line + error.lineno - 1, problem, "Mend the record")
    except RecursionError:
        reading.reject(line, "JSON is nested too deep for Python", "Flatten the record")
