"""What every explanation is made of."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vocabframe.artifacts import Vocabulary


@dataclass(frozen=True, repr=False)
class Explanation:
    """`facts` is what `--json` prints, and `text` says the same to a person."""

    facts: Mapping[str, Any]
    text: str

    def __str__(self) -> str:
        return self.text

    __repr__ = __str__


def identities(vocabulary: Vocabulary) -> dict[str, Any]:
    header = vocabulary.header
    return {name: header[name] for name in ("corpus_id", "config_id", "vocabulary_id")}


def aligned(facts: Mapping[str, Any]) -> list[str]:
    """Indented lines of name and value."""
    shown = {name: f"{v:,}" if type(v) is int else v for name, v in facts.items() if v is not None}
    return [f"  {name:<14} {value}" for name, value in shown.items()]
