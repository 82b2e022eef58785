"""JSON Lines, a JSON array, or JSON values one after another."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from vocabframe.corpus.formats.fields import USUAL_NAMES, check_distinct
from vocabframe.corpus.formats.plain import line_blocks, with_lf
from vocabframe.corpus.formats.records import Item
from vocabframe.corpus.open.streams import CutOffError, peek
from vocabframe.corpus.reading import Reading, line_ends
from vocabframe.errors import Flag

HEAD = 2**20  # of a file, to tell how its records are laid out
_ARROW_DEPTH = 100  # Arrow refuses what is nested deeper
_EXACT = json.JSONDecoder(parse_int=Decimal, parse_float=Decimal)
_AS_IS = json.JSONDecoder()
_STEPS = np.zeros(256, np.int64)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_IS_STRUCTURE = np.zeros(256, np.bool_)
_IS_STRUCTURE[list(b'[]{},"')] = True


def whole_records(head: bytes, most: int) -> list[bool]:
    """For each of a file's first lines, whether it is a value by itself, and no array."""

    def is_whole(line: re.Match[bytes]) -> bool:
        try:
            _AS_IS.decode(line[0].decode(errors="replace"))
        except (ValueError, RecursionError):
            return line.end() == HEAD and line[0].startswith(b"{")  # too long to tell
        return not line[0].startswith(b"[")

    return list(map(is_whole, islice(re.finditer(rb"\S[^\r\n]*", head), most)))


def is_lines(head: bytes) -> bool:
    """A value of many lines has no whole one at its start or end, and no two in a row."""
    lines = whole_records(head, 20)
    is_all = len(lines) < 20 and len(head) < HEAD
    return any(map(all, pairwise([True, *lines, is_all])))


def read_json(blocks: Iterable[bytes], reading: Reading) -> Iterator[Item]:
    head, blocks = peek(blocks, 0 if reading.fields else HEAD)
    if not (reading.fields or is_lines(head)):
        for line, value in _split_values(blocks, reading, head.lstrip().startswith(b"[")):
            yield from _records(line, value, reading)
        return
    for first, block in line_blocks(blocks, reading):
        lines = io.BytesIO(with_lf(block))
        while not reading.fields and (data := lines.readline()):
            yield from _records(first, data.rstrip(b"\n"), reading)
            first += 1
        if table := _parse_at_once(rest := lines.read(), first, reading):
            yield table
        else:
            for line, data in enumerate(rest.split(b"\n"), first):
                yield from _records(line, data, reading)


def _parse_at_once(block: bytes, line: int, reading: Reading) -> Item | None:
    """Arrow's fast reading of lines, taken only where it must agree with `_records`."""
    kinds = dict.fromkeys(reading.fields, pa.large_string())
    kinds |= {reading.count_field: pa.uint64()} if reading.count_field else {}
    own = [n for n in reading.by if n not in reading.keys or json.dumps(n).encode() in block]
    kinds |= dict.fromkeys(own, pa.large_string())
    if not block or reading.carries or reading.is_chat or set(own) & set(reading.keys):
        return None
    if reading.config.max_json_depth <= _ARROW_DEPTH or any("." in name for name in kinds):
        return None
    # Arrow pays no heed to line ends, so make sure of one object on each line that is not empty.
    codes = np.frombuffer(block, np.uint8)
    ends = np.append(np.flatnonzero(codes == 10), len(codes))
    starts = np.append(0, ends[:-1] + 1)
    filled = np.flatnonzero(starts < ends)
    if (codes[starts[filled]] != ord("{")).any() or (codes[ends[filled] - 1] != ord("}")).any():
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
    return (line + filled, table) if len(table) == len(filled) else None


def _records(line: int, data: bytes, reading: Reading) -> Iterator[Item]:
    # Files that were joined with `cat` have a byte-order mark at each seam.
    if (data := data.removeprefix(codecs.BOM_UTF8)).strip():
        records = _parsed(line, data, reading)
        reading.row += not records  # a bad record has its place too
        yield from ((line, record) for record in records)


