"""Which fields of a record hold text, and the documents in them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from vocabframe.corpus.batches import Piece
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
    texts = [path for path, is_text in paths.items() if is_text]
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


def _advice(texts: Sequence[str]) -> str:
    if not texts:
        return "No field holds text. Pass --format text to read the file as it stands."
    return f"Pass --text-field with one or more of: {some(texts, 30)}."


class Records:
    """Takes the documents out of parsed records, having settled the fields on the first ones."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.found = set(reading.fields)
        self._sample: list[tuple[int, Any]] = []
        self._texts: list[str] = []

    def add(self, line: int, record: Any) -> Iterator[bytes]:
        if self.reading.fields or not (self._sample or isinstance(record, Mapping)):
            yield from self._documents(line, record)
            return
        self._sample.append((line, record))
        if len(self._sample) == SAMPLE:
            yield from self.flush()

    def flush(self) -> Iterator[bytes]:
        sample, self._sample = self._sample, []
        paths: dict[str, bool] = {}
        for _, record in sample:
            for path, value in _leaves(record):
                paths[path] = paths.get(path, False) or isinstance(value, str | bytes)
        paths.pop("", None)
        if sample:
            settle(self.reading, paths, complete=False)
            self._texts = [path for path, is_text in paths.items() if is_text]
            self.found |= set(paths)
        for line, record in sample:
            yield from self._documents(line, record)

    def finish(self) -> Iterator[bytes]:
        yield from self.flush()
        check_found(self.reading, self.found, self._texts)

    def _documents(self, line: int, record: Any) -> Iterator[bytes]:
        if not isinstance(record, Mapping):
            yield from self._document(line, "the record", record)
            return
        for field in self.reading.fields:
            for value in _follow(record, field):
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
            what = what or ("a number" if isinstance(value, int | float) else type(value).__name__)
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
        columns = []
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
        return texts.drop_null() if texts.null_count else texts


def is_text_type(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _follow(value: Any, path: str) -> Iterator[Any]:
    """The values at a dotted path, through any lists on the way. A missing one is None."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _follow(item, path)
    elif not path:
        yield value
    elif not isinstance(value, Mapping):
        yield None
    elif path in value:  # a key may have dots of its own
        yield from _follow(value[path], "")
    else:
        key = next((key for key in value if path.startswith(f"{key}.")), None)
        yield from [None] if key is None else _follow(value[key], path[len(key) + 1 :])


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else str(key))
    elif isinstance(value, list | tuple):
        for item in value or [None]:
            yield from _leaves(item, path)
    else:
        yield path, value
