"""The entries of a Harris vocabulary: 256 bytes, then the segments, then BOS."""

import polars as pl

from vocabframe import scan
from vocabframe.artifacts import Counts
from vocabframe.config import ScanConfig
from vocabframe.methods.harris import unigram
from vocabframe.subword.spelling import BYTE_TEXTS

ORDERING = "bytes by value, then segments by count descending and text ascending, then BOS"


def make_entries(learned: pl.DataFrame, counts: Counts) -> tuple[pl.DataFrame, unigram.Pieces]:
    """Learned (text, cost) to entries, each with the count of its use, and to pieces by ID."""
    costs = {text.encode(): cost for text, cost in learned.iter_rows()}
    data = [bytes([byte]) for byte in range(256)] + [piece for piece in costs if len(piece) > 1]
    pieces = [(piece, costs.get(piece, unigram.BYTE_COST)) for piece in data]
    found = pl.DataFrame(
        {
            "text": BYTE_TEXTS + [piece.decode() for piece in data[256:]],
            "count": unigram.count_uses(pieces, counts.batches()),
            "bytes": [piece.hex() for piece in data],
        }
    ).with_row_index("piece")
    is_character = ~pl.col("piece").is_between(128, 255)
    found = found.with_columns(kind=pl.when(is_character).then(scan.kind(ScanConfig())))

    ordinary = pl.concat(
        [
            found.head(256).with_columns(slab=pl.lit("byte")),
            found[256:]
            .sort("count", "text", descending=[True, False])
            .with_columns(slab=pl.lit("segment")),
        ]
    )
    bos = pl.DataFrame({"text": unigram.BOS, "bytes": "", "slab": "bos"})
    entries = pl.concat([ordinary, bos], how="diagonal").select(
        pl.int_range(pl.len()).alias("id"),
        "text",
        pl.col("count").fill_null(0),
        "kind",
        (pl.col("slab") == "bos").alias("reserved"),
        "bytes",
        "slab",
    )
    return entries, [pieces[index] for index in ordinary["piece"]]


def spelled_bytes(entries: pl.DataFrame) -> int:
    """The size of the text that the entries' counts spell."""
    return int((entries["count"] * (entries["bytes"].str.len_bytes() // 2)).sum())
