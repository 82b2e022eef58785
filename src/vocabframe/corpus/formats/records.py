"""The documents in records, whatever their format, taken one record at a time."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from vocabframe.corpus.batches import Batch, as_texts
from vocabframe.corpus.formats.columns import as_records, at_once, used_columns, with_carried
from vocabframe.corpus.formats.fields import check_found, settle
from vocabframe.corpus.groups import is_number, joined, name_of, period_of, spelled
from vocabframe.corpus.open.streams import DamagedError
from vocabframe.corpus.reading import Reading, without_surrogates
from vocabframe.errors import Flag
from vocabframe.show.text import quote

SAMPLE = 100  # records looked at to settle the fields
_MOST = 2**13  # texts that wait for a batch
_KINDS = {dict: "an object", list: "a list", bool: "true or false"}
_KINDS |= dict.fromkeys((int, float, Decimal), "a number")
# Also as pandas and R write whole numbers. "1.000" and "1,000" are one thing here, another there.
_WHOLE = re.compile(r"\+?[0-9]{1,30}(?:\.00?|(?:\.[0-9]+)?[eE]\+?[0-9]{1,2})?")

# What a format gives: (line, record), or once the fields are settled (lines, Arrow table).
Item = tuple[Any, Any]


def documents(items: Iterable[Item], reading: Reading) -> Iterator[Batch]:
    records = _Records(reading)
    try:
        for line, item in items:
            if not isinstance(line, int):
                yield from records.of_table(item, line)
            elif records.add(line, item):
                yield records.take()
        records.flush()
    except DamagedError:  # the records before the fault are whole
        records.flush()
        yield records.take()
        raise
    except RecursionError:
        raise reading.error("a record is nested too deep for Python. Take it out.") from None
    yield records.take()
    records.check()


class _Records:
    """Gathers texts, and settles the fields on the first records if their format has not."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self._size, self._limit = reading, 0, reading.config.max_record_size
        self._keys = {name: key.value for name, key in reading.keys.items()}
        self._is_labelled = bool(reading.beside or reading.carries)
        self._sample: list[tuple[int, int, Any]] = []
        self._found, self._is_sampled = {*self._keys}, False  # a sample need not show every path
        self._texts: list[Any] = []
        self._labels: list[tuple[Any, ...]] = []  # (times, group, row, line, carried) for each

    def add(self, line: int, record: Any) -> bool:
        """Whether a batch is now full."""
        reading = self.reading
        row, reading.row = reading.row, reading.row + 1
        if type(record) is str and not (self._sample or self._is_labelled):  # far quicker
            self._add_text(line, "", record)
        elif reading.fields or not (self._sample or isinstance(record, Mapping)):
            self._add(line, row, record)
        else:
            self._sample.append((line, row, record))
            if len(self._sample) == SAMPLE:
                self.flush()
        return self._size > reading.block or len(self._texts) > _MOST

    def flush(self) -> None:
        sample, self._sample, paths = self._sample, [], dict[str, bool]()
        for path, value in (leaf for *_, record in sample for leaf in _leaves(record) if leaf[0]):
            paths[path] = paths.get(path, False) or isinstance(value, str | bytes)
        if sample:
            settle(self.reading, paths, complete=False)
            self._found, self._is_sampled = {*self._found, *paths}, True
        for each in sample:
            self._add(*each)

    def take(self, with_columns: bool = True) -> Batch:
        texts, self._texts, self._size = self._texts, [], 0
        (*labels, carried), self._labels = [*zip(*self._labels, strict=True)] or [()] * 5, []
        array = pa.array(texts, pa.large_string()) if None in texts else as_texts(texts)
        names = dict.fromkeys(name for record in carried if with_columns for name in record)
        columns = {str(name): _column([each.get(name) for each in carried]) for name in names}
        batch = self.reading.batch(array, *labels)
        return replace(batch, columns=pa.table(columns)) if columns else batch

    def of_table(self, table: pa.Table, lines: Sequence[int]) -> Iterator[Batch]:
        if self._texts:
            yield self.take()
        reading, first, used = self.reading, self.reading.row, used_columns(table, self.reading)
        self._found |= {name for name in used.column_names if used[name].null_count < len(lines)}
        if (batch := at_once(used, lines, reading)) is None:
            for line, record in zip(lines, as_records(used, len(lines), reading), strict=True):
                self.add(int(line), record)
            batch = self.take(with_columns=False)
        yield with_carried(batch, table, first, reading)

    def check(self) -> None:
        """Once all are read."""
        reading = self.reading
        reading.check_items()
        if self._is_sampled or (reading.row and not reading.fields):
            check_found(reading, [*reading.fields, *reading.beside], sorted(self._found - {""}))

    def _add(self, line: int, row: int, record: Any) -> None:
        reading = self.reading
        inner = next((name for name in reading.by if "." in name), None) if reading.by else None
        for item in _items(record, inner, reading.fields) if inner else [record]:
            before = len(self._texts)
            for field, value in self._values(line, item):
                self._add_text(line, field, value)
            if (number := len(self._texts) - before) > 1 and reading.every_row:
                advice = f"A table needs one in each row: give one {Flag('text_field')} that is"
                raise reading.error(f"it has {number} texts. {advice} no list.", line)
            if self._is_labelled and (labels := self._labels_of(line, row, item, number > 0)):
                self._labels += [labels] * number
            elif self._is_labelled:
                del self._texts[before:]

    def _labels_of(self, line: int, row: int, record: Any, has_text: bool) -> tuple[Any, ...]:
        """Empty if the record is skipped, or counts 0 times."""
        reading, own = self.reading, record if isinstance(record, Mapping) else {}
        own = {**own, **{k: v for k, v in self._keys.items() if k not in own}}
        values = {name: _value_at(own, name) for name in reading.beside}
        self._found |= {name for name, value in values.items() if value is not None}
        times, names = int(has_text), []
        if has_text and reading.count_field:
            times = _count(values[reading.count_field], reading, line) or 0
        if not times:
            return ()
        for field in reading.by:
            if (name := _group(field, values[field], reading, line)) is None:
                return ()
            names.append(name or None)
        carried = {name: _value_at(own, name) for name in reading.carried_among(own)}
        return times, joined(*names) if names else None, row, line, carried

    def _values(self, line: int, record: Any) -> list[tuple[str, Any]]:
        """(field, value) for each that should be a text."""
        reading = self.reading
        if isinstance(record, Mapping) and not reading.is_chat:
            return [(f, value) for f in reading.fields for value in self._follow(record, f, f)]
        if not isinstance(record, Mapping):
            if isinstance(record, list | tuple) and reading.unit == "row":
                reading.see_items("", record)
                reading.check_items()
            return [("", record)]
        messages = _value_at(record, field := reading.fields[0])
        if not messages:
            return [(field, None)]
        if isinstance(messages, list) and all(isinstance(each, Mapping) for each in messages):
            chat = {"messages": messages, "tools": record.get("tools")}
            return [(field, json.dumps(chat, ensure_ascii=False, default=str))]
        reading.reject(line, f"{field} is not a list of messages", "Mend the record")
        return []

    def _follow(self, value: Any, path: str, field: str) -> list[Any]:
        """The values at a dotted path, through any lists on the way. A missing one is None."""
        if type(value) is dict and type(text := value.get(path)) is str:  # as most are
            return [text]
        if isinstance(value, list | tuple):
            if not path:
                self.reading.see_items(field, value)
                value = [_text_of(item) if _is_part(item) else item for item in value]
            items = value or [None] * self.reading.every_row
            return [found for item in items for found in self._follow(item, path, field)]
        if not path:
            return [value]
        key = _first_key(value, path)
        return [None] if key is None else self._follow(value[key], path[len(key) + 1 :], field)

    def _add_text(self, line: int, field: str, value: Any) -> None:
        reading = self.reading
        if value is None:
            reading.record.null_rows += 1
            self._texts += [None] * reading.every_row
        elif not isinstance(value, (str, bytes)):
            what = _KINDS.get(type(value), type(value).__name__)
            problem = f"{field or 'the record'} is {what}, not text"
            reading.reject(line, problem, f"Check {Flag('text_field')}")
        elif (data := reading.checked(value, line)) and len(data) > self._limit:
            reading.reject_long(line)
        elif data is not None:
            self._found.add(field)
            self._texts.append(data)
            self._size += len(data)