def _parsed(line: int, data: bytes, reading: Reading) -> list[Any]:
    if (valid := reading.checked(data, line)) is None:
        return []
    deepest = reading.config.max_json_depth
    if data.count(b"[") + data.count(b"{") > deepest and _is_deeper(data, deepest):
        problem = f"JSON is nested more than {deepest} deep"
        reading.reject(line, problem, f"Raise {Flag('max_json_depth')}")
        return []
    try:
        is_exact = reading.beside and not (reading.carries or reading.chat)  # as labels must be
        value = (_EXACT if is_exact else _AS_IS).decode(valid.decode())
        names = reading.fields or reading.asked or USUAL_NAMES
        for name in names if isinstance(value, dict) else ():
            if name in value and data.count(f'"{name}":'.encode()) > 1:
                pairs = json.loads(valid, object_pairs_hook=list)
                check_distinct(reading, [key for key, _ in pairs], [name])
        return _records_in(value, reading)
    except json.JSONDecodeError as error:
        problem = f"this is not valid JSON ({error.msg.removesuffix(' at')})"
        reading.reject(line + error.lineno - 1, problem, "Mend the record")
    except (RecursionError, ArithmeticError, ValueError):
        reading.reject(line, "this is too deep for Python, or a number too long", "Mend the record")
    return []


def _records_in(value: Any, reading: Reading) -> list[Any]:
    """The items of a list of records, the rows of a frame that pandas wrote, or just the value."""
    if isinstance(value, list):
        items = [item for each in value for item in _records_in(each, reading)]
        kinds = {type(item) for item in items} - {type(None)}
        reading.see_items("", value)
        return items or [None] if kinds <= {dict} or kinds == {str} else [value]
    if isinstance(value, dict) and value and all(type(each) is dict for each in value.values()):
        # pandas' to_json gives {"text": {"0": "a", "1": "b"}, "id": {"0": 7, "1": 8}}.
        rows = next(iter(value.values())).keys()
        steps = {step for name in reading.asked for step in name.replace("[]", "").split(".")[1:]}
        is_frame = rows and all(column.keys() == rows for column in value.values())
        if is_frame and all(re.fullmatch(r"-?\d+", row) for row in rows) and not steps & rows:
            return [{name: column[row] for name, column in value.items()} for row in rows]
    return [value]


def _structure(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, Any, Any, Any]]:
    """Each block, and of its brackets and commas outside strings: place, step, depth after it."""
    depth, in_string, is_escaped = 0, False, False
    for block in filter(None, blocks):
        masked = b"_" + block[1:] if is_escaped else block
        masked = masked.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        codes, is_escaped = np.frombuffer(masked, np.uint8), masked.endswith(b"\\")
        places = np.flatnonzero(_IS_STRUCTURE[codes])
        is_quote = codes[places] == ord('"')
        places = places[((np.cumsum(is_quote) + in_string) % 2 == 0) & ~is_quote]
        steps = _STEPS[codes[places]]
        yield block, places, steps, np.cumsum(steps) + depth
        depth, in_string = depth + int(steps.sum()), in_string ^ bool(is_quote.sum() % 2)


def _is_deeper(record: bytes, deepest: int) -> bool:
    blocks = (record[at : at + 2**20] for at in range(0, len(record), 2**20))
    return any((depths > deepest).any() for *_, depths in _structure(blocks))


def _split_values(
    blocks: Iterable[bytes], reading: Reading, is_array: bool
) -> Iterator[tuple[int, bytes]]:
    """(line, record) for each item of the top-level arrays, or else each top-level object."""
    limit, deepest = reading.config.max_record_size, reading.config.max_json_depth
    line, size, depth, pending = 1, 0, 0, list[bytes]()

    def take() -> Iterator[tuple[int, bytes]]:
        nonlocal line, size
        record = (data := b"".join(pending)).lstrip()
        start = line + line_ends(data[: len(data) - len(record)])
        if size > limit:
            reading.reject_long(start)
        else:
            yield start, record
        line, size = line + line_ends(data), 0
        pending.clear()

    for block, places, steps, depths in _structure(blocks):
        start, depth = 0, depths[-1] if len(depths) else depth
        if is_array:  # its own brackets and commas, which belong to no record
            ends = places[(depths < 1) | ((depths == 1) & (steps >= 0))]
        else:
            ends = places[(depths <= 0) & (steps < 0)] + 1
        for end in ends.tolist():
            pending.append(block[start:end])
            size, start = size + end - start, end + is_array
            yield from take()
        pending.append(block[start:])
        size += len(block) - start
        if (size > limit or depth > deepest + is_array) and reading.config.on_error == "fail":
            yield from take()
        elif size > limit:  # only its lines are still of use
            pending[:] = [b"_" + b"\n" * sum(map(line_ends, pending))]
    skipped = reading.record.skipped_documents
    yield from take()
    if depth > 0 and reading.record.skipped_documents == skipped:
        raise CutOffError("the JSON array is cut off")
