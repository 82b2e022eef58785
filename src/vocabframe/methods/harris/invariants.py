"""What must hold of any Harris vocabulary."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from vocabframe.artifacts.counts import is_ranked
from vocabframe.methods.harris.unigram import BOS
from vocabframe.subword.spelling import BYTE_TEXTS


def check(header: Mapping[str, Any], frame: pl.DataFrame) -> list[str]:
    """The ways in which the entries break the layout of the three slabs."""
    if len(frame) < 257 or any(frame.schema.get(name) != pl.String for name in ("bytes", "slab")):
        return ["The entries lack a slab, or their bytes."]
    segments = frame[256:-1]
    spelled = segments["text"].str.encode("hex")
    holds = {
        "The slabs are not 256 bytes, the segments and BOS, in that order.": (
            frame["slab"].to_list() == ["byte"] * 256 + ["segment"] * len(segments) + ["bos"]
        ),
        "A byte does not stand at its own value.": (
            frame.head(256).select("text", "bytes").rows()
            == [(text, f"{byte:02x}") for byte, text in enumerate(BYTE_TEXTS)]
        ),
        "A segment's bytes are not those of its text, or fewer than two.": (
            segments["bytes"].equals(spelled) and (spelled.str.len_bytes() > 2).all()
        ),
        "The segments are not in the order of their counts.": is_ranked(segments),
        "BOS is not the last entry and the only reserved one.": (
            frame.filter("reserved").select("id", "text", "bytes").rows()
            == [(len(frame) - 1, BOS, "")]
        ),
        "The max_size is not that of the config.": (
            header["config"].get("segments") == (header["max_size"] or 0) - 257
        ),
    }
    return [problem for problem, held in holds.items() if not held]
