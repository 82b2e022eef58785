"""What must hold of any Harris vocabulary."""

import hashlib
from collections.abc import Mapping
from typing import Any

import polars as pl

from vocabframe.artifacts import Vocabulary
from vocabframe.artifacts.counts import is_ranked
from vocabframe.artifacts.result import file_bytes
from vocabframe.errors import ArtifactError
from vocabframe.methods.harris.slabs import BYTE_TEXTS
from vocabframe.methods.harris.unigram import BOS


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


def checked_tokenizer(vocabulary: Vocabulary) -> str:
    """The text of tokenizer.json, if it is the one that was learned with these entries."""
    header, content = vocabulary.header, file_bytes(vocabulary, "tokenizer.json")
    problems = check(header, vocabulary.frame)
    # A checkout on Windows may have changed the line ends, which does no harm.
    if hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest() != header.get(
        "tokenizer_sha256"
    ):
        problems.append("tokenizer.json is not the one that vocabulary.json names.")
    if problems:
        raise ArtifactError(f"{problems[0]} Restore the folder, or run `vocabframe harris` again.")
    return content.decode()
