"""What a table of counts is of. Only counts of the same thing can be merged or learned from."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Self


class CountKind(Enum):
    SCANNED = auto()
    RECORDS = auto()
    PRETOKENS = auto()
    TOKENIZER = auto()


@dataclass(frozen=True)
class Counted:
    kind: CountKind
    rules: Mapping[str, Any]  # as JSON, all else that can change a count
    documents: bool = False  # each type has the number of documents that hold it

    @classmethod
    def from_json(cls, settings: Mapping[str, Any]) -> Self:
        """The stored form names no kind, so this is the one place where the keys tell it."""
        named = {"records": CountKind.RECORDS, "tokenizer": CountKind.TOKENIZER}
        kind = named.get(str(settings.get("scanner")), CountKind.SCANNED)
        rules = {name: value for name, value in settings.items() if name != "documents"}
        return cls(
            CountKind.PRETOKENS if "pretoken_rules" in settings else kind,
            rules,
            bool(settings.get("documents")),
        )

    def as_json(self) -> dict[str, Any]:
        return copy.deepcopy(dict(self.rules)) | ({"documents": True} if self.documents else {})
