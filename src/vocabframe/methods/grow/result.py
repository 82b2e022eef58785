"""A grown tokenizer as a vocabulary, with the files of its model."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from vocabframe.counts.counts import Counts
from vocabframe.errors import notify
from vocabframe.methods.grow.learning import NewToken
from vocabframe.methods.grow.words import Ids, marks_start
from vocabframe.methods.resizing import Resized
from vocabframe.model.configs import standalone_settings, to_json
from vocabframe.model.original import Original
from vocabframe.model.tensors import Row
from vocabframe.result import Vocabulary, make_vocabulary
from vocabframe.result.extra_files import REBUILDING_TYPES
from vocabframe.tokenizer.roles import ROLE_FILES, SETTINGS, declaring
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.tally import token_kind

ORDERING = "the original tokenizer's IDs, then the new tokens in the order in which they came in"
_PLAIN = "PreTrainedTokenizerFast"
COLUMNS: Mapping[str, Any] = {
    "old_id": pl.UInt32,
    "reasons": pl.List(pl.String),
    "left": pl.UInt32,
    "right": pl.UInt32,
    "parts": pl.List(pl.String),
    "saved": pl.UInt64,
    "score": pl.Float64,  # only for a Unigram
}
NAMED = ("term", "term_part", "special")  # the reasons of tokens that were not learned
Joining = Callable[[Ids | list[int], Ids | list[int]], bool]


class Grown(Resized):
    """What `grow` gives: a vocabulary whose `save` writes the tokenizer and the model too."""


def model_rows(original: Original, tokens: Sequence[NewToken]) -> list[Row]:
    """New tokens take the rows that were padding. An added token that had no row gets one."""
    size, rows = len(original.spec.id_to_token), original.rows
    old: list[Row] = [
        row if row < rows else () for row in range(size if tokens else min(size, rows))
    ]
    return [*old, *(token.parts for token in tokens), *range(size + len(tokens), rows)]


def as_vocabulary(
    original: Original,
    grown: TokenizerSpec,
    tokens: Sequence[NewToken],
    counts: Counts | None,
    config: Mapping[str, Any],
    used: pl.Series,
    figures: Mapping[str, int],
) -> Vocabulary:
    size, ids = len(original.spec.id_to_token), grown.token_to_id
    named = sum(token.reason in NAMED for token in tokens)
    old = pl.select(
        old_id=pl.int_range(size, dtype=pl.UInt32),
        reasons=pl.lit(["original"]),
        parts=pl.lit([], COLUMNS["parts"]),
    )
    new = [
        (
            None,
            [token.reason],
            *(map(ids.get, token.sides) if token.sides else (None, None)),
            [grown.id_to_token[part] for part in token.parts],
            token.saved,
            token.score,
        )
        for token in tokens
    ]
    entries = pl.concat([old, pl.DataFrame(new, COLUMNS, orient="row")], how="diagonal")
    entries = entries.select(list(COLUMNS)).with_row_index("id")
    entries = entries if grown.model_type == "Unigram" else entries.drop("score")
    files = original.files(grown, model_rows(original, tokens))
    if named:
        files[SETTINGS] = _settings(original.spec, grown, files)
    entries = entries.with_columns(
        text=pl.Series(list(ids)), count=used, reserved=pl.col("id").is_in(list(grown.special_ids))
    )
    return make_vocabulary(
        "grow",
        entries.with_columns(kind=token_kind(grown)),
        config={**(counts.settings if counts else {}), **original.settings, **config},
        ordering=ORDERING,
        max_size=size + named + config.get("add", 0),
        counts=counts,
        header={
            "excluded_types": 0,  # the counts are of words, and every one is spelled
            "excluded_tokens": 0,
            "total_tokens": int(used.sum()),
            "original_size": size,
            "added": len(tokens),
            **figures,
        },
        files=files,
        inputs=original.inputs,
    )


def _settings(old: TokenizerSpec, grown: TokenizerSpec, files: Mapping[str, Any]) -> bytes:
    """tokenizer_config.json, with which transformers has the terms and markers too."""
    configs = {name: json.loads(files[name]) for name in ROLE_FILES if name in files}
    settings = configs.get(SETTINGS, {})
    if "added_tokens_decoder" in settings:
        settings["added_tokens_decoder"] |= declaring(grown.added)["added_tokens_decoder"]
    has_terms = any(token.normalized for token in grown.added[len(old.added) :])
    if old.pipeline != grown.pipeline or (has_terms and marks_start(old)):
        # A model's own class would build the pipeline anew, without the steps for the terms.
        settings = standalone_settings(old, configs) | {"tokenizer_class": _PLAIN}
        is_rebuilt = configs.get("config.json", {}).get("model_type") in REBUILDING_TYPES
        advice = "; load it by that name, since AutoTokenizer would leave them out"
        notify(
            "model",
            f"some terms rely on the steps in tokenizer.json, so its class is now {_PLAIN}"
            + (advice if is_rebuilt else ""),
        )
    return to_json(settings)


def with_tokens(spec: TokenizerSpec, tokens: Sequence[NewToken]) -> TokenizerSpec:
    """With these tokens after the last."""
    return spec.with_entries(
        [*spec.token_to_id, *(token.text for token in tokens)],
        [*spec.model.merges, *(token.sides for token in tokens if token.sides)],
        {token.text: token.score for token in tokens if token.score is not None},
    )


def in_old_tokens(size: int, tokens: Sequence[NewToken]) -> list[NewToken]:
    """With parts among the first `size` IDs. A later token may be made of a term's."""

    def spelled(id: int) -> tuple[int, ...]:
        return (id,) if id < size else tokens[id - size].parts

    return [replace(token, parts=tuple(chain(*map(spelled, token.parts)))) for token in tokens]


def joining(size: int, parts: Iterable[Sequence[int]]) -> Joining:
    """A test of whether two rows of IDs spell the same old tokens, given the new IDs' parts."""
    table = pa.array([*([id] for id in range(size)), *parts], pa.large_list(pa.uint32()))
    return lambda *rows: np.array_equal(*(table.take(np.uint32(ids)).flatten() for ids in rows))
