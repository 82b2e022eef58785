"""What a row says beside its text: its count, its group, and any columns that are carried."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from vocabframe.corpus.batches import Labelled
from vocabframe.corpus.groups import is_number, name_of, period_of, spelled
from vocabframe.corpus.reading import Reading
from vocabframe.errors import CorpusError, Flag, Place
from vocabframe.show.text import quote, some

# Also as pandas and R write whole numbers. "1.000" and "1,000" are one thing here, another there.
_WHOLE = re.compile(r"\+?[0-9]{1,30}(?:\.00?|(?:\.[0-9]+)?[eE]\+?[0-9]{1,2})?")


@dataclass(frozen=True)
class Label:
    times: list[int] | None
    groups: list[str | None] | None
    carried: list[dict[str, Any]] | None

    def on(self, text: bytes) -> Labelled:
        return Labelled(text, self.times, self.groups, self.carried)


def label_of(values: Mapping[str, Any], reading: Reading, line: int, row: int) -> Label | None:
    """From a row's values of `reading.beside`. None if the row is skipped, or counts 0 times."""
    times = groups = carried = None
    if reading.count_field:
        if not (count := _count(values[reading.count_field], reading, line)):
            return None
        times = [count]
    if reading.by:
        if (group := _group(values[reading.by], reading, line)) is None:
            return None
        groups = [group or None]
    if reading.carried is not None:
        texts = {name: spelled(values[name]).decode(errors="replace") for name in reading.carried}
        carried = [{"row": row} | {name: text or None for name, text in texts.items()}]
    return Label(times, groups, carried)


def check_beside(reading: Reading, paths: Collection[str]) -> None:
    for name in reading.beside:
        if name not in paths:
            flag = {reading.count_field: Flag("count_field"), reading.by: Flag("by")}.get(name)
            advice = f"Pass {flag} with" if flag else "Name"
            raise CorpusError(
                f"{Place(reading.record.path)}: no field is named {name!r}. "
                f"{advice} one of: {some(sorted(paths), 30)}."
            )


def check_plain(reading: Reading) -> None:
    if reading.beside:
        advice = f"{Flag('by_source', True)} to group by file, " if reading.by else ""
        raise CorpusError(
            f"{Place(reading.record.path)} is read as plain text, which has no field "
            f"{reading.beside[0]!r}. Pass {advice}{Flag('format')} (as in "
            f"{Flag('format', 'tsv')}), or {Flag('exclude')} it."
        )


def _group(value: object, reading: Reading, line: int) -> str | None:
    """Empty for the null group, and None if the row is skipped."""
    advice, period = f"Check {Flag('by')}", reading.config.period
    if isinstance(value, Mapping | list | tuple):
        reading.reject(line, f"{reading.by} is a list or an object, not a group", advice)
        return None
    if (data := reading.checked(name_of(value), line)) is None:
        return None
    if not (name := data.decode()) or not period:
        return name
    if is_number(value) or not (found := period_of(name, period)):
        shown = f"the number {name[:24]}" if is_number(value) else quote(name, 40)
        reading.reject(line, f"{reading.by} is {shown}, not a date such as 2020-01-31", advice)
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
