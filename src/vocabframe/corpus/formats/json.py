"""JSON Lines, a JSON array, or JSON values one after another."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.json

from vocabframe.corpus.batches import Piece
from vocabframe.corpus.formats.columns import at_once
from vocabframe.corpus.formats.fields import USUAL_NAMES, check_distinct
from vocabframe.corpus.formats.plain import line_blocks, with_lf
from vocabframe.corpus.formats.records import Records
from vocabframe.corpus.open.streams import CutOffError, peek
from vocabframe.corpus.reading import Reading, line_ends
from vocabframe.errors import Flag

_ARROW_DEPTH = 100  # Arrow refuses what is nested deeper
HEAD = 2**20  # of a file, to tell how its records are laid out
_LINE = re.compile(rb"\S[^\r\n]*")
OBJECT = re.compile(rb'\s*\{ *"')
_EXACT = json.JSONDecoder(parse_int=Decimal, parse_float=Decimal)
_AS_IS = json.JSONDecoder()
_PAIRS = json.JSONDecoder(object_pairs_hook=list)
_ROW_NUMBER = re.compile(r"-?\d+")
_NOT_LINES = re.compile(
    rb"""\s*(?:
        \[ (?! [^\r\n]*\] \s*[\r\n] [{"] )    # an array, unless it is one line among others
      | \{ [^\r\n]*\[ [ \t]*[\r\n]            # an object whose first line opens a list,
      | \{ (?:[^\r\n]*[{,])? [ \t]*[\r\n]+ [ \t]*"  # or whose second line begins with a key
    )""",
    re.VERBOSE,
)
_STEPS = np.zeros(256, np.int64)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_IS_STRUCTURE = np.zeros(256, np.bool_)
_IS_STRUCTURE[list(b'[]{},"')] = True


def is_lines(head: bytes) -> bool:
    """Whether a file that begins so is JSON Lines, though its first line may be a bad one."""
    if _NOT_LINES.match(head, 0, 4096):
        return False
    first = _LINE.search(head)
    if not first or first.end() == len(head) or _is_json(first[0]):
        return True
    # Not so if the lines after the first go on with its value, to its end or to that of the head.
    text = head[: max(head.rfind(b"\n"), first.end())] if len(head) >= HEAD else head
    whole = text.decode(errors="replace").strip()
    try:
        end = _AS_IS.raw_decode(whole)[1]
    except json.JSONDecodeError as error:
        end = error.pos if error.pos == len(whole) and len(head) >= HEAD else 0
    except (RecursionError, ValueError):
        return True
    return not re.search("[\r\n]", whole[:end])


def _is_json(line: bytes) -> bool:
    try:
        _AS_IS.decode(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return False
    return True


def holds_records(head: bytes) -> bool:
    """Whether what is taken for plain text begins as JSON Lines."""
    lines = [found for found, _ in zip(_LINE.finditer(head), range(5), strict=False)]
    return all(OBJECT.match(n[0]) and (n.end() == HEAD or _is_json(n[0])) for n in lines)


def read_json(blocks: Iterable[bytes], reading: Reading) -> Iterator[Piece]:
    records = Records(reading)
    head, blocks = peek(blocks, 0 if reading.fields else HEAD)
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
        if table is not None and (piece := at_once(table, range(len(table)), records)) is not None:
            yield piece
        else:
            for number, data in enumerate(block.split(b"\n"), line):
                yield from _read_record(number, data, records)


def _parse_at_once(block: bytes, reading: Reading) -> pa.Table | None:
    """Arrow's fast reading of lines, taken only where it must agree with `_read_record`."""
    kinds = dict.fromkeys(reading.fields, pa.large_string())
    kinds |= {reading.count_field: pa.uint64()} if reading.count_field else {}
    own = [n for n in reading.by if n not in reading.keys or json.dumps(n).encode() in block]
    kinds |= dict.fromkeys(own, pa.large_string())
    if reading.carries or reading.is_chat or set(own) & set(reading.keys):
        return None
    if reading.config.max_json_depth <= _ARROW_DEPTH or any("." in name for name in kinds):
        return None
    # Arrow pays no heed to line ends, so make sure of one object on each line that is not empty.
    codes = np.frombuffer(block, np.uint8)
    ends = np.append(np.flatnonzero(codes == 10), len(codes))
    starts = np.append(0, ends[:-1] + 1)
    starts, ends = starts[starts < ends], ends[starts < ends]
    if (codes[starts] != ord("{")).any() or (codes[ends - 1] != ord("}")).any():
        return None
    schema = pa.schema(kinds)
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
    except (pa.ArrowException, OverflowError):
        return None
    return table if len(table) == len(starts) else None


def _read_record(line: int, data: bytes, records: Records) -> Iterator[Piece]:
    # Files that were joined with `cat` have a byte-order mark at each seam.
    data = data.removeprefix(codecs.BOM_UTF8)
    if data.strip():
        row = records.row
        yield from _parsed(line, data, records)
        records.row = max(records.row, row + 1)  # a bad record has its place too


def _parsed(line: int, data: bytes, records: Records) -> Iterator[Piece]:
    reading = records.reading
    if (valid := reading.checked(data, line)) is None:
        return
    deepest = reading.config.max_json_depth
    if data.count(b"[") + data.count(b"{") > deepest and depth_of(data) > deepest:
        reading.reject(
            line, f"JSON is nested more than {deepest} deep", f"Raise {Flag('max_json_depth')}"
        )
        return
    try:
        is_exact = reading.beside and not (reading.carries or reading.chat)  # as labels must be
        value = (_EXACT if is_exact else _AS_IS).decode(valid.decode())
        names = reading.fields or reading.asked or USUAL_NAMES
        for name in names if isinstance(value, dict) else ():
            if name in value and data.count(f'"{name}":'.encode()) > 1:
                check_distinct(reading, [key for key, _ in _PAIRS.decode(valid.decode())], [name])
        for record in _records_in(value, records):
            yield from records.add(line, record)
    except json.JSONDecodeError as error:
        problem = f"this is not valid JSON ({error.msg.removesuffix(' at')})"
        reading.reject(line + error.lineno - 1, problem, "Mend the record")
    except (RecursionError, ArithmeticError, ValueError):
        reading.reject(line, "this is too deep for Python, or a number too long", "Mend the record")


def _records_in(value: Any, records: Records) -> Iterable[Any]:
    """The items of a list of records, the rows of a frame that pandas wrote, or just the value."""
    if isinstance(value, list):
        records.see_items("", value)
        items = [item for each in value for item in _records_in(each, records)]
        kinds = {type(item) for item in items} - {type(None)}
        return items or [None] if kinds <= {dict} or kinds == {str} else [value]
    if isinstance(value, dict) and value and all(type(each) is dict for each in value.values()):
        # pandas' to_json gives {"text": {"0": "a", "1": "b"}, "id": {"0": 7, "1": 8}}.
        rows = next(iter(value.values())).keys()
        is_frame = all(column.keys() == rows for column in value.values())
        asked = any(
            step in rows
            for field in records.reading.asked
            for step in field.replace("[]", "").split(".")[1:]
        )
        if rows and is_frame and all(map(_ROW_NUMBER.fullmatch, rows)) and not asked:
            return ({name: column[row] for name, column in value.items()} for row in rows)
    return [value]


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
        is_hopeless = size > limit or structure.depth > deepest + level
        if is_hopeless and reading.config.on_error == "fail":
            yield from take()
        elif size > limit:  # only its lines are still of use
            pending[:] = [b"_" + b"\n" * sum(map(line_ends, pending))]
    skipped = reading.record.skipped_documents
    yield from take()
    if structure.depth > 0 and reading.record.skipped_documents == skipped:
        raise CutOffError("the JSON array is cut off")
