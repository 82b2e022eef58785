"""What an audit counts: a vocabulary's use by entry, source, group and script."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from vocabframe.corpus import Batch, Corpus
from vocabframe.corpus.batches import BLOCK
from vocabframe.counts.counts import place_of
from vocabframe.counts.dropping import Sieve
from vocabframe.engine import Tally, cuts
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

SUMS = (
    *("bytes", "words", "tokens", "word_tokens"),
    *("unknown_tokens", "unknown_word_tokens", "fallback_tokens", "single_byte_tokens"),
)
LOSSES = ("characters", "lost_characters")  # of no script, since an unk may span several
_ALL = (*SUMS, *LOSSES)
_HIGH = 2**32  # tokens are also counted in these units, which shows whether their sum wrapped round
MOST_MISSING = 100
RENYI_ORDER = 2.5
_SLICE = 2**18  # bytes of distinct chunks that are encoded at a time
_WORDS = ScanTally(ScanConfig(normalize="none"))
_A_WORD = np.frombuffer("a'a'é'éa".encode(), np.uint8)

_count, _text, _what = pl.col("count"), pl.col("text"), pl.col("what")
POWERS = (_count.cast(pl.Float64) ** RENYI_ORDER).sum().alias("powers")


class UsageTally(Tally):
    """Gives (group, what, text, count), grouped as `with_sources` does. `what` is one of:

    "entry", with an ID as the text; "missing", with a text that has no entry and with no group;
    one of `SUMS`, with a script; or one of `LOSSES`, or "high".
    """

    is_grouped = by_source = True

    def __init__(self, codec: Codec) -> None:
        self.codec, self.cut = codec, codec.cut
        self.counted = Counted(CountKind.TOKENIZER, {"usage": codec.rules, "sums": list(_ALL)})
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
        rows = map(self._rows, in_slices(distinct, _SLICE))
        return _total([self.schema.to_frame(), *rows], "group", "what", "text")

    def _rows(self, distinct: pl.DataFrame) -> pl.DataFrame:
        numbered = distinct.with_row_index("chunk")
        chunks = numbered.select("chunk", "text")
        places = numbered.drop("text").explode("group", "count")
        found, losses = self.codec.measured(chunks)
        tokens, losses = found.drop_nulls("id"), losses.with_columns(script=pl.lit(COMMON))
        each = [_token_sums(self.codec, tokens), *_text_sums(chunks), losses]
        uses = tokens.select("chunk", text="id").join(places, on="chunk").drop("chunk")
        missing = found.filter("opens").join(places, on="chunk").select("count", text="missing")
        rows = [
            _as_rows(_total(each, "chunk", "script").join(places, on="chunk")),
            _total([uses], "group", "text").with_columns(_text.cast(str), what=pl.lit("entry")),
            _total([missing], "text").with_columns(what=pl.lit("missing")),
        ]
        return pl.concat(rows, how="diagonal")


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
        found = [self.schema.to_frame(), _as_rows(tokens), _as_rows(sizes), uses.filter(~lacks)]
        return pl.concat(found, how="diagonal")


def _as_rows(sums: pl.DataFrame) -> pl.DataFrame:
    """(group, script, count), with figures for one occurrence, to the tally's rows for all."""
    figures = pl.col([name for name in _ALL if name in sums.columns]).cast(pl.UInt64) * _count
    high = pl.col("^tokens$").cast(pl.UInt64).mul(_count // _HIGH).alias("high")
    totals = _total([sums.select("group", figures, high, text="script")], "group", "text")
    rows = totals.unpivot(index=["group", "text"], variable_name="what", value_name="count")
    return rows.filter(_count > 0)


@dataclass(frozen=True)
class Usage:
    sums: pl.DataFrame  # source (a row number of the manifest), group, script, `SUMS` and `LOSSES`
    counts: pl.DataFrame  # id, count, of the entries that occur
    used: dict[str, pl.DataFrame]  # by "source" and "group": used_entries, rare_entries, powers
    missing: pl.DataFrame  # text, count, of the commonest
    missing_types: int
    found: pl.DataFrame | None  # source, id, count; for a vocabulary of n-grams


def measure(
    corpus: Corpus,
    tally: UsageTally,
    rare_below: int,
    run: RunConfig,
    name: str,
    watch: Watch | None,
) -> Usage:
    ordinary = tally.codec.entries.filter(~pl.col("reserved")).select("id")
    sums: list[pl.DataFrame] = []
    counts, missing, found = sums[:], sums[:], sums[:]  # the first two hold a running total
    used = {"source": sums[:], "group": sums[:]}
    sources, missing_types, whole = None, 0, Counter[str]()
    for part in count_types(corpus, tally, run, {}, watch):
        if sources is None and len(part):
            sources = _sources(corpus)
        lacking = part.filter(what="missing").select("text", "count")
        missing_types += len(lacking)
        missing = [rank(pl.concat([*missing, lacking])).head(MOST_MISSING)]
        if sources is None:
            continue
        for what in ("tokens", "high", "lost_characters", "bytes"):
            whole[what] += sum(part.filter(what=what)["count"])
        own = part.with_columns(path_and_group(pl.col("group"))).join(sources, on="path")
        own = own.drop("path").with_columns(_count // pl.col("times"))
        sums.append(own.filter(_what.is_in(_ALL)))
        uses = own.filter(what="entry").select(*used, "count", id=_text.cast(pl.UInt32))
        counts = [_total([*counts, uses.drop(*used)], "id")]
        if isinstance(tally, RunUsageTally):
            found.append(_total([uses.drop("group")], "source", "id"))
        for key, earlier in used.items():  # all the uses of an entry are in one part
            each = _total([uses.select(key, "id", "count")], key, "id")
            waste = _used(each.join(ordinary, on="id"), key, rare_below)
            used[key] = [_total([*earlier, waste, each.group_by(key).agg(POWERS)], key)]
    if not whole["high"] * _HIGH <= whole["tokens"] < 2**64:
        raise CorpusError(f"{place_of(name)} comes to 2^64 tokens or more. Scale its counts down.")
    if not whole["bytes" if isinstance(tally, RunUsageTally) else "tokens"]:
        if whole["lost_characters"]:
            raise CorpusError(
                f"{place_of(name)} has no tokens, since the tokenizer drops all of its text."
            )
        raise CorpusError(
            f"{place_of(name)} has no tokens to audit. Check the sources and {Flag('text_field')}."
        )
    wide = pl.concat(sums).group_by(*used, script="text")
    by_name = wide.agg(_count.filter(_what == name).sum().alias(name) for name in _ALL)
    totals = {key: each[0] for key, each in used.items()}
    where = pl.concat(found) if found else None
    return Usage(by_name, counts[0], totals, missing[0], missing_types, where)


def _sources(corpus: Corpus) -> pl.DataFrame:
    """(source, path, times): a file that was named twice has twice the counts of one reading.

    Different sources that are shown under one path share the first one's row.
    """
    read = [(n, each.path, each.sha256) for n, each in enumerate(corpus.records) if each.documents]
    sources = pl.DataFrame(read, {"source": pl.UInt32, "path": str, "sha256": str}, orient="row")
    are_copies = pl.col("sha256").n_unique().over("path") == 1
    return sources.filter(are_copies | pl.col("path").is_first_distinct()).select(
        "source", "path", times=pl.len().over("path").cast(pl.UInt64)
    )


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


def _used(uses: pl.DataFrame, key: str, rare_below: int) -> pl.DataFrame:
    return uses.group_by(key).agg(
        used_entries=pl.len().cast(pl.Int64),
        rare_entries=(_count < rare_below).sum().cast(pl.Int64),
    )


def _total(frames: list[pl.DataFrame], *keys: str) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal").group_by(keys).sum()
