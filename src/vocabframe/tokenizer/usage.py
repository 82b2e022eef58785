"""The one measurement behind `audit`, `compare` and `--held-out`: how a corpus uses the entries."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from vocabframe.corpus import Batch, Corpus
from vocabframe.corpus.batches import BLOCK
from vocabframe.counts.counts import place_of
from vocabframe.counts.dropping import Sieve
from vocabframe.engine import Tally, cuts
from vocabframe.engine.budget import Budget
from vocabframe.engine.chunks import in_slices, longest
from vocabframe.engine.codec import Codec, kinds_of
from vocabframe.engine.run import count_types
from vocabframe.engine.scanning import ScanTally
from vocabframe.engine.sequences import NgramTally
from vocabframe.engine.threads import Watch, path_and_group
from vocabframe.errors import CorpusError, Flag
from vocabframe.settings import GroupConfig, RunConfig, ScanConfig
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.text.scripts import COMMON, scripts_of
from vocabframe.vocabulary import rank

_SUMS = (
    *("bytes", "words", "tokens", "word_tokens"),
    *("unknown_tokens", "unknown_word_tokens", "fallback_tokens", "single_byte_tokens"),
    *("characters", "lost_characters"),  # of no script, since an unk may span several
)
_ALL = [*_SUMS, "high"]
KEYS = ("corpus", "path", "group")
_HIGH = 2**32  # tokens are also counted in these units, which shows whether their sum wrapped round
_MOST_MISSING = 100
RENYI_ORDER = 2.5
_WORDS = ScanTally(ScanConfig(normalize="none"))
_A_WORD = np.frombuffer("a'a'é'éa".encode(), np.uint8)

_count, _text, _what = pl.col("count"), pl.col("text"), pl.col("what")


class UsageTally(Tally):
    """Gives (group, what, text, count), grouped as `with_sources` does. `what` is one of:

    "entry", with an ID as the text; "missing", with a text that has no entry and with no group;
    or one of `_SUMS` or "high", with a script.
    """

    is_grouped = by_source = True

    def __init__(self, codec: Codec) -> None:
        self.codec, self.cut = codec, codec.cut
        self.counted = Counted(CountKind.TOKENIZER, {"usage": codec.rules, "sums": list(_SUMS)})
        # Words are counted too, so no chunk may end inside one.
        parts_words = codec.chunking.starts(_A_WORD).any()
        self.chunking = (codec.cut or cuts.NOWHERE) if parts_words else codec.chunking

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({"group": pl.String(), "what": pl.String(), **super().schema})

    def memory_for(self, chunks: pl.DataFrame) -> int:
        return 400 * longest(self.codec.divided(chunks))

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        distinct = self.codec.divided(chunks.group_by("text").agg("group", "count"))
        rows = [self.schema.to_frame()]
        for part in in_slices(distinct):
            part = part.with_row_index("chunk")
            rows += self.rows(part["chunk", "text"], part.drop("text").explode("group", "count"))
        return _total(rows, "group", "what", "text")

    def rows(self, chunks: pl.DataFrame, places: pl.DataFrame) -> list[pl.DataFrame]:
        """For distinct (chunk, text), numbered from 0, which occur as (chunk, group, count) say."""
        found, losses = self.codec.measured(chunks)
        tokens, losses = found.drop_nulls("id"), losses.with_columns(script=pl.lit(COMMON))
        each = [_token_sums(self.codec, tokens), *_text_sums(chunks), losses]
        uses = tokens.join(places, on="chunk").select("group", "count", text="id")
        missing = found.filter("opens").join(places, on="chunk").select("count", text="missing")
        return [
            as_rows(_total(each, "chunk", "script").join(places, on="chunk")),
            _total([uses], "group", "text").with_columns(_text.cast(str), what=pl.lit("entry")),
            _total([missing], "text").with_columns(what=pl.lit("missing")),
        ]


class RunUsageTally(UsageTally):
    """For a vocabulary of n-grams. Each run that its build would count is a token.

    Runs that are no entries are only summed, since a corpus has about as many as it has words.
    """

    crosses_cuts = True

    def __init__(self, codec: Codec, config: ScanConfig) -> None:
        super().__init__(codec)
        self._runs = NgramTally(config, grouping=GroupConfig(by_source=True))
        self._entries = codec.entries.select("text", "id").sort("text")

    def linked(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        return self._runs.linked(batches, BLOCK // 4 // len(self._runs.config.lengths))

    def at_once(self, batch: Batch) -> pl.DataFrame:
        config, entries = self._runs.config, self._entries
        rows = self._runs.at_once(batch).with_columns(kind=self._runs.kind())
        rows = Sieve(config).types(rows)
        near = entries[entries["text"].search_sorted(rows["text"]).clip(0, len(entries) - 1)]
        lacks, word = near["text"] != rows["text"], rows["kind"] == "word"
        flags: dict[str, Any] = {"tokens": True, "unknown_tokens": lacks, "word_tokens": word}
        tokens = rows.with_columns(
            scripts_of(rows["text"]), **flags, unknown_word_tokens=lacks & word
        )
        texts = batch.counted().with_columns(group=pl.Series(batch.groups)).with_row_index("chunk")
        sizes = _total(_text_sums(texts), "chunk", "script").join(texts, on="chunk")
        uses = rows.select("group", "count", text=near["id"].cast(str), what=pl.lit("entry"))
        found = [self.schema.to_frame(), as_rows(tokens), as_rows(sizes), uses.filter(~lacks)]
        return pl.concat(found, how="diagonal")


class Usage:
    """Reads a corpus, which errors call `name`.

    The uses by source and entry may be too many to hold, so each part is reduced as it comes.
    """

    def __init__(
        self,
        corpus: Corpus,
        tally: UsageTally,
        run: RunConfig,
        name: str,
        watch: Watch | None = None,
        rare_below: int = 0,
    ) -> None:
        self.entries = tally.codec.entries["id", "text", "reserved", "script"]
        self.missing = pl.DataFrame(schema={"text": str, "count": pl.UInt64})  # the commonest
        self.missing_types = 0
        self._ordinary = _text.is_in(self.entries.filter(reserved=False)["id"].cast(str).implode())
        self._rare_below, self._used = rare_below, {key: pl.DataFrame() for key in KEYS}
        has_runs, kept, counts = isinstance(tally, RunUsageTally), [], pl.DataFrame()
        tally.codec.keep_within(Budget.of(run), measuring=True)
        for part in count_types(corpus, tally, run, {}, watch):
            part = part.with_columns(path_and_group(pl.col("group")), corpus=pl.lit(name))
            lacking, uses = (part.filter(what=what) for what in ("missing", "entry"))
            self.missing = rank(self.missing.vstack(lacking["text", "count"])).head(_MOST_MISSING)
            self.missing_types += len(lacking)
            self._add_uses(uses)
            counts = _total([counts, uses["text", "count"]], "text")
            kept.append(part.filter(_what != "missing", (_what != "entry") | has_runs))
        self.rows = pl.concat(kept)  # (corpus, path, group, what, text, count)
        self.counts = counts.select("count", id=_text.cast(pl.UInt32))
        self._check(name, "bytes" if has_runs else "tokens")
        self.manifest = corpus.manifest()

    def by(self, key: str) -> pl.DataFrame:
        """The sums by one of `KEYS`, with what `_add_uses` counts; or by "script"."""
        count, rows = _count.cast(pl.Int128), self.rows.filter(_what.is_in(_ALL))
        rows = rows.rename({"text": "script"})
        sums = rows.group_by(key).agg(count.filter(_what == n).sum().alias(n) for n in _ALL)
        return sums.join(self._used[key], key, "left", nulls_equal=True) if key in KEYS else sums

    def _add_uses(self, uses: pl.DataFrame) -> None:
        """All the uses of an entry are in one part."""
        for key, earlier in self._used.items():
            each = _total([uses[key, "text", "count"]], key, "text")
            figures = each.with_columns(ordinary=self._ordinary).select(
                key,
                used_entries=pl.col("ordinary").cast(pl.Int128),
                rare_entries=(pl.col("ordinary") & (_count < self._rare_below)).cast(pl.Int128),
                powers=_count.cast(pl.Float64) ** RENYI_ORDER,
            )
            self._used[key] = _total([earlier, figures], key)

    def _check(self, name: str, unit: str) -> None:
        whole, place = self.by("corpus")[_ALL].sum().row(0, named=True), place_of(name)
        if not whole["high"] * _HIGH <= whole["tokens"] < 2**64:
            raise CorpusError(f"{place} comes to 2^64 tokens or more. Scale its counts down.")
        if not whole[unit] and whole["lost_characters"]:
            raise CorpusError(f"{place} has no tokens, since the tokenizer drops all of its text.")
        if not whole[unit]:
            raise CorpusError(f"{place} has no tokens. Check the sources and {Flag('text_field')}.")


def as_rows(sums: pl.DataFrame) -> pl.DataFrame:
    """(group, script, count), with figures for one occurrence, to the tally's rows for all."""
    figures = pl.col([name for name in _SUMS if name in sums.columns]).cast(pl.UInt64) * _count
    high = pl.col("^tokens$").cast(pl.UInt64).mul(_count // _HIGH).alias("high")
    totals = _total([sums.select("group", figures, high, text="script")], "group", "text")
    rows = totals.unpivot(index=["group", "text"], variable_name="what", value_name="count")
    return rows.filter(_count > 0)


def _token_sums(codec: Codec, tokens: pl.DataFrame) -> pl.DataFrame:
    """A token is of the kind and script of its entry, or else of the text that is missing."""
    lacks, id = pl.col("missing").is_not_null(), pl.col("id")
    known = tokens.filter(~lacks).join(codec.entries.select("id", "kind", "script"), on="id")
    lacking = tokens.filter(lacks)
    texts = lacking["missing"]
    lacking = lacking.with_columns(kind=kinds_of(texts), script=scripts_of(texts))
    unknown, word = id.eq_missing(codec.unk_id), pl.col("kind").eq_missing("word")
    flags = {
        "tokens": pl.lit(True),
        "word_tokens": word,
        "unknown_tokens": unknown,
        "unknown_word_tokens": unknown & word,
        "fallback_tokens": lacks & ~unknown,
        "single_byte_tokens": id.is_in(pl.Series(list(codec.byte_ids), dtype=pl.UInt32).implode()),
    }
    return pl.concat([known, lacking]).select(
        "chunk",
        pl.col("script").fill_null(COMMON),
        **{name: flag.cast(pl.Int64) for name, flag in flags.items()},
    )


def _text_sums(chunks: pl.DataFrame) -> list[pl.DataFrame]:
    """Each word and its bytes go to its script, and the bytes between words to Common."""
    size, common = _text.str.len_bytes().cast(pl.Int64), pl.lit(COMMON)
    bare = chunks.with_columns(_text.str.strip_chars(), count=pl.lit(1, pl.UInt64))
    words = _WORDS.tokens(bare).filter(_WORDS.kind() == "word")
    return [
        chunks.select("chunk", script=common, bytes=size),
        words.select("chunk", script=common, bytes=-size),
        words.select("chunk", scripts_of(words["text"]), bytes=size, words=pl.lit(1, pl.Int64)),
    ]


def _total(frames: list[pl.DataFrame], *keys: str) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal").group_by(keys).sum()
