"""The names of groups: how a value is spelled, its period, and the order in which they read."""

import datetime
import decimal
import importlib.util
import json
import re
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from vocabframe.errors import CorpusError

# ISO 8601, with the date as its group. Both `re` and Polars read it.
_ISO = (
    r"^ *([0-9]{4}(?:-[0-9]{2}){0,2}|[0-9]{8})"
    r"(?:[Tt ](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?(?::?[0-6][0-9](?:[.,][0-9]+)?)?"
    r" ?(?:[Zz]|UTC|[+-][0-9]{2}(?::?[0-9]{2}){0,2})?)? *$"
)
_SIGNED = r"-?(?:[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,3})?|inf)"
# A sign and a point belong to a number only if it stands alone, as in "(-0.5, 10]".
_NUMBER = re.compile(rf"((?<![^ (\[]){_SIGNED}(?![^ ,)\]])|[0-9]+)")
_EXACT = decimal.Context(decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)


def is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal | np.number) and not isinstance(value, bool)


def spelled(value: object) -> str:
    """As it would stand in a CSV file."""
    is_json = isinstance(value, bool | Mapping | list | tuple)
    return json.dumps(value, ensure_ascii=False, default=str) if is_json else str(value)


@lru_cache(2**14)
def joined(*names: str | None) -> str | None:
    """The group of several fields, such as en/2026. A slash within a value is written %2F."""
    if len(names) == 1 or not any(names):
        return names[0]
    return "/".join(re.sub("%(?=2[5F])", "%25", name or "").replace("/", "%2F") for name in names)


def part_of(group: pl.Expr, index: int) -> pl.Expr:
    """One field's value in what `joined` gave."""
    part = group.str.split("/").list.get(index).replace("", None)
    return part.str.replace_many(["%2F", "%25"], ["/", "%"])


def name_of(value: object) -> bytes:
    """The group of a value. Equal numbers have one name, and a missing value has none."""
    if isinstance(value, bytes):
        return value
    if value is None or (not isinstance(value, str) and str(value) in ("NaT", "<NA>")):
        return b""
    is_plain = is_number(value) and not isinstance(value, np.timedelta64 | np.complexfloating)
    value = bool(value) if isinstance(value, np.bool_) else value
    return (_number(str(value)) if is_plain else spelled(value)).encode(errors="surrogatepass")


def _number(text: str) -> str:
    """5.0 is 5, 1e2 is 100, and 0.50 is 0.5."""
    number = Decimal(text).normalize(_EXACT)
    if not number.is_finite():
        return "" if number.is_nan() else str(float(number))
    return f"{number or Decimal(0):f}" if abs(number.adjusted()) < 40 else str(number)


def names_of(column: pl.Series) -> pl.Series:
    """A column of single values as text, such as Polars would write in a CSV file."""
    texts = column.cast(pl.String)
    return (
        _mapped(texts, _number) if column.dtype.is_float() or column.dtype.is_decimal() else texts
    )


def period_of(text: str, period: str) -> str | None:
    """2020, 2020-01, 2020-W05 or 2020-01-31, by the date as it is written. None if it has none."""
    found = re.match(_ISO, text)
    return found and _period(found[1], period)


def periods_of(texts: pl.Series, period: str) -> pl.Series:
    """`period_of` for each."""
    return _mapped(texts.str.extract(_ISO), lambda date: _period(date, period))


@lru_cache(2**14)
def _period(date: str, period: str) -> str | None:
    digits = date.replace("-", "")
    if len(digits) < {"year": 4, "month": 6}.get(period, 8):
        return None
    try:
        day = datetime.date(int(digits[:4]), int(digits[4:6] or 1), int(digits[6:] or 1))
    except ValueError:
        return None
    if period == "week":
        return "{:04}-W{:02}".format(*day.isocalendar())
    return day.isoformat()[: {"year": 4, "month": 7, "day": 10}[period]]


def _mapped(texts: pl.Series, name: Callable[[str], str | None]) -> pl.Series:
    names = {text: name(text) for text in texts.unique().drop_nulls()}
    return texts.replace_strict(names, default=None, return_dtype=pl.String)


def with_pandas_names(table: pa.Table, by: Collection[str]) -> pa.Table:
    """pandas stores its Periods and Intervals as numbers, which only pandas can spell."""
    for at, field in enumerate(table.schema):
        if field.name in by and "pandas." in f"{field.type} {field.metadata}":
            if not importlib.util.find_spec("pandas"):
                raise CorpusError(
                    f"The column {field.name} is of a type of pandas. Install pandas."
                )
            column, is_coded = table[at].combine_chunks(), pa.types.is_dictionary(field.type)
            own = pa.table({"": column.dictionary}) if is_coded else table.select([at])
            values = own.to_pandas().iloc[:, 0].astype(object).map(str, na_action="ignore")
            names = pa.array(values, pa.string(), from_pandas=True)
            table = table.set_column(
                at, field.name, names.take(column.indices) if is_coded else names
            )
    return table


def natural(name: str | None) -> tuple[Any, ...]:
    """A key by which 9 comes before 10, "ch9" before "ch10", and the null group last."""
    parts = _NUMBER.split(name or "")
    return name is None, [Decimal(p) if at % 2 else p for at, p in enumerate(parts)], name or ""
