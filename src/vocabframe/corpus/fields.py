"""Which fields of a record hold text, and the documents in them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from vocabframe.corpus.batches import Piece
from vocabframe.corpus.columns import at_once
from vocabframe.corpus.labels import check_beside, label_of
from vocabframe.corpus.paths import follow, leaves, value_at
from vocabframe.corpus.reading import Reading
from vocabframe.display import some
from vocabframe.errors import CorpusError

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
    taken = (reading.count_field, reading.by)
    texts = [path for path, is_text in paths.items() if is_text]
    if not reading.config.text_field:
        texts = [path for path in texts if path not in taken]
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
        values = {name: value_at(record, name) for name in reading.beside}
        self.found |= {name for name, value in values.items() if value is not None}
        texts = list(self._texts_of(line, record))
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
        if (piece := at_once(table, self.reading)) is not None:
            self.found |= {n for n in table.column_names if table[n].null_count < len(table)}
            self.row += len(table)
        return piece
