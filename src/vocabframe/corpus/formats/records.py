"""The documents in parsed records, taken one record at a time."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from vocabframe.corpus.batches import Labelled, Piece
from vocabframe.corpus.formats.fields import check_found, settle
from vocabframe.corpus.formats.labels import check_beside, labels_of
from vocabframe.corpus.reading import Reading
from vocabframe.errors import CorpusError, Flag, Place

SAMPLE = 100  # records looked at to settle the fields
_ITEMS = 1000  # of lists, looked at to tell tokens from documents
_SURROGATE = re.compile("[\ud800-\udfff]")
_NULL = pa.nulls(1, pa.large_string())
_KINDS = {dict: "an object", list: "a list", bool: "true or false", str: "text"}
_KINDS |= dict.fromkeys((int, float, Decimal), "a number")


class Records:
    """Settles the fields on the first records. With `has_columns`, they bring what is carried."""

    def __init__(self, reading: Reading, *, has_columns: bool = True) -> None:
        self.reading, self._has_columns = reading, has_columns and reading.carries
        self.found = {*reading.keys, *reading.fields, *(reading.beside if reading.fields else ())}
        self.row = 0  # the index of the next record
        self._sample: list[tuple[int, int, Any]] = []
        self._texts: list[str] = []
        self._is_labelled = bool(reading.beside) or reading.carries
        self._keys = {name: key.value for name, key in reading.keys.items()}
        self._items: dict[str, list[bool]] = {}  # by field, whether each has several words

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
        self.check_items()
        check_found(self.reading, self.found, self._texts)
        if self.row:
            check_beside(self.reading, self.found)

    def see_items(self, field: str, items: Sequence[Any]) -> None:
        """The items of a plain list, each of which is about to become a document."""
        if len(seen := self._items.setdefault(field, [])) < _ITEMS:
            seen += [len(item.split(None, 1)) > 1 for item in items if isinstance(item, str)]
            if len(seen) >= _ITEMS:
                self.check_items([field])

    def check_items(self, fields: Sequence[str] = ()) -> None:
        reading = self.reading
        if reading.recorded or any(name.endswith("[]") for name in reading.asked):
            return
        for field in fields or self._items:
            # Lists of tokens may hold a few names or phrases.
            if 10 * sum(seen := self._items[field]) < len(seen):
                raise CorpusError(
                    f"{Place(reading.record.path)}: {field or 'each record'} is a list whose "
                    f"items have no blanks. If they are tokens, give them to {Flag('records')} "
                    f"in place of a source. If each is a document, pass "
                    f"{Flag('text_field', f'{field}[]')}."
                )

    def _documents(self, line: int, row: int, record: Any) -> Iterator[Piece]:
        reading = self.reading
        if not (self._is_labelled or reading.is_chat):
            yield from self._texts_of(line, record)
            return
        inner = next((name for name in reading.by if "." in name), None)
        for item in _items(record, inner, reading.fields) if inner else [record]:
            own = item if isinstance(item, Mapping) else {}
            if self._keys:
                own = {**own, **{k: v for k, v in self._keys.items() if k not in own}}
            values = {name: value_at(own, name) for name in reading.beside}
            self.found |= {name for name, value in values.items() if value is not None}
            texts = list(self._texts_of(line, item))
            if reading.every_row and len(texts) > 1:
                raise CorpusError(
                    f"{Place(reading.record.path, line, reading.unit)} has {len(texts)} texts, "
                    f"and a table needs one in each row. Give one {Flag('text_field')} that is "
                    "no list."
                )
            if texts and (labels := labels_of(values, reading, line, row)) is not None:
                names = reading.carried_among(own) if self._has_columns else []
                columns = [{name: value_at(own, name) for name in names}] if names else None
                for text in texts:
                    yield Labelled(text, labels, columns, reading.is_chat)

    def _texts_of(self, line: int, record: Any) -> Iterator[bytes | pa.Array]:
        reading = self.reading
        if not isinstance(record, Mapping):
            if isinstance(record, list | tuple) and reading.unit == "row":
                self.see_items("", record)
                self.check_items()
            yield from self._document(line, "the record", record)
        elif reading.is_chat:
            self.found.add(field := reading.fields[0])
            messages = value_at(record, field)
            if not messages:
                yield from self._document(line, field, None)
            elif isinstance(messages, list) and all(isinstance(m, Mapping) for m in messages):
                chat = {"messages": messages, "tools": record.get("tools")}
                text = json.dumps(chat, ensure_ascii=False, default=str)
                yield from self._document(line, field, text)
            else:
                reading.reject(line, f"{field} is not a list of messages", "Mend the record")
        else:
            for field in reading.fields:
                is_flat = type(own := record.get(field)) is str  # as most are, and far quicker
                for value in [own] if is_flat else self._follow(record, field, field):
                    if isinstance(value, str | bytes):
                        self.found.add(field)
                    yield from self._document(line, field, value)

    def _follow(self, value: Any, path: str, field: str) -> Iterator[Any]:
        """The values at a dotted path, through any lists on the way. A missing one is None."""
        if isinstance(value, list | tuple):
            if not path:
                self.see_items(field, value)
            for item in value or [None] * self.reading.every_row:
                item = _text_of(item) if not path and _is_part(item) else item
                yield from self._follow(item, path, field)
        elif not path:
            yield value
        elif not isinstance(value, Mapping):
            yield None
        elif path in value:  # a key may have dots of its own
            yield from self._follow(value[path], "", field)
        elif (key := _first_key(value, path)) is None:
            yield None
        else:
            yield from self._follow(value[key], path[len(key) + 1 :], field)

    def _document(self, line: int, name: str, value: Any) -> Iterator[bytes | pa.Array]:
        reading, data = self.reading, None
        if value is None:
            reading.record.null_rows += 1
            yield from [_NULL] * reading.every_row
        elif isinstance(value, bytes):
            data = reading.checked(value, line)
        elif isinstance(value, str):
            data = self._encoded(line, value)
        else:
            what = _KINDS.get(type(value), type(value).__name__)
            reading.reject(line, f"{name} is {what}, not text", f"Check {Flag('text_field')}")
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


def _first_key(value: Mapping[str, Any], path: str) -> str | None:
    return next((key for key in value if path.startswith(f"{key}.")), None)


def value_at(value: Any, path: str) -> Any:
    """The one value at a dotted path, or the list that stands in its way."""
    if not isinstance(value, Mapping):
        return value if isinstance(value, list | tuple) else None
    if path in value:
        return value[path]
    key = _first_key(value, path)
    return None if key is None else value_at(value[key], path[len(key) + 1 :])


def _items(value: Any, by: str, fields: Sequence[str]) -> Iterator[Any]:
    """A record once for each item of a list that holds both the group and the texts."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _items(item, by, fields)
        return
    key = _first_key(value, by) if isinstance(value, Mapping) and by not in value else None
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
