"""Compares a tokenizer with its successor: on a sample by `tokenizers`, and on held-out text."""

import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from itertools import count, islice
from typing import Any, NamedTuple, Self

import polars as pl

from vocabframe.corpus import Batch, Corpus
from vocabframe.corpus import passages as sampling
from vocabframe.corpus.passages import BYTES
from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import Budget
from vocabframe.engine.chunks import in_slices, longest
from vocabframe.engine.cuts import NOWHERE
from vocabframe.engine.threads import path_and_group
from vocabframe.errors import notify
from vocabframe.settings import RunConfig
from vocabframe.show.text import byte_size, quote, some
from vocabframe.text.scripts import COMMON
from vocabframe.tokenizer.codec import TokenizerCodec
from vocabframe.tokenizer.encoder import ENCODING
from vocabframe.tokenizer.explaining import readable
from vocabframe.tokenizer.pieces import pieces
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.usage import Usage, UsageTally, as_rows
from vocabframe.vocabulary import rank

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
            size = longest(self.passages)
            what = f"Comparing a text of {byte_size(size)} that cannot be cut"
            self._budget.require(ENCODING * size, what)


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
    def of(cls, sums: dict[str, Any], **own: Any) -> Self:
        growth = (sums["tokens_after"] - sums["tokens_before"]) / max(sums["tokens_before"], 1)
        sums = sums | {"token_growth": growth}
        return cls(**{each.name: sums[each.name] for each in fields(Figures)}, **own)


@dataclass(frozen=True)
class Verified(Figures):
    whole: bool  # the corpus was checked, and not a sample of it


class Change(NamedTuple):
    text: str
    document: int
    before: list[int]
    after: list[int]  # in the new tokenizer's IDs


def compare(
    old: TokenizerSpec,
    new: TokenizerSpec,
    passages: pl.DataFrame,
    *,
    whole: bool,
    check: Callable[[Change], None] | None = None,
) -> tuple[Verified, str | None]:
    """The figures for passages (document, text), and the first difference in words."""
    tokens = growth = unknowns = 0
    changed, example = set(), None
    for change, differs in _encoded(old, new, passages.sort("document", maintain_order=True)):
        tokens += len(change.before)
        if differs:
            if check:
                check(change)
            changed.add(change.document)
            growth += len(change.after) - len(change.before)
            if old.unk_id is not None and new.unk_id is not None:
                unknowns += max(change.after.count(new.unk_id) - change.before.count(old.unk_id), 0)
            example = example or _difference(*_spelled(old, new, change))
    size, documents = passages.select(BYTES.sum(), pl.n_unique("document")).row(0)
    sums = size, documents, len(changed), tokens, tokens + growth, growth / max(tokens, 1)
    return Verified(*sums, unknowns, whole), example


def _encoded(
    old: TokenizerSpec, new: TokenizerSpec, texts: pl.DataFrame
) -> Iterator[tuple[Change, bool]]:
    """Each (document, text) by `tokenizers` itself, and whether its tokens differ."""
    old_ids = _old_ids(old, new)
    for part in in_slices(texts):
        listed = part["text"].to_list()
        encodings = old.encode_all(listed), new.encode_all(listed)
        for change in map(Change, listed, part["document"], *encodings):
            yield change, change.before != [old_ids[id] for id in change.after]


def _old_ids(old: TokenizerSpec, new: TokenizerSpec) -> list[int]:
    """By new ID, which is -1 for a token that the old one lacks."""
    return [old.token_to_id.get(token, -1) for token in new.token_to_id]


def _spelled(old: TokenizerSpec, new: TokenizerSpec, change: Change) -> list[tuple[str, ...]]:
    pairs = (old, change.before), (new, change.after)
    return [tuple(spec.id_to_token[id] for id in ids) for spec, ids in pairs]


def _difference(was: tuple[str, ...], now: tuple[str, ...]) -> str:
    at = next(at for at in count() if was[at : at + 1] != now[at : at + 1])
    old, new = (" ".join(map(quote, tokens[at : at + 3])) for tokens in (was, now))
    return f"{old} became {new or 'nothing'}"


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


