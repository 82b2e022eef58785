"""The whole rule: count the tokens, rank the types, cut the ranking, number what is left.

records   b a b c        counts   b 2     entries   0 <pad> ... 3 <eos>
                                  a 1               4 b
                                  c 1               5 a        (max_size 6 excludes c)

`plain_build` is that rule and nothing else. The rest of this page is the same steps as a real build
takes them: on counts that come in parts, with every limit, and faster.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

import polars as pl

from vocabframe.settings import VocabularyConfig
from vocabframe.settings.base import FrozenDict


def plain_build(records: pl.DataFrame, reserved: Sequence[str], max_size: int) -> pl.DataFrame:
    """Token records (text) to entries (id, text, count). A test holds `build` equal to it."""
    counts = records.group_by("text").agg(count=pl.len().cast(pl.UInt64))
    ranked = counts.sort("count", "text", descending=[True, False], maintain_order=True)

    first = pl.DataFrame({"text": reserved}).join(counts, "text", "left", maintain_order="left")
    ordinary = ranked.filter(~pl.col("text").is_in(reserved))
    entries = pl.concat([first.fill_null(0), ordinary]).head(max_size)
    return entries.with_row_index("id")


ORDERING = "reserved first, then count descending, then text ascending by code point"
EXTENDED_ORDERING = (
    "the parent's entries first, then count descending, then text ascending by code point"
)

IS_BLANK = pl.col("text").str.strip_chars() == ""
NON_BLANK = pl.when(IS_BLANK).then(0).otherwise("count").cast(pl.UInt64)  # what coverage counts


def merge_counts(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Sum frames of (text, count) by text, and by any further column of texts, such as `group`.

    `kind` and `documents` come along where present.
    """
    counts = pl.concat(parts)
    kind = pl.col("kind")
    agreed = pl.when((kind.min() == kind.max()) & (kind.null_count() == 0)).then(kind.min())
    keys = [name for name, dtype in counts.schema.items() if dtype == pl.String and name != "kind"]
    sums = [
        agreed if name == "kind" else pl.col(name).cast(pl.UInt64).sum()
        for name in counts.columns
        if name not in keys
    ]
    summed = counts.lazy().group_by(keys).agg(sums).select(counts.columns)
    return summed.collect(engine="streaming")


def rank(counts: pl.DataFrame) -> pl.DataFrame:
    """Count descending, then text ascending. UTF-8 sorts in the order of its code points."""
    counts = counts.rechunk()
    # A text's first 16 bytes as a number sort as the text does, and four times faster.
    head = (pl.col("text") + "\0" * 16).cast(pl.Binary).bin.head(16)
    first = head.bin.reinterpret(dtype=pl.UInt128, endianness="big")
    keys = counts.lazy().select(first.alias("first"), "text", "^group$")
    texts = keys.collect(engine="streaming")  # a slice at a time, which takes little room
    rows = texts.select(pl.arg_sort_by(texts.columns)).to_series()
    by_text = pl.DataFrame({"row": rows, "count": counts["count"].gather(rows)})
    return counts[by_text.sort("count", descending=True, maintain_order=True)["row"]]


def choose_entries(
    ranking: Iterable[pl.DataFrame],
    config: VocabularyConfig,
    *,
    documents: int = 0,
    parent: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Ranked counts, in one or more slices, to entries (id, text, count, kind, reserved).

    `documents` is the number of documents in the corpus. A `parent`'s entries keep their IDs.
    """
    fixed = pl.DataFrame({"text": config.reserved, "kind": None}, {"text": str, "kind": str})
    fixed = fixed if parent is None else parent.select("text", "kind")
    is_fixed = pl.col("text").is_in(fixed["text"].implode())
    eligible = pl.all_horizontal(limits(config, documents).values())

    room, non_blank, seen, chosen = config.room - len(fixed), 0, [], []
    for counts in ranking:
        seen.append(counts.filter(is_fixed))
        chosen.append(counts.clear() if not room else counts.filter(eligible, ~is_fixed).head(room))
        room -= len(chosen[-1])
        if config.coverage is not None:
            non_blank += counts.select(NON_BLANK.sum()).item()

    held, ordinary = pl.concat(seen), pl.concat(chosen)
    if config.coverage is not None and config.coverage < 1:
        missing = tokens_to_cover(config.coverage, non_blank) - held.select(NON_BLANK.sum()).item()
        ordinary = ordinary.filter(NON_BLANK.cum_sum() - NON_BLANK < max(missing, 0))

    first = fixed.join(held.drop("kind"), on="text", how="left", maintain_order="left")
    return pl.concat([first.fill_null(0), ordinary], how="diagonal").select(
        pl.int_range(pl.len(), dtype=pl.UInt32).alias("id"),
        "text",
        "count",
        "kind",
        (pl.int_range(pl.len()) < len(config.reserved)).alias("reserved"),
        pl.col("^(documents|weighted)$"),
    )


def limits(config: VocabularyConfig, documents: int) -> dict[str, pl.Expr]:
    """By setting, what a type must meet wherever it stands in the ranking."""
    met = {"min_count": pl.col("count") >= config.min_count}
    if config.min_docs is not None:
        met["min_docs"] = pl.col("documents") >= config.min_docs
    if config.max_doc_share is not None:
        most = math.floor(_exact(config.max_doc_share) * documents)
        met["max_doc_share"] = pl.col("documents") <= most
    return met


def mappings(entries: pl.DataFrame) -> tuple[Mapping[str, int], Mapping[int, str]]:
    """Token to ID and ID to token: exact inverses, both read-only."""
    by_id = FrozenDict(enumerate(entries["text"].to_list()))
    return FrozenDict((text, id) for id, text in by_id.items()), by_id


def tokens_to_cover(share: float, tokens: int) -> int:
    return math.ceil(_exact(share) * tokens)


def _exact(share: float) -> Fraction:
    """The share as it was written: 0.07 of 100 is 7, though the floats multiply to more."""
    return Fraction(str(share))
