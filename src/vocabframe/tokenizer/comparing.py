"""Compares a tokenizer with its successor on seen or unseen text, always by `tokenizers`."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import islice
from typing import Any, NamedTuple, Self

import polars as pl

from vocabframe.corpus import Batch, Corpus
from vocabframe.corpus import passages as sampling
from vocabframe.corpus.passages import BYTES
from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import Budget
from vocabframe.engine.threads import with_sources
from vocabframe.errors import CorpusError, Flag, notify
from vocabframe.show.text import byte_size, quote, some
from vocabframe.tokenizer.encoder import ENCODING
from vocabframe.tokenizer.explaining import readable
from vocabframe.tokenizer.pieces import pieces
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.tally import in_slices

_WORD = r" ?(?:[\p{L}\p{M}\p{N}]{1,64}|[^\s\p{L}\p{M}\p{N}]{1,64})"
_SHOWN = 10
_PASSAGE = 16_384  # characters that are sampled together
_CUT = re.compile(r"(?<=\S) ")
_SCHEMA = {"document": pl.UInt64, "text": pl.String, "number": pl.UInt64}


class Sample(sampling.Sample):
    """Of a corpus that is being counted, in passages that have the tokens of their document."""

    def __init__(self, spec: TokenizerSpec, size: int, budget: Budget) -> None:
        super().__init__(size)
        self._spec, self._budget, self._earlier, self._documents = spec, budget, 0, 0

    def see(self, batch: Batch) -> None:
        if self._earlier + batch.first < self._documents:  # each part of a mix counts from 0
            self._earlier = self._documents
        first = self._earlier + batch.first
        self._documents = first + len(batch.texts) - batch.more
        if self.size:
            self.add(_passages(self._spec, Batch(batch.texts, first)))
            _check_memory(self.passages, self._budget)


def _passages(spec: TokenizerSpec, batch: Batch) -> pl.DataFrame:
    """(document, text, number), with long documents in parts that have the same tokens."""
    documents = batch.frame().filter(BYTES > 0).with_columns(number="document")
    if spec.cut is None:
        return documents
    rows = [
        (number, passage, number + zlib.crc32(passage.encode()))
        for number, text, _ in documents.filter(BYTES > _PASSAGE).iter_rows()
        for part in (pieces(spec, text, _PASSAGE) if spec.has_superwords else _cut(text))
        for passage in (pieces(spec, part) if len(part) > 2 * _PASSAGE else [part])
    ]
    cut = pl.DataFrame(rows, _SCHEMA, orient="row")
    return pl.concat([documents.filter(BYTES <= _PASSAGE), cut])


def _check_memory(passages: pl.DataFrame, budget: Budget) -> None:
    """Refuse to compare a passage whose two encodings would break the limit."""
    longest = passages.select(BYTES.max()).item() or 0
    what = f"Comparing a text of {byte_size(longest)} that cannot be cut"
    budget.require(ENCODING * longest, what)


def _cut(text: str) -> Iterator[str]:
    start = 0
    while cut := _CUT.search(text, start + _PASSAGE):
        yield text[start : cut.start()]
        start = cut.start()
    yield text[start:]


@dataclass(frozen=True)
class Figures:
    """What became of a text under the new tokenizer."""

    bytes: int
    documents: int
    changed_documents: int
    tokens_before: int
    tokens_after: int
    token_growth: float  # as a share of `tokens_before`
    new_unknowns: int

    @classmethod
    def of(cls, sums: Counter[str], **own: Any) -> Self:
        growth = (sums["tokens_after"] - sums["tokens_before"]) / max(sums["tokens_before"], 1)
        figures: dict[str, Any] = {each.name: sums[each.name] for each in fields(Figures)}
        figures["token_growth"] = growth
        return cls(**figures, **own)


@dataclass(frozen=True)
class Verified(Figures):
    whole: bool  # the corpus was checked, and not a sample of it


class Change(NamedTuple):
    text: str
    times: int
    before: list[int]
    after: list[int]  # in the new tokenizer's IDs
    unknowns: int  # more than before


class Changes:
    """The figures so far for two tokenizers. `example` tells the first difference in words."""

    def __init__(self, old: TokenizerSpec, new: TokenizerSpec) -> None:
        self.old, self.new = old, new
        self.example: str | None = None
        self.sums = defaultdict[str, Counter[str]](Counter)  # by source
        self._old_ids = {i: old.token_to_id.get(token) for i, token in new.id_to_token.items()}
        self._last = -1  # the document that changed last

    def changed(self, passages: pl.DataFrame) -> Iterator[Change]:
        """Add up passages (document, text, perhaps count, source), and give those that differ."""
        old, new = self.old, self.new
        absent = {"count": pl.lit(1), "source": pl.lit("")}
        passages = passages.with_columns(**{n: v for n, v in absent.items() if n not in passages})
        for part in in_slices(passages.sort("document", maintain_order=True)):
            texts, rows = part["text"].to_list(), part["document", "text", "count", "source"].rows()
            encoded = zip(rows, old.encode_all(texts), new.encode_all(texts), strict=True)
            for (document, text, count, source), before, after in encoded:
                sums = self.sums[source]
                sums["bytes"] += len(text.encode()) * count
                sums["tokens_before"] += len(before) * count
                sums["tokens_after"] += len(after) * count
                if before == (same := [self._old_ids[token_id] for token_id in after]):
                    continue
                unknowns = 0
                if old.unk_id is not None:
                    unknowns = max(same.count(old.unk_id) - before.count(old.unk_id), 0)
                sums["new_unknowns"] += unknowns * count
                sums["changed_documents"] += count * (document != self._last)
                self._last = document
                self.example = self.example or self._difference(before, after)
                yield Change(text, count, before, after, unknowns)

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
    old: TokenizerSpec,
    new: TokenizerSpec,
    passages: pl.DataFrame,
    *,
    whole: bool,
    check: Callable[[Change], None] | None = None,
) -> tuple[Verified, str | None]:
    """The figures for passages (document, text), and the first difference in words."""
    changes = Changes(old, new)
    for change in changes.changed(passages):
        if check:
            check(change)
    changes.sums[""]["documents"] = passages["document"].n_unique()
    return Verified.of(changes.sums[""], whole=whole), changes.example


@dataclass(frozen=True)
class BrokenWord:
    text: str
    count: int
    before: tuple[str, ...]
    after: tuple[str, ...]
    pieces: tuple[str, ...] = field(default=(), compare=False)  # `after`, decoded


@dataclass(frozen=True)
class HeldOut(Figures):
    broken_words: tuple[BrokenWord, ...]  # the commonest that lost a token
    # The text and count of the commonest new unks; and each source with its figures, as above.
    unknown_texts: tuple[dict[str, Any], ...] = field(default=(), compare=False)
    rows: tuple[dict[str, Any], ...] = field(default=(), compare=False)


def measure(
    old: TokenizerSpec, new: TokenizerSpec, corpus: Corpus, fitted: Counts | None, budget: Budget
) -> HeldOut:
    """Encode all of a corpus with both. `fitted` are the counts that the new one was made for."""
    changes, unknown = Changes(old, new), Counter[str]()
    lost = old.id_to_token.keys() - {old.token_to_id.get(token) for token in new.token_to_id}
    words = pl.DataFrame(schema={"text": pl.String, "count": pl.UInt64})
    for batch in with_sources(corpus, corpus.batches(old.cut)):
        passages = _passages(old, batch)
        _check_memory(passages, budget)
        labels = batch.counted().select("count", source=pl.Series(batch.groups))
        broken = []
        for change in changes.changed(passages.hstack(labels[passages["document"] - batch.first])):
            broken += [] if lost.isdisjoint(change.before) else [(change.text, change.times)]
            for text in _new_unknowns(old, new, change.text) if change.unknowns else ():
                unknown[text] += change.times
        found = pl.DataFrame(broken, words.schema, orient="row")
        found = found.with_columns(pl.col("text").str.extract_all(_WORD)).explode("text")
        words = pl.concat([words, found.drop_nulls()]).group_by("text").sum()
    read = corpus.manifest().filter(pl.col("documents") > 0)
    for path, documents in read["path", "documents"].rows():
        changes.sums[path]["documents"] += documents
    total = sum(changes.sums.values(), Counter[str]())
    if not total["tokens_before"]:
        raise CorpusError(f"The held-out text has no tokens. Give {Flag('held_out')} other text.")
    if fitted and len(both := read.join(fitted.manifest, "sha256", how="semi")):
        notify("held_out", f"{some(both['path'].to_list())} is held out, but is in the corpus too")
    commonest = sorted(unknown, key=lambda text: (-unknown[text], text))[:_SHOWN]
    return HeldOut.of(
        total,
        broken_words=_commonest_broken(old, new, words),
        unknown_texts=tuple({"text": text, "count": unknown[text]} for text in commonest),
        rows=tuple({"source": path, **vars(Figures.of(s))} for path, s in changes.sums.items()),
    )


def _new_unknowns(old: TokenizerSpec, new: TokenizerSpec, text: str) -> list[str]:
    """The stretches of a text that only the new tokenizer gives as an unk."""

    def spans(spec: TokenizerSpec) -> set[tuple[int, int]]:
        found = spec.tokenizer.encode(text, add_special_tokens=False)
        return {span for i, span in zip(found.ids, found.offsets, strict=True) if i == spec.unk_id}

    return [text[start:end].strip() or text[start:end] for start, end in spans(new) - spans(old)]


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
            tuple(readable(new, new.id_to_token[i]) for i in change.after),
        )
        for change in islice(Changes(old, new).changed(ranked), _SHOWN)
    )
