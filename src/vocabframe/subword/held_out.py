"""What a new tokenizer does to text that it was not fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import polars as pl

from vocabframe.artifacts import Counts
from vocabframe.corpus import Corpus, CorpusSource, open_corpus
from vocabframe.display import some
from vocabframe.engine.budget import Budget
from vocabframe.errors import CorpusError, notify
from vocabframe.subword.comparing import Changes
from vocabframe.subword.sampling import check_memory, passages_of
from vocabframe.subword.spec import TokenizerSpec

_WORD = r" ?(?:[\p{L}\p{M}\p{N}]{1,64}|[^\s\p{L}\p{M}\p{N}]{1,64})"
_SHOWN = 10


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
        raise CorpusError("The held-out text has no tokens. Give --held-out other text.")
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
            notify(f"{some(both['path'].to_list())} is held out, but is in the corpus too")
