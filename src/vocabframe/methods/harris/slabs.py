"""The entries of a Harris vocabulary (bytes, segments, markers), and their Unigram model."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from tokenizers import Tokenizer

from vocabframe.counts.counts import Counts
from vocabframe.engine.chunks import in_slices
from vocabframe.learners.slabs import lay_out
from vocabframe.tokenizer.markers import Markers
from vocabframe.tokenizer.spelling import shown
from vocabframe.vocabulary import swap_weights

ORDERING = "bytes by value, then segments by count descending and text ascending, then BOS"
NAT = 1024  # costs are whole 1024ths of a nat, which floats add exactly on every machine
BYTE_COST = 16 * NAT  # of a byte that the corpus never shows as a character

_SEQUENCE = 2048  # pre-tokens that go to tokenizers as one sequence
_BATCH = 2**21  # and their bytes in one call

Pieces = Sequence[tuple[bytes, int]]  # by ID: the bytes and their cost


def make_entries(
    learned: pl.DataFrame, counts: Counts, markers: Markers
) -> tuple[pl.DataFrame, Pieces]:
    """Learned (text, cost) to entries, each with the count of its use, and to pieces by ID."""
    costs = {text.encode(): cost for text, cost in learned.iter_rows()}
    data = [bytes([byte]) for byte in range(256)] + [piece for piece in costs if len(piece) > 1]
    pieces = [(piece, costs.get(piece, BYTE_COST)) for piece in data]
    uses = {"count": count_uses(pieces, counts.batches())}
    if counts.internal.counted.mix:
        uses["weighted"] = count_uses(pieces, map(swap_weights, counts.batches()))
    found = pl.DataFrame({"bytes": data, **uses}).with_row_index("piece")
    segments = found[256:].sort(counts.internal.ranked_by, "bytes", descending=[True, False])
    ordinary = pl.concat([found.head(256), segments])
    entries = lay_out(ordinary.drop("piece"), "segment", markers)
    return entries, [pieces[index] for index in ordinary["piece"]]


def count_uses(pieces: Pieces, pretokens: Iterable[pl.DataFrame]) -> NDArray[np.uint64]:
    """How often the encoder uses each piece in a corpus with these pre-tokens (text, count)."""
    bare = {"model": model(pieces)}
    tokenizer, uses = Tokenizer.from_str(json.dumps(bare)), np.zeros(len(pieces), np.uint64)
    for batch in (batch for frame in pretokens for batch in in_slices(frame, _BATCH)):
        # Pre-tokens with one count go in together, which spares an object for each of them.
        part = pl.int_range(pl.len()) // _SEQUENCE
        sequences = batch.with_columns(part=part).group_by("count", "part").agg("text")
        encodings = tokenizer.encode_batch_fast(sequences["text"].to_list(), is_pretokenized=True)
        for count, encoding in zip(sequences["count"], encodings, strict=True):
            np.add.at(uses, encoding.ids, np.uint64(count))
    return uses


def model(pieces: Pieces) -> dict[str, Any]:
    """With fallback bytes, since tokenizers 1.0 takes byte-level spelling for BPE alone.

    Falling back needs an unknown token, which is then never given. No UTF-8 has the byte 0xFF.
    """
    scored = [(shown(data), -cost / NAT) for data, cost in pieces]
    return {"type": "Unigram", "unk_id": 0xFF, "byte_fallback": True, "vocab": scored}
