"""Which fields of a record hold text, and the documents in them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from vocabframe.corpus.batches import Labelled, Piece
from vocabframe.corpus.formats.labels import check_beside, label_of
from vocabframe.corpus.groups import periods_of
from vocabframe.corpus.reading import Reading, is_utf8
from vocabframe.errors import CorpusError, Flag, Place
from vocabframe.show.text import some
from vocabframe.text.hashing import buffers

SAMPLE = 100  # records looked at to settle the fields
USUAL_NAMES = ("text", "content")
_SURROGATE = re.compile("[\ud800-\udfff]")


def settle(reading: Reading, paths: Mapping[str, bool], *, complete: bool = True) -> None:
    """Fix `reading.fields`, given every path and whether it holds text.

    Paths from a sample are not `complete`: a field that was asked for may still turn up.
    """
    reading.count_field, reading.by = (
        name and (match(name, paths) or name) for name in (reading.count_field, reading.by)
    )
    if complete:
        check_beside(reading, paths)
    earlier = reading.earlier or reading.config
    taken = (reading.count_field or earlier.count_field, reading.by or earlier.by)
    texts = [path for path, is_text in paths.items() if is_text]
    if not reading.config.text_field:
        texts = [path for path in texts if path not in taken]
    if reading.config.text_field:
        reading.fields = tuple(match(name, paths) or name for name in reading.config.text_field)
        if complete:
            check_found(reading, texts, texts)
        return
    if earlier.text_field and all(match(name, texts) for name in earlier.text_field):
        reading.fields = tuple(match(name, texts) or name for name in earlier.text_field)
        return
    usual = next(filter(None, (match(name, paths) for name in USUAL_NAMES)), None)
    # A lone text inside a nested record is as likely to be a label as the document.
    only = texts[0] if len(texts) == 1 and "." not in texts[0] else None
    if not (field := usual or only):
        raise CorpusError(
            f"{Place(reading.record.path)}: no field is named text or content. {_advice(texts)}"
        )
    reading.fields = (field,)


def match(name: str, paths: Iterable[str]) -> str | None:
    """The path of that name, or else of that name in another letter case."""
    alike = [path for path in paths if path.strip().casefold() == name.strip().casefold()]
    return name if name in alike else next(iter(alike), None)


def check_found(reading: Reading, found: Iterable[str], texts: Sequence[str]) -> None:
    if missing := sorted(set(reading.fields) - set(found)):
        raise CorpusError(
            f"{Place(reading.record.path)}: no text in {missing[0]!r}. {_advice(texts)}"
        )


def _advice(texts: Sequence[str]) -> str:
    if not texts:
        return f"No field holds text. Pass {Flag('format', 'text')} to read the file as it stands."
    return f"Pass {Flag('text_field')} with one or more of: {some(texts, 30)}."


class Records:
    """Takes the documents out of parsed records, having settled the fields on the first ones."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.found = {*reading.fields, *reading.beside} if reading.fields else set()
        self.row = 0  # the index of the next record
        self._sample: list[tuple[int, int, Any]] = []
        self._texts: list[str] = []

    def add(self, line: int, record: Any) -> Iterator[Piece]:
        row, self.row = self.row, self.row + 1
        if self.reading.fields or not (self._sample or isinstance(record, Mapping)):
            yield from self._documents(line, row, record)
            return
        self._sample.append((line, row, record))
        if len(self._sample) == SAMPLE:
            yield from self.flush()

    def flush(self) -> Iterator[Piece]:
        sample, self._sample = self._sample, []
        paths: dict[str, bool] = {}
        for *_, record in sample:
            for path, value in leaves(record):
                paths[path] = paths.get(path, False) or isinstance(value, str | bytes)
        paths.pop("", None)
        if sample:
            settle(self.reading, paths, complete=False)
            self._texts = [path for path, is_text in paths.items() if is_text]
            self.found |= set(paths)
        for line, row, record in sample:
            yield from self._documents(line, row, record)

    def finish(self) -> Iterator[Piece]:
        yield from self.flush()
        check_found(self.reading, self.found, self._texts)
        if self.row:
            check_beside(self.reading, self.found)

    def _documents(self, line: int, row: int, record: Any) -> Iterator[Piece]:
        reading = self.reading
        if not (reading.count_field or reading.by) and reading.carried is None:
            yield from self._texts_of(line, record)
            return
        is_grouped = reading.by and isinstance(record, Mapping)
        for item in _items(record, reading.by or "", reading.fields) if is_grouped else [record]:
            values = {name: value_at(item, name) for name in reading.beside}
            self.found |= {name for name, value in values.items() if value is not None}
            texts = list(self._texts_of(line, item))
            if texts and (label := label_of(values, reading, line, row)):
                yield from map(label.on, texts)

    def _texts_of(self, line: int, record: Any) -> Iterator[bytes]:
        if not isinstance(record, Mapping):
            yield from self._document(line, "the record", record)
            return
        for field in self.reading.fields:
            for value in follow(record, field):
                if isinstance(value, str | bytes):
                    self.found.add(field)
                yield from self._document(line, field, value)

    def _document(self, line: int, name: str, value: Any) -> Iterator[bytes]:
        reading, data = self.reading, None
        if value is None:
            reading.record.null_rows += 1
        elif isinstance(value, bytes):
            data = reading.checked(value, line)
        elif not isinstance(value, str):
            what = {dict: "an object", list: "a list", bool: "true or false"}.get(type(value))
            what = what or (
                "a number" if isinstance(value, int | float | Decimal) else type(value).__name__
            )
            reading.reject(line, f"{name} is {what}, not text", f"Check {Flag('text_field')}")
        else:
            data = self._encoded(line, value)
        if data is not None and len(data) > reading.config.max_record_size:
            reading.reject_long(line)
        elif data is not None:
            yield data

    def _encoded(self, line: int, text: str) -> bytes | None:
        try:
            return text.encode()
        except UnicodeEncodeError as error:
            problem = f"U+{ord(text[error.start]):04X} is half a surrogate pair"
        if self.reading.config.on_error != "replace":
            self.reading.reject(line, problem, f"Mend it, pass {Flag('on_error', 'replace')}")
            return None
        text, halves = _SURROGATE.subn("\ufffd", text)
        self.reading.replaced(line, halves, problem)
        return text.encode()

    def add_columns(self, table: pa.Table) -> Piece | None:
        """The same documents at once, if every field is a column of sound text; else None."""
        if (piece := at_once(table, self.reading)) is not None:
            self.found |= {n for n in table.column_names if table[n].null_count < len(table)}
            self.row += len(table)
        return piece