class _ChangeTally(UsageTally):
    """Both tokenizers' sums, in the groups "before" and "after", and rows for what has changed.

    Chunks are counted by document, so that a chunk which changed names the documents that did.
    """

    def __init__(self, old: TokenizerSpec, new: TokenizerSpec) -> None:
        self._old, self._new = codecs = TokenizerCodec(old), TokenizerCodec(new)
        larger = max(codecs, key=lambda codec: codec.size)  # its cuts hold for the other too
        super().__init__(larger if larger.cut else self._old)
        if not larger.cut:  # a new term has a space, so only a long text is cut, and seldom
            self.chunking = NOWHERE
        self._old_ids, self._lanes = pl.Series("id", _old_ids(old, new)), count()
        self._lost = [id for token, id in old.token_to_id.items() if token not in new.token_to_id]

    def linked(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """A group becomes the path, a name for the document, and the times that it counts."""
        lane = next(self._lanes)  # each numbers its documents from 0
        for batch in batches:
            number = pl.int_range(pl.len()) + batch.first
            group = pl.format(f"{{}}\0{lane}.{{}} {{}}", pl.Series(batch.groups), number, "count")
            yield replace(batch, groups=batch.counted().select(group).to_series().to_arrow())

    def rows(self, chunks: pl.DataFrame, places: pl.DataFrame) -> list[pl.DataFrame]:
        places = places.with_columns(path_and_group(pl.col("group")))
        in_files = places.group_by("chunk", group="path").agg(pl.sum("count"))
        before = self._old.tokens(chunks).cast({"id": pl.Int64})
        after = self._new.tokens(chunks).with_columns(pl.lit(self._old_ids).gather("id"))
        rows, sizes = [], chunks.select("chunk", script=pl.lit(COMMON), bytes=BYTES)
        for side, tokens in {"before": before, "after": after}.items():
            sums = sizes.join(tokens.group_by("chunk").len("tokens"), "chunk", "left")
            sums = sums.join(in_files, "chunk").with_columns(pl.col("group") + f"\0{side}")
            rows.append(as_rows(sums))

        # A chunk that has not changed gives two equal rows.
        changed = pl.concat(tokens.group_by("chunk").agg("id") for tokens in (before, after))
        documents = places.join(changed.unique(keep="none"), "chunk", "semi")
        rows.append(documents.select("count", group="path", text="group", what=pl.lit("changed")))

        broken = chunks.join(before.filter(pl.col("id").is_in(self._lost)), "chunk", "semi")
        words = broken.with_columns(pl.col("text").str.extract_all(_WORD), times=1).explode("text")
        is_unk = pl.col("id").eq_missing(self._old.unk_id)
        more = _gains(*(t.filter(is_unk).select("chunk", text=pl.lit("")) for t in (before, after)))
        again = chunks.join(more, "chunk", "semi")
        texts = _gains(self._old.unknown(again), self._new.unknown(again))
        for what, found in {"broken": words, "new_unknowns": more, "unknown": texts}.items():
            times = pl.col("count") * pl.col("times").cast(pl.UInt64)
            found = found.drop_nulls("text").join(in_files, "chunk")
            rows.append(found.select("group", "text", times, what=pl.lit(what)))
        return rows


def _gains(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """The rows (chunk, text) that are commoner afterwards, and by how many `times`."""
    signed = pl.concat([before.with_columns(times=-1), after.with_columns(times=1)])
    return signed.group_by("chunk", "text").agg(pl.sum("times")).filter(pl.col("times") > 0)


def measure(
    old: TokenizerSpec, new: TokenizerSpec, corpus: Corpus, fitted: Counts | None, budget: Budget
) -> HeldOut:
    """As `vocabframe compare` measures. `fitted` are the counts that the new one was made for."""
    run = RunConfig(memory_limit=budget.limit)
    usage = Usage(corpus, _ChangeTally(old, new), run, "The held-out text")
    rows, read = usage.rows, usage.manifest.filter(pl.col("documents") > 0)
    if fitted and len(both := read.join(fitted.manifest, "sha256", how="semi")):
        notify("held_out", f"{some(both['path'].to_list())} is held out, but is in the corpus too")
    times = pl.col("text").filter(what="changed").str.split(" ").list.last()
    sums = rows.group_by("path").agg(
        bytes=pl.col("count").filter(what="bytes", group="before").sum(),
        changed_documents=times.cast(pl.UInt64).sum(),
        tokens_before=pl.col("count").filter(what="tokens", group="before").sum(),
        tokens_after=pl.col("count").filter(what="tokens", group="after").sum(),
        new_unknowns=pl.col("count").filter(what="new_unknowns").sum(),
    )
    sources = read.group_by("path", maintain_order=True).agg(pl.sum("documents"))
    sums = sources.join(sums, "path", "left", maintain_order="left").fill_null(0)
    words, unknown = (
        rank(rows.filter(what=what).group_by("text").agg(pl.sum("count")))
        for what in ("broken", "unknown")
    )
    broken = (
        BrokenWord(change.text, words["count"][change.document], *_spelled(old, new, change))
        for change, differs in _encoded(old, new, words.with_row_index("document"))
        if differs
    )
    return HeldOut.of(
        sums.sum().row(0, named=True),
        broken_words=tuple(
            replace(word, pieces=tuple(readable(new, token) for token in word.after))
            for word in islice(broken, _SHOWN)
        ),
        unknown_texts=tuple(unknown.head(_SHOWN).to_dicts()),
        rows=tuple({"source": row["path"], **vars(Figures.of(row))} for row in sums.to_dicts()),
    )
