"""What a row says beside its text: its count, its group, and any columns that are carried."""

import re
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from vocabframe.corpus.batches import Labelled, Part, Piece
from vocabframe.corpus.groups import is_number, joined, name_of, period_of
from vocabframe.corpus.reading import Reading
from vocabframe.errors import CorpusError, Flag, Place
from vocabframe.show.text import quote, some

# Also as pandas and R write whole numbers. "1.000" and "1,000" are one thing here, another there.
_WHOLE = re.compile(r"\+?[0-9]{1,30}(?:\.00?|(?:\.[0-9]+)?[eE]\+?[0-9]{1,2})?")


def labels_of(
    values: Mapping[str, Any], reading: Reading, line: int, row: int
) -> dict[str, list[Any]] | None:
    """From a row's values of `reading.beside`. None if the row is skipped, or counts 0 times."""
    labels: dict[str, list[Any]] = {"rows": [row], "lines": [line]} if reading.carries else {}
    if reading.count_field:
        if not (count := _count(values[reading.count_field], reading, line)):
            return None
        labels["times"] = [count]
    if reading.by:
        names = []
        for field in reading.by:
            if (name := _group(field, values[field], reading, line)) is None:
                return None
            names.append(name or None)
        labels["groups"] = [joined(*names)]
    return labels


def plain_labelled(texts: bytes | pa.Array | Part, line: int, reading: Reading) -> Piece:
    """Texts of a plain file from that line on, whose only fields are their folders' keys."""
    if not (reading.by or reading.carries):
        return texts
    size = 1 if isinstance(texts, bytes | Part) else len(texts)
    keys = {name: key.value for name, key in reading.keys.items()}
    if (first := labels_of(keys, reading, line, 0)) is None:
        raise CorpusError(f"{Place(reading.record.path)}: its folder names no group. Rename that.")
    labels = {name: values * size for name, values in first.items()}
    if reading.carries:
        lines = range(line, line + size)
        labels |= {"rows": [number - 1 for number in lines], "lines": list(lines)}
    names = reading.carried_among(keys)
    return Labelled(texts, labels, [{name: keys[name] for name in names}] * size if names else None)


def check_beside(reading: Reading, paths: Collection[str], names: Iterable[str] = ()) -> None:
    for name in names or reading.beside:
        if name not in paths:
            flag = "by" if name in reading.by else "count_field" * (name == reading.count_field)
            advice = f"Pass {Flag(flag)} with" if flag else "Name"
            raise CorpusError(
                f"{Place(reading.record.path)}: no field is named {name!r}. "
                f"{advice} one of: {some(sorted({*paths}), 30)}."
            )


def check_plain(reading: Reading) -> None:
    lacking = [name for name in reading.beside if name not in reading.keys]
    lacking += [name for name in (reading.count_field, reading.chat) if isinstance(name, str)]
    if lacking:
        advice = f"{Flag('by_source', True)} to group by file, " if reading.by else ""
        raise CorpusError(
            f"{Place(reading.record.path)} is read as plain text, which has no field "
            f"{lacking[0]!r}. Pass {advice}{Flag('format')} (as in {Flag('format', 'tsv')}), or "
            f"{Flag('exclude')} it."
        )


def _group(field: str, value: object, reading: Reading, line: int) -> str | None:
    """Empty for the null group, and None if the row is skipped."""
    advice, period = f"Check {Flag('by')}", reading.period_for(field)
    if isinstance(value, Mapping | list | tuple):
        reading.reject(line, f"{field} is a list or an object, not a group", advice)
        return None
    if (data := reading.checked(name_of(value), line)) is None:
        return None
    if not (name := data.decode()) or not period:
        return name
    is_amount = is_number(value) and field not in reading.keys
    if is_amount or not (found := period_of(name, period)):
        shown = f"the number {name[:24]}" if is_amount else quote(name, 40)
        advice += f" ({Flag('period')} is of the last one)" if reading.by[1:] else ""
        reading.reject(line, f"{field} is {shown}, not a date such as 2020-01-31", advice)
        return None
    return found


def _count(value: object, reading: Reading, line: int) -> int | None:
    value = value.decode(errors="replace") if isinstance(value, bytes) else value
    number = value.item() if isinstance(value, np.number) else value
    if isinstance(number, str) and _WHOLE.fullmatch(number.strip()):
        number = Decimal(number.strip())
    if isinstance(number, float):  # above 2^53 it may have been rounded
        number = Decimal(number) if number <= 2**53 else None
    if isinstance(number, Decimal) and number.is_finite() and 0 <= number < 2**64:
        number = int(number) if number == int(number) else None
    if type(number) is int and 0 <= number < 2**64:
        return number
    shown = "missing" if value is None or value == "" else quote(str(value), 24)
    problem = f"{reading.count_field} is {shown}, not a whole number from 0 to 2^64 - 1"
    reading.reject(line, problem, f"Check {Flag('count_field')}")
    return None
