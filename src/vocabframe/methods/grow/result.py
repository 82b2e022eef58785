"""A grown tokenizer as a vocabulary, with the files of its model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vocabframe.artifacts import Counts, Vocabulary, make_vocabulary
from vocabframe.checkpoint.original import Original, Savings
from vocabframe.checkpoint.tensors import Row
from vocabframe.methods.grow.learning import NewToken
from vocabframe.methods.grow.words import Ids, Offsets
from vocabframe.subword.comparing import Comparison
from vocabframe.subword.held_out import HeldOut
from vocabframe.subword.spec import TokenizerSpec
from vocabframe.subword.tally import token_kind

ORDERING = "the original tokenizer's IDs, then the new tokens in the order in which they came in"
COLUMNS: Mapping[str, Any] = {
    "old_id": pl.UInt32,
    "reasons": pl.List(pl.String),
    "left": pl.UInt32,
    "right": pl.UInt32,
    "parts": pl.List(pl.String),
    "saved": pl.UInt64,
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Grown(Vocabulary):
    """What `grow` gives: a vocabulary whose `save` writes the tokenizer and the model too."""

    verification: Comparison | None  # None if no text was to be checked
    savings: Savings | None  # None without a model
    held_out: HeldOut | None


def uses(words: tuple[Ids, Offsets], counts: pl.Series, size: int) -> NDArray[np.uint64]:
    """By ID, how often counted words have each token."""
    totals = np.zeros(size, np.uint64)
    np.add.at(totals, words[0], counts.to_numpy().repeat(np.diff(words[1])))
    return totals


def model_rows(original: Original, tokens: Sequence[NewToken]) -> list[Row]:
    """New tokens take the rows that were padding. An added token that had no row gets one."""
    size, rows = len(original.spec.id_to_token), original.rows or 0
    old: list[Row] = [
        row if row < rows else () for row in range(size if tokens else min(size, rows))
    ]
    return [*old, *(token.parts for token in tokens), *range(size + len(tokens), rows)]


def as_vocabulary(
    original: Original,
    grown: TokenizerSpec,
    tokens: Sequence[NewToken],
    counts: Counts,
    config: Mapping[str, Any],
    used: NDArray[np.uint64],
    tokens_before: int,
) -> Vocabulary:
    size, ids = len(original.spec.id_to_token), grown.token_to_id
    old = pl.select(
        old_id=pl.int_range(size, dtype=pl.UInt32),
        reasons=pl.lit(["original"]),
        parts=pl.lit([], COLUMNS["parts"]),
    )
    new = [
        (
            None,
            ["merge" if token.sides else "character"],
            *(map(ids.get, token.sides) if token.sides else (None, None)),
            [grown.id_to_token[part] for part in token.parts],
            token.saved,
        )
        for token in tokens
    ]
    entries = pl.concat([old, pl.DataFrame(new, COLUMNS, orient="row")], how="diagonal")
    entries = entries.select(list(COLUMNS)).with_row_index("id")
    entries = entries.with_columns(
        text=pl.Series(list(ids)), count=used, reserved=pl.col("id").is_in(list(grown.special_ids))
    )
    return make_vocabulary(
        "grow",
        entries.with_columns(kind=token_kind(grown)),
        config={**counts.settings, **original.settings, **config},
        ordering=ORDERING,
        max_size=size + config["add"],
        counts=counts,
        header={
            "excluded_types": 0,  # the counts are of words, and every one is spelled
            "excluded_tokens": 0,
            "total_tokens": int(used.sum()),
            "original_size": size,
            "added": len(tokens),
            "tokens_before": tokens_before,
        },
        files=original.files(grown, {i: i for i in range(size)}, model_rows(original, tokens)),
        inputs=original.inputs,
    )


def new_tokens(vocabulary: Vocabulary) -> list[NewToken]:
    """The inverse of `as_vocabulary`."""
    new = vocabulary.frame.filter(pl.col("old_id").is_null())
    text_of, id_of = vocabulary.id_to_token, vocabulary.token_to_id
    return [
        NewToken(
            text,
            None if left is None else (text_of[left], text_of[right]),
            tuple(id_of[part] for part in parts),
            saved,
        )
        for text, left, right, parts, saved in new["text", "left", "right", "parts", "saved"].rows()
    ]
