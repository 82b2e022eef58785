"""Encode text with a tokenizer and its successor, always by `tokenizers` itself, and compare."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from vocabframe.display import quote
from vocabframe.subword.spec import TokenizerSpec
from vocabframe.subword.tally import in_slices


@dataclass(frozen=True)
class Comparison:
    """What became of the checked text. Unless `whole`, that is a sample of the corpus."""

    whole: bool
    bytes: int
    documents: int
    changed_documents: int
    tokens_before: int
    tokens_after: int
    growth: float  # in tokens, as a share of `tokens_before`
    new_unknowns: int


class Change(NamedTuple):
    document: int
    text: str
    times: int
    before: list[int]
    after: list[int]  # in the new tokenizer's IDs


class Changes:
    """The figures so far for two tokenizers. `example` tells the first difference in words."""

    def __init__(self, old: TokenizerSpec, new: TokenizerSpec) -> None:
        self.old, self.new = old, new
        self.example: str | None = None
        self.bytes = self.tokens_before = self.tokens_after = self.new_unknowns = 0
        self._old_ids = {i: old.token_to_id.get(token) for i, token in new.id_to_token.items()}

    @property
    def growth(self) -> float:
        return (self.tokens_after - self.tokens_before) / max(self.tokens_before, 1)

    def changed(self, passages: pl.DataFrame) -> Iterator[Change]:
        """Add up passages (document, text, perhaps count), and give those that differ."""
        old, new = self.old, self.new
        if "count" not in passages:
            passages = passages.with_columns(count=1)
        for part in in_slices(passages.select("document", "text", "count")):
            texts = part["text"].to_list()
            rows = zip(part.rows(), old.encode_all(texts), new.encode_all(texts), strict=True)
            for (document, text, count), before, after in rows:
                self.bytes += len(text.encode()) * count
                self.tokens_before += len(before) * count
                self.tokens_after += len(after) * count
                if before == (same := [self._old_ids[token_id] for token_id in after]):
                    continue
                unknowns = 0
                if old.unk_id is not None:
                    unknowns = max(same.count(old.unk_id) - before.count(old.unk_id), 0)
                self.new_unknowns += unknowns * count
                self.example = self.example or self._difference(before, after)
                yield Change(document, text, count, before, after)

    def comparison(
        self, passages: pl.DataFrame, changed: Iterable[Change], whole: bool
    ) -> Comparison:
        """The figures for passages, once `changed` has gone through them."""
        documents = {change.document for change in changed}
        return Comparison(
            whole=whole,
            bytes=self.bytes,
            documents=passages["document"].n_unique(),
            changed_documents=len(documents),
            tokens_before=self.tokens_before,
            tokens_after=self.tokens_after,
            growth=self.growth,
            new_unknowns=self.new_unknowns,
        )

    def _difference(self, before: Sequence[int], after: Sequence[int]) -> str:
        was, now = (
            [self.old.id_to_token[i] for i in before],
            [self.new.id_to_token[i] for i in after],
        )
        pairs = enumerate(zip(was, now, strict=False))
        at = next((place for place, (a, b) in pairs if a != b), min(len(was), len(now)))
        old, new = (" ".join(map(quote, tokens[at : at + 3])) for tokens in (was, now))
        return f"{old} became {new or 'nothing'}"


def compare(
    old: TokenizerSpec, new: TokenizerSpec, passages: pl.DataFrame, *, whole: bool
) -> tuple[Comparison, str | None]:
    """The figures for passages (document, text), and the first difference in words."""
    changes = Changes(old, new)
    return changes.comparison(passages, changes.changed(passages), whole), changes.example
