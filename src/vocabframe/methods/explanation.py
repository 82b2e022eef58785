"""What every explanation is made of."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vocabframe.result import Vocabulary
from vocabframe.show.tables import aligned
from vocabframe.show.text import quote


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
    mix = {name: value for name, value in header["config"].items() if name == "weights"}
    return mix | {name: header[name] for name in ("corpus_id", "config_id", "vocabulary_id")}


def told(vocabulary: Vocabulary, facts: dict[str, Any], verdict: str) -> Explanation:
    facts |= identities(vocabulary)
    said = ("id", "text", "reserved", "status", "cut_by", "countable")
    details = aligned({name: value for name, value in facts.items() if name not in said})
    return Explanation(facts, "\n".join([f"{quote(facts['text'], 1000)} {verdict}.", *details]))


def comes_before(
    first: dict[str, Any], second: dict[str, Any], rule: str, why: str, **facts: Any
) -> Explanation:
    def named(placed: dict[str, Any]) -> str:
        place = "excluded" if placed["id"] is None else f"ID {placed['id']}"
        return f"{quote(placed['text'])} ({place})"

    text = f"{named(first)} comes before {named(second)}: {why}."
    return Explanation({"first": first, "second": second, "rule": rule, **facts}, text)