def _group(field: str, value: object, reading: Reading, line: int) -> str | None:
    """Empty for the null group, and None if the row is skipped."""
    period = reading.period_for(field)
    if isinstance(value, Mapping | list | tuple):
        reading.reject(line, f"{field} is a list or an object, not a group", f"Check {Flag('by')}")
        return None
    if (data := reading.checked(name_of(value), line)) is None:
        return None
    if not (name := data.decode()) or not period:
        return name
    is_amount = is_number(value) and field not in reading.keys
    if not (found := None if is_amount else period_of(name, period)):
        shown = f"the number {name[:24]}" if is_amount else quote(name, 40)
        advice = f"Check {Flag('by')}, whose last field has the {Flag('period')}"
        reading.reject(line, f"{field} is {shown}, not a date such as 2020-01-31", advice)
    return found


def _count(value: object, reading: Reading, line: int) -> int | None:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value).strip()
    is_rounded = isinstance(value, float | np.floating) and value > 2**53  # or may have been
    if (is_number(value) and not is_rounded) or _WHOLE.fullmatch(text):
        with suppress(ArithmeticError):  # as NaN has no order
            if 0 <= (number := Decimal(text)) < 2**64 and number == int(number):
                return int(number)
    shown = "missing" if value is None or value == "" else quote(text, 24)
    problem = f"{reading.count_field} is {shown}, not a whole number from 0 to 2^64 - 1"
    reading.reject(line, problem, f"Check {Flag('count_field')}")
    return None


