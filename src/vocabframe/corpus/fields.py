"""Which fields of a record hold text, and the documents in them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.corpus.batches import Piece, Repeated
from vocabframe.corpus.paths import follow, leaves
from vocabframe.corpus.reading import Reading, is_utf8
from vocabframe.display import some
from vocabframe.errors import CorpusError
from vocabframe.hashing import buffers

SAMPLE = 100  # records looked at to settle the fields
USUAL_NAMES = ("text", "content")
_SURROGATE = re.compile("[\ud800-\udfff]")


def settle(reading: Reading, paths: Mapping[str, bool], *, complete: bool = True) -> None:
    """Fix `reading.fields`, given every path and whether it holds text.

    Paths from a sample are not `complete`: a field that was asked for may still turn up.
    """
    if name := reading.config.count_field:
        reading.count_field = match(name, paths) or name
        if complete:
            _check_counts(reading, paths)
    texts = [path for path, is_text in paths.items() if is_text and path != reading.count_field]
    if reading.config.text_field:
        reading.fields = tuple(match(name, paths) or name for name in reading.config.text_field)
        if complete:
            check_found(reading, texts, texts)
        return
    usual = next(filter(None, (match(name, paths) for name in USUAL_NAMES)), None)
    # A lone text inside a nested record is as likely to be a label as the document.
    only = texts[0] if len(texts) == 1 and "." not in texts[0] else None
    if not (field := usual or only):
        raise CorpusError(
            f"{reading.record.path}: no field is named text or content. {_advice(texts)}"
        )
    reading.fields = (field,)


def match(name: str, paths: Iterable[str]) -> str | None:
    """The path of that name, or else of that name in another letter case."""
    alike = [path for path in paths if path.strip().casefold() == name.strip().casefold()]
    return name if name in alike else next(iter(alike), None)


def check_found(reading: Reading, found: Iterable[str], texts: Sequence[str]) -> None:
    if missing := sorted(set(reading.fields) - set(found)):
        raise CorpusError(f"{reading.record.path}: no text in {missing[0]!r}. {_advice(texts)}")


def _check_counts(reading: Reading, paths: Collection[str]) -> None:
    if reading.count_field and reading.count_field not in paths:
        raise CorpusError(
            f"{reading.record.path}: no field is named {reading.count_field!r}. "
            f"Pass --count-field with one of: {some(sorted(paths), 30)}."
        )


def _advice(texts: Sequence[str]) -> str:
    if not texts:
        return "No field holds text. Pass --format text to read the file as it stands."
    return f"Pass --text-field with one or more of: {some(texts, 30)}."


class Records:
    """Takes the documents out of parsed records, having settled the fields on the first ones."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.found = {*reading.fields, *filter(None, [reading.count_field])}
        self._sample: list[tuple[int, Any]] = []
        self._texts: list[str] = []

    def add(self, line: int, record: Any) -> Iterator[Piece]:
        if self.reading.fields or not (self._sample or isinstance(record, Mapping)):
            yield from self._documents(line, record)
            return
        self._sample.append((line, record))
        if len(self._sample) == SAMPLE:
            yield from self.flush()

    def flush(self) -> Iterator[Piece]:
        sample, self._sample = self._sample, []
        paths: dict[str, bool] = {}
        for _, record in sample:
            for path, value in leaves(record):
                paths[path] = paths.get(path, False) or isinstance(value, str | bytes)
        paths.pop("", None)
        if sample:
            settle(self.reading, paths, complete=False)
            self._texts = [path for path, is_text in paths.items() if is_text]
            self.found |= set(paths)
        for line, record in sample:
            yield from self._documents(line, record)

    def finish(self) -> Iterator[Piece]:
        yield from self.flush()
        check_found(self.reading, self.found, self._texts)
        _check_counts(self.reading, self.found)

    def _documents(self, line: int, record: Any) -> Iterator[Piece]:
        reading, name = self.reading, self.reading.count_field or self.reading.config.count_field
        if name is None:
            yield from self._texts_of(line, record)
        elif texts := list(self._texts_of(line, record)):
            values = list(follow(record, name))
            if values != [None]:
                self.found.add(name)
            if times := reading.times(values[0] if len(values) == 1 else values, line):
                yield from (Repeated(text, [times]) for text in texts)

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
            reading.reject(line, f"{name} is {what}, not text", "Check --text-field")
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
            self.reading.reject(line, problem, "Mend it, pass --on-error replace")
            return None
        text, halves = _SURROGATE.subn("\ufffd", text)
        self.reading.replaced(line, halves, problem)
        return text.encode()

    def add_columns(self, table: pa.Table) -> Piece | None:
        """The same documents at once, if every field is a column of sound text; else None."""
        columns, name = [], self.reading.count_field
        counts = _sound_counts(table, name) if name else None
        if name and counts is None:
            return None
        for field in self.reading.fields:
            if field not in table.column_names or not is_text_type(table[field].type):
                return None
            column = table[field].cast(pa.large_string()).combine_chunks()
            longest = np.diff(buffers(column)[1]).max(initial=0)
            if longest > self.reading.config.max_record_size or not is_utf8(column):
                return None
            columns.append(column)
            if column.null_count < len(column):
                self.found.add(field)
        texts = columns[0]
        if len(columns) > 1:
            by_row = np.arange(len(table) * len(columns)).reshape(len(columns), -1).T.ravel()
            texts = pa.concat_arrays(columns).take(by_row)
        self.reading.record.null_rows += texts.null_count
        if counts is None:
            return texts.drop_null() if texts.null_count else texts
        self.found.add(str(name))
        counts = counts.repeat(len(columns))
        kept = (counts > 0) & pl.Series(texts.is_valid()).to_numpy()
        return Repeated(texts.filter(pl.Series(kept).to_arrow()), counts[kept].tolist())


def _sound_counts(table: pa.Table, name: str) -> NDArray[np.integer[Any]] | None:
    if name not in table.column_names or not pa.types.is_integer(table[name].type):
        return None
    counts = pl.Series(table[name])
    return None if counts.has_nulls() or (counts < 0).any() else counts.to_numpy()


def is_text_type(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())
