"""The limits that an audit can be held to."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from vocabframe.errors import ConfigError
from vocabframe.validation import check_switch

_FIGURES = {
    "max_unused": "unused_share",
    "max_unknown": "unknown_rate",
    "max_byte_fallback": "byte_fallback_rate",
    "min_bytes_per_token": "bytes_per_token",
}


@dataclass(frozen=True)
class Gates:
    limits: Mapping[str, float]  # by keyword
    each_source: bool = False

    @classmethod
    def of(cls, each_source: bool, **limits: float | None) -> "Gates":
        check_switch("each_source", each_source)
        given = {name: limit for name, limit in limits.items() if limit is not None}
        for name, limit in given.items():
            is_number = type(limit) in (int, float)
            if _is_floor(name) and not (is_number and 0 <= limit < math.inf):
                raise ConfigError(f"{name} is {limit!r}. Give a number, 0 or more, such as 3.5.")
            if not _is_floor(name) and not (is_number and 0 <= limit <= 1):
                raise ConfigError(f"{name} is {limit!r}. Give a share from 0 to 1, such as 0.05.")
        if each_source and not given:
            raise ConfigError(f"each_source needs a limit. Give one of: {', '.join(_FIGURES)}.")
        return cls(given, each_source)

    def failures(self, totals: Mapping[str, Any], by_source: pl.DataFrame) -> tuple[str, ...]:
        """A sentence for each limit that is passed: by the whole, and then by each source."""
        found = list(self._passed(totals))
        if self.each_source and len(by_source) > 1:
            for row in by_source.filter(pl.col("tokens") > 0).iter_rows(named=True):
                found += [f"{row['path']}: {failure}" for failure in self._passed(row)]
        return tuple(found)

    def _passed(self, figures: Mapping[str, Any]) -> Iterator[str]:
        for name, limit in self.limits.items():
            value, is_floor = figures[_FIGURES[name]], _is_floor(name)
            if value is not None and (value < limit if is_floor else value > limit):
                side = "below" if is_floor else "above"
                yield f"{_FIGURES[name]} is {value:.6g}, {side} {name} {limit:g}"


def _is_floor(name: str) -> bool:
    return name.startswith("min_")