def _column(values: list[Any]) -> pa.Array:
    """In the type that the values share, or else as text."""
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return pa.array([None if v is None else without_surrogates(spelled(v)) for v in values])


def _first_key(value: Any, path: str) -> str | None:
    """Where a dotted path leads first. A key may have dots of its own."""
    if not isinstance(value, Mapping):
        return None
    return path if path in value else next((k for k in value if path.startswith(f"{k}.")), None)


def _value_at(value: Any, path: str) -> Any:
    """The one value at a dotted path, or the list that stands in its way."""
    if not path or isinstance(value, list | tuple):
        return value
    key = _first_key(value, path)
    return None if key is None else _value_at(value[key], path[len(key) + 1 :])


def _items(value: Any, by: str, fields: Sequence[str]) -> list[Any]:
    """A record once for each item of a list that holds both the group and the texts."""
    if isinstance(value, list | tuple):
        return [found for item in value for found in _items(item, by, fields)]
    key = _first_key(value, by)
    if key is None or not all(path.startswith(f"{key}.") for path in (by, *fields)):
        return [value]
    by, *fields = (path[len(key) + 1 :] for path in (by, *fields))
    return [{**value, key: item} for item in _items(value[key], by, fields)]


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else str(key))
    elif isinstance(value, list | tuple):
        for item in value or [None]:
            if _is_part(item) and "text" in item:
                yield path, item["text"]
            yield from _leaves(item, path)
    else:
        yield path, value


def _is_part(item: Any) -> bool:
    """Of a chat message, such as {"type": "text", "text": "hi"} or {"type": "image", ...}."""
    return isinstance(item, Mapping) and isinstance(item.get("type"), str)


def _text_of(part: Mapping[str, Any]) -> Any:
    """None for a picture or the like. Text under another key stays an object, and so is told."""
    return part.get("text", part if part["type"] == "text" else None)
