"""What every explanation is made of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from vocabframe.result.result import Vocabulary
from vocabframe.show.tables import aligned
from vocabframe.show.text import quote

Facts = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Explanation:
    """`facts` is what `--json` prints, and `text` says the same to a person."""

    facts: Mapping[str, Any]
    text: str

    def __repr__(self) -> str:
        return self.text


class Explainer(Protocol):
    """The three questions that `explain` takes."""

    def token(self, token: str) -> Explanation: ...

    def id(self, id: int) -> Explanation: ...

    def order(self, one: str, other: str) -> Explanation: ...


def identities(vocabulary: Vocabulary) -> Facts:
    header = vocabulary.header
    mix = {name: value for name, value in header["config"].items() if name == "weights"}
    return mix | {name: header[name] for name in ("corpus_id", "config_id", "vocabulary_id")}


def explanation(vocabulary: Vocabulary | None, facts: Facts, lines: Iterable[str]) -> Explanation:
    """It ends with the identities of the vocabulary, which a foreign tokenizer lacks."""
    named = {} if vocabulary is None else identities(vocabulary)
    return Explanation(facts | named, "\n".join([*lines, *aligned(named)]).rstrip())


def comes_before(first: Facts, second: Facts, rule: str, why: str, **facts: Any) -> Explanation:
    def named(placed: Facts) -> str:
        place = "excluded" if placed["id"] is None else f"ID {placed['id']}"
        return f"{quote(placed['text'])} ({place})"

    text = f"{named(first)} comes before {named(second)}: {why}."
    return Explanation({"first": first, "second": second, "rule": rule, **facts}, text)
