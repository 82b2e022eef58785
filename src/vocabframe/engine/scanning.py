"""The scanner as a tally: the same tokens as `scan.scan`, found on distinct chunks only."""

import polars as pl

from vocabframe import scan
from vocabframe.corpus import Batch
from vocabframe.engine import cuts
from vocabframe.engine.chunks import count_each
from vocabframe.engine.tally import Tally
from vocabframe.settings import GroupConfig, ScanConfig
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.text.patterns import stops_at_blanks

# The inert characters hold no mark and no part of an emoji sequence, so on them the default rules
# come down to three, which match several times faster.
_LETTER = f"[{scan.LETTER}&&{scan.INERT}]"
_INERT_RULES = rf"{_LETTER}(?:['’]?{_LETTER})*|[\p{{N}}&&{scan.INERT}]+|{scan.INERT}"


class ScanTally(Tally):
    def __init__(
        self, config: ScanConfig, documents: bool = False, grouping: GroupConfig | None = None
    ) -> None:
        grouping = grouping or GroupConfig()
        self.config = config
        self.is_grouped, self.by_source = bool(grouping), bool(grouping.by_source)
        self.counted = Counted(CountKind.SCANNED, config.as_json() | grouping.as_json(), documents)
        self.is_cheap = config.scanner != "unicode" and not config.stem and not grouping
        may_cut = config.pattern is None or stops_at_blanks(config.pattern)
        self.cut = cuts.BEFORE_BLANKS if may_cut else None
        if self.cut is None:
            self.chunking = cuts.NOWHERE
        elif config.pattern is not None or config.scanner in ("whitespace", "unicode"):
            self.chunking = cuts.AROUND_BLANKS
        else:
            self.chunking = cuts.AROUND_CASED_WORDS if config.lowercase else cuts.AROUND_WORDS

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({**({"form": pl.String()} if self.config.stem else {}), **super().schema})

    def kind(self) -> pl.Expr:
        return scan.kind(self.config)

    def at_once(self, batch: Batch) -> pl.DataFrame | None:
        if not self.counted.documents:
            return None
        rows = self.stemmed(self._spread(count_each(batch, self.chunking)))
        return self.over_documents(rows, batch)

    def memory_for(self, chunks: pl.DataFrame) -> int:
        text = pl.col("text")
        sizes = text.str.len_bytes(), text.str.count_matches(scan.pattern(self.config))
        size, tokens = (chunks.select(each.cast(pl.UInt64).sum()).item() for each in sizes)
        return int(6 * size + 60 * tokens)

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        rows = self._spread(chunks) if self.is_grouped else self.tokens(chunks, summed=True)
        return self.stemmed(rows).select(self.schema.names())

    def stemmed(self, tokens: pl.DataFrame) -> pl.DataFrame:
        """With `stem`, rows of tokens become rows of three sorts, which `form` tells apart.

        A kept token gives its stem with a null, and its stem again with the token for a form.
        Any other stays as it is, with an empty form.
        """
        if self.config.stem is None:
            return tokens
        is_kept = tokens.select(scan.is_kept(self.config)).to_series()
        kept = tokens.filter(is_kept).with_columns(form="text")
        kept = kept.with_columns(scan.stemmed(kept["text"], self.config))
        left_out = tokens.filter(~is_kept).with_columns(form=pl.lit(""))
        return pl.concat([kept, kept.with_columns(form=None), left_out])

    def tokens(self, chunks: pl.DataFrame, *, summed: bool = False) -> pl.DataFrame:
        """A row for each token of each chunk, with the chunk's count and other columns.

        `summed` merges most rows of equal text, which is cheap while they are in the cache.
        """
        text, config, pattern = pl.col("text"), self.config, scan.pattern(self.config)
        default = config.scanner == "default" and config.pattern is None
        # Most chunks are one word, and matching is much faster than preparing and extracting.
        ready = words = inert = chunks.clear()
        if default and config.normalize in ("nfc", "none") and not config.lowercase:
            ready, chunks = _made_of(_LETTER, chunks)
        chunks = chunks.with_columns(scan.prepare(text, config))
        if default:
            words, chunks = _made_of(scan.LETTER, chunks)
            inert, chunks = _made_of(scan.INERT, chunks)
        found = pl.concat(
            [_matches(_INERT_RULES, inert, config), _matches(pattern, chunks, config)]
        )
        if summed:
            found = found.group_by("text").agg(pl.col("count").sum())
        return pl.concat([ready, words, found])

    def _spread(self, chunks: pl.DataFrame) -> pl.DataFrame:
        """`tokens` of chunks that repeat with other labels. Each is scanned once."""
        places = chunks.rename({"text": "chunk", "count": "times"})
        distinct = places.select(pl.col("chunk").unique()).with_columns(
            text="chunk", count=pl.lit(1, pl.UInt64)
        )
        rows = places.join(self.tokens(distinct), on="chunk")
        return rows.with_columns(pl.col("count") * pl.col("times"))

    def over_documents(self, rows: pl.DataFrame, batch: Batch) -> pl.DataFrame:
        """(document, text, count) to the columns of `schema`. A document is a batch's row."""
        about = batch.counted().select(weight="count")
        if self.is_grouped:
            about = about.with_columns(group=pl.Series(batch.groups, dtype=pl.String))
        each = rows.group_by("^form$", "text", "document").agg(pl.sum("count"))
        return (
            each.hstack(about[each["document"]])
            .group_by("^form$", "text", *about.columns[1:])
            .agg(count=(pl.col("count") * pl.col("weight")).sum(), documents=pl.sum("weight"))
            .select(name for name in self.schema if name != "form" or name in rows.columns)
        )


def _made_of(characters: str, chunks: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The chunks that have these characters alone, and the others."""
    fits = chunks["text"].str.contains(f"^{characters}+$")
    return chunks.filter(fits), chunks.filter(~fits)


def _matches(pattern: str, chunks: pl.DataFrame, config: ScanConfig) -> pl.DataFrame:
    if chunks.is_empty():
        return chunks
    # As a series it stays on this thread, whose regex has its states worked out already.
    lists = chunks["text"].str.extract_all(pattern)
    found = scan.tokens(chunks.with_columns(lists), config)
    if config.pattern is None:
        return found
    rest = chunks["text"].str.len_chars() - lists.list.join("").str.len_chars()
    unmatched = chunks.with_columns(text=pl.lit(""), count=pl.col("count") * rest.cast(pl.UInt64))
    return pl.concat([found, unmatched.filter(pl.col("count") > 0)])
