"""Compares a tokenizer with its successor on seen or unseen text, always by `tokenizers`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from vocabframe.corpus import Corpus, CorpusSource, open_corpus
from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import Budget
from vocabframe.errors import CorpusError, Flag, notify
from vocabframe.show.text import quote, some
from vocabframe.subword.sampling import check_memory, passages_of
from vocabframe.subword.spec import TokenizerSpec
from vocabframe.subword.tally import in_slices

_WORD = r" ?(?:[\p{L}\p{M}\p{N}]{1,64}|[^\s\p{L}\p{M}\p{N}]{1,64})"
_SHOWN = 10


@dataclass(frozen=True)
class Verified:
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
    ) -> Verified:
        """The figures for passages, once `changed` has gone through them."""
        documents = {change.document for change in changed}
        return Verified(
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
) -> tuple[Verified, str | None]:
    """The figures for passages (document, text), and the first difference in words."""
    changes = Changes(old, new)
    return changes.comparison(passages, changes.changed(passages), whole), changes.example


@dataclass(frozen=True)
class BrokenWord:
    text: str
    count: int
    before: tuple[str, ...]
    after: tuple[str, ...]


@dataclass(frozen=True)
class HeldOut:
    bytes: int
    documents: int
    changed_documents: int
    tokens_before: int
    tokens_after: int
    token_growth: float  # as a share of `tokens_before`
    new_unknowns: int
    broken_words: tuple[BrokenWord, ...]  # the commonest that lost a token


def open_held_out(source: CorpusSource | None, options: Mapping[str, Any]) -> Corpus | None:
    """It is read with the corpus's options, but is none of its manifest's business."""
    return None if source is None else open_corpus(source, {**options, "manifest": None})


def measure(
    old: TokenizerSpec, new: TokenizerSpec, corpus: Corpus, fitted: Counts | None, budget: Budget
) -> HeldOut:
    """Encode all of a corpus with both. `fitted` are the counts that the new one was made for."""
    changes, changed, last = Changes(old, new), 0, -1
    lost = old.id_to_token.keys() - {old.token_to_id.get(token) for token in new.token_to_id}
    words = pl.DataFrame(schema={"text": pl.String, "count": pl.UInt64})
    for batch in corpus.batches(old.cut):
        counts = batch.counted()["count"]
        passages = passages_of(old, batch).sort("document", maintain_order=True)
        passages = passages.with_columns(count=counts.gather(passages["document"] - batch.first))
        check_memory(passages, budget)
        broken = []
        for change in changes.changed(passages):
            changed += change.times * (change.document != last)
            last = change.document
            broken += [] if lost.isdisjoint(change.before) else [(change.text, change.times)]
        found = pl.DataFrame(broken, words.schema, orient="row")
        found = found.with_columns(pl.col("text").str.extract_all(_WORD)).explode("text")
        words = pl.concat([words, found.drop_nulls()]).group_by("text").sum()
    manifest = corpus.manifest()
    if not changes.tokens_before:
        raise CorpusError(
            "The held-out text has no tokens. Give ", Flag("held_out"), " other text."
        )
    _tell_overlap(manifest, fitted)
    return HeldOut(
        bytes=changes.bytes,
        documents=int(manifest["documents"].sum()),
        changed_documents=changed,
        tokens_before=changes.tokens_before,
        tokens_after=changes.tokens_after,
        token_growth=changes.growth,
        new_unknowns=changes.new_unknowns,
        broken_words=_commonest_broken(old, new, words),
    )


def _commonest_broken(
    old: TokenizerSpec, new: TokenizerSpec, words: pl.DataFrame
) -> tuple[BrokenWord, ...]:
    ranked = words.sort("count", "text", descending=[True, False]).with_row_index("document")
    return tuple(
        BrokenWord(
            change.text,
            change.times,
            tuple(old.id_to_token[i] for i in change.before),
            tuple(new.id_to_token[i] for i in change.after),
        )
        for change in islice(Changes(old, new).changed(ranked), _SHOWN)
    )


def _tell_overlap(manifest: pl.DataFrame, fitted: Counts | None) -> None:
    if fitted is not None:
        both = manifest.filter(pl.col("documents") > 0).join(fitted.manifest, "sha256", how="semi")
        if len(both):
            notify(
                "held_out", f"{some(both['path'].to_list())} is held out, but is in the corpus too"
            )


Comparison = Verified  # as pickles of release 0.2.0 name it
