"""What a table of counts is of. Only counts of the same thing can be merged or learned from."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Self

from vocabframe.settings.scanning import GroupConfig, ScanConfig

_NO_RULES = ("documents", "weights", "balance")


class CountKind(Enum):
    SCANNED = auto()
    RECORDS = auto()
    PRETOKENS = auto()
    TOKENIZER = auto()


@dataclass(frozen=True)
class Mix:
    weights: tuple[int, ...]  # by part, as the smallest whole numbers in their ratio
    balance: float | None = None  # the power that gave them


@dataclass(frozen=True)
class Counted:
    kind: CountKind
    rules: Mapping[str, Any]  # as JSON, all else that can change a count
    documents: bool = False  # each type has the number of documents that hold it
    mix: Mix | None = None  # each type has a `weighted` count, and is ranked by it

    @classmethod
    def from_json(cls, settings: Mapping[str, Any]) -> Self:
        """The stored form names no kind, so this is the one place where the keys tell it."""
        named = {"records": CountKind.RECORDS, "tokenizer": CountKind.TOKENIZER}
        kind = named.get(str(settings.get("scanner")), CountKind.SCANNED)
        rules = {name: value for name, value in settings.items() if name not in _NO_RULES}
        weights = tuple(map(int, settings.get("weights", ())))
        return cls(
            CountKind.PRETOKENS if "pretoken_rules" in settings else kind,
            rules,
            bool(settings.get("documents")),
            Mix(weights, settings.get("balance")) if weights else None,
        )

    @property
    def scanning(self) -> ScanConfig:
        """For token records, the default scanner with what was left out of them."""
        if self.kind not in (CountKind.SCANNED, CountKind.RECORDS):
            return ScanConfig()  # which leaves nothing out
        is_records = self.kind is CountKind.RECORDS
        return ScanConfig.pick({**self.rules, "scanner": None} if is_records else self.rules)

    @property
    def grouping(self) -> GroupConfig:
        return GroupConfig.pick(self.rules)

    @property
    def is_grouped(self) -> bool:
        return "by" in self.rules or "by_source" in self.rules

    @property
    def least_weight(self) -> int:
        """What one occurrence in the lightest part counts for. A `min_count` is in these."""
        return min(self.mix.weights) if self.mix else 1

    def as_json(self) -> dict[str, Any]:
        settings = copy.deepcopy(dict(self.rules)) | ({"documents": True} if self.documents else {})
        if self.mix:
            settings["weights"] = list(self.mix.weights)
            settings |= {} if self.mix.balance is None else {"balance": self.mix.balance}
        return settings
