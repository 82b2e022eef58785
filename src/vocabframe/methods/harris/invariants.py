"""What must hold of any Harris vocabulary."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from vocabframe.artifacts.counts import is_ranked
from vocabframe.subword.markers import Markers
from vocabframe.subword.slabs import layout_problems


def check(header: Mapping[str, Any], frame: pl.DataFrame) -> list[str]:
    """The ways in which the entries break the layout of the slabs."""
    markers = Markers.from_json(header["config"])
    if problems := list(layout_problems(frame, "segment", markers)):
        return problems
    segments = frame.filter(slab="segment")
    spelled = segments["text"].str.encode("hex")
    holds = {
        "A segment's bytes are not those of its text, or fewer than two.": (
            segments["bytes"].equals(spelled) and (spelled.str.len_bytes() > 2).all()
        ),
        "The segments are not in the order of their counts.": is_ranked(segments),
        "The max_size is not that of the config.": (
            header["config"].get("segments") == (header["max_size"] or 0) - 256 - len(markers.texts)
        ),
    }
    return [problem for problem, held in holds.items() if not held]
