"""How the stored entries of `bpe` and `harris` may break their layout."""

import polars as pl

from vocabframe.counts.counts import is_ranked
from vocabframe.methods.train.slabs import reserved_entries
from vocabframe.tokenizer.markers import Markers
from vocabframe.tokenizer.spelling import BYTE_TEXTS, shown

MERGE_COLUMNS = {"left": pl.UInt32, "right": pl.UInt32, "pair_count": pl.UInt64}


def merge_problems(entries: pl.DataFrame, markers: Markers) -> list[str]:
    if problems := _problems(entries, "merge", markers):
        return problems
    if any(entries.schema.get(name) != kind for name, kind in MERGE_COLUMNS.items()):
        return ["its entries lack the columns of merges"]
    merges, spelled = entries.filter(slab="merge"), entries["bytes"]
    earlier = (pl.col("left", "right") < pl.col("id")).fill_null(False).all()
    if not all(merges.select(earlier).row(0)) or not merges["bytes"].equals(
        spelled.gather(merges["left"]) + spelled.gather(merges["right"])
    ):
        return ["a merge is not made of two earlier entries"]
    if merges["text"].to_list() != [*map(shown, merges["bytes"].str.decode("hex").to_list())]:
        return ["a merge's text is not that of its bytes"]
    return []


def segment_problems(entries: pl.DataFrame, markers: Markers) -> list[str]:
    if problems := _problems(entries, "segment", markers):
        return problems
    segments = entries.filter(slab="segment")
    spelled = segments["text"].str.encode("hex")
    if not (segments["bytes"].equals(spelled) and (spelled.str.len_bytes() > 2).all()):
        return ["a segment's bytes are not those of its text, or fewer than two"]
    return [] if is_ranked(segments) else ["the segments are not in the order of their counts"]


def _problems(entries: pl.DataFrame, slab: str, markers: Markers) -> list[str]:
    learned, last = len(entries) - 256 - len(markers.texts), reserved_entries(markers)
    if learned < 0 or any(entries.schema.get(name) != pl.String for name in ("bytes", "slab")):
        return ["the entries lack a slab, or their bytes"]
    if entries["slab"][: 256 + learned].to_list() != ["byte"] * 256 + [slab] * learned:
        return [f"the slabs are not 256 bytes, the {slab}s and BOS, in that order"]
    spelled = [(text, f"{byte:02x}") for byte, text in enumerate(BYTE_TEXTS)]
    if entries.head(256).select("text", "bytes").rows() != spelled:
        return ["a byte does not stand at its own value"]
    are_last = entries[256 + learned :].select(last.columns).equals(last)
    if not are_last or entries["reserved"].sum() != len(last):
        return ["the last entries, and the only reserved ones, are not the config's markers"]
    return []