def follow(value: Any, path: str) -> Iterator[Any]:
    """The values at a dotted path, through any lists on the way. A missing one is None."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from follow(_text_of(item) if not path and _is_part(item) else item, path)
    elif not path:
        yield value
    elif not isinstance(value, Mapping):
        yield None
    elif path in value:  # a key may have dots of its own
        yield from follow(value[path], "")
    else:
        key = next((key for key in value if path.startswith(f"{key}.")), None)
        yield from [None] if key is None else follow(value[key], path[len(key) + 1 :])


def value_at(value: Any, path: str) -> Any:
    """The one value at a dotted path, or the list that stands in its way."""
    if not isinstance(value, Mapping):
        return value if isinstance(value, list | tuple) else None
    if path in value:
        return value[path]
    key = next((key for key in value if path.startswith(f"{key}.")), None)
    return None if key is None else value_at(value[key], path[len(key) + 1 :])


def _items(value: Any, by: str, fields: Sequence[str]) -> Iterator[Any]:
    """A record once for each item of a list that holds both the group and the texts."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _items(item, by, fields)
        return
    keys = value if isinstance(value, Mapping) and by not in value else ()
    key = next((key for key in keys if by.startswith(f"{key}.")), None)
    if key is None or not all(field.startswith(f"{key}.") for field in fields):
        yield value
        return
    rest = [path[len(key) + 1 :] for path in (by, *fields)]
    yield from ({**value, key: item} for item in _items(value[key], rest[0], rest[1:]))


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}" if path else str(key))
    elif isinstance(value, list | tuple):
        for item in value or [None]:
            if _is_part(item) and "text" in item:
                yield path, item["text"]
            yield from leaves(item, path)
    else:
        yield path, value


def _is_part(item: Any) -> bool:
    """Of a chat message, such as {"type": "text", "text": "hi"} or {"type": "image", ...}."""
    return isinstance(item, Mapping) and isinstance(item.get("type"), str)


def _text_of(part: Mapping[str, Any]) -> Any:
    """None for a picture or the like. Text under another key stays an object, and so is told."""
    return part.get("text", part if part["type"] == "text" else None)


def is_text_type(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def at_once(table: pa.Table, reading: Reading) -> pa.Array | Labelled | None:
    """What `Records` would give, if the fields are columns of sound values; else None."""
    columns = [_texts(table, field, reading) for field in reading.fields]
    counts = _counts(table, reading.count_field) if reading.count_field else 1
    groups = _groups(table, reading.by, reading) if reading.by else ""
    if reading.carried is not None or any(each is None for each in (*columns, counts, groups)):
        return None
    texts = columns[0]
    if len(columns) > 1:
        by_row = np.arange(len(table) * len(columns)).reshape(len(columns), -1).T.ravel()
        texts = pa.concat_arrays(columns).take(by_row)
    assert texts is not None
    reading.record.null_rows += texts.null_count
    if not reading.beside:
        return texts.drop_null() if texts.null_count else texts
    rows = pl.DataFrame({"row": np.arange(len(table))}).with_columns(
        times=counts, group=groups if reading.by else None
    )
    rows = rows[np.arange(len(table)).repeat(len(columns))]
    kept = (rows["times"] > 0) & pl.Series(texts.is_valid())
    return Labelled(
        texts.filter(kept.to_arrow()),
        rows["times"].filter(kept).to_list() if reading.count_field else None,
        rows["group"].filter(kept).to_list() if reading.by else None,
    )


def _texts(table: pa.Table, name: str, reading: Reading) -> pa.Array | None:
    if name not in table.column_names or not is_text_type(table[name].type):
        return None
    column = table[name].cast(pa.large_string()).combine_chunks()
    longest = np.diff(buffers(column)[1]).max(initial=0)
    return column if longest <= reading.config.max_record_size and is_utf8(column) else None


def _groups(table: pa.Table, name: str, reading: Reading) -> pl.Series | None:
    if (texts := _texts(table, name, reading)) is None:
        return None
    names = pl.Series(texts).replace("", None)
    groups = periods_of(names, reading.config.period) if reading.config.period else names
    return groups if groups.null_count() == names.null_count() else None


def _counts(table: pa.Table, name: str) -> pl.Series | None:
    if name not in table.column_names or not pa.types.is_integer(table[name].type):
        return None
    counts = pl.Series(table[name])
    return None if counts.has_nulls() or (counts < 0).any() else counts
