"""The entries of a Harris vocabulary: 256 bytes, then the segments, then the markers."""

import polars as pl

from vocabframe.artifacts import Counts
from vocabframe.methods.harris import unigram
from vocabframe.subword.markers import Markers
from vocabframe.subword.slabs import lay_out
from vocabframe.vocabulary import weighed

ORDERING = "bytes by value, then segments by count descending and text ascending, then BOS"


def make_entries(
    learned: pl.DataFrame, counts: Counts, markers: Markers
) -> tuple[pl.DataFrame, unigram.Pieces]:
    """Learned (text, cost) to entries, each with the count of its use, and to pieces by ID."""
    costs = {text.encode(): cost for text, cost in learned.iter_rows()}
    data = [bytes([byte]) for byte in range(256)] + [piece for piece in costs if len(piece) > 1]
    pieces = [(piece, costs.get(piece, unigram.BYTE_COST)) for piece in data]
    uses = {"count": unigram.count_uses(pieces, counts.batches())}
    if counts._counted.mix:
        uses["weighted"] = unigram.count_uses(pieces, map(weighed, counts.batches()))
    found = pl.DataFrame({"bytes": data, **uses}).with_row_index("piece")
    segments = found[256:].sort(counts._ranked_by, "bytes", descending=[True, False])
    ordinary = pl.concat([found.head(256), segments])
    entries = lay_out(ordinary.drop("piece"), "segment", markers)
    return entries, [pieces[index] for index in ordinary["piece"]]
