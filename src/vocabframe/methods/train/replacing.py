"""Learned entries in the place of a tokenizer's own, around the tokens that it keeps."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import release_unused
from vocabframe.learners import sampling
from vocabframe.learners.families import Entry, learn_entries, markers_of
from vocabframe.methods.train.result import Trained
from vocabframe.model.configs import needed_ids, reads_last_ids
from vocabframe.settings.base import Setting, Settings, switch, whole
from vocabframe.settings.counted import CountKind
from vocabframe.show.progress import stage
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.tally import token_kind
from vocabframe.tokenizer.uses import by_model, count_uses
from vocabframe.tokenizer.words import MARK

COLUMNS: Mapping[str, Any] = {
    "slab": pl.String,
    "old_id": pl.UInt32,
    "parts": pl.List(pl.String),
    "pair_count": pl.UInt64,
    "score": pl.Float64,
}
_ORDERING = "kept tokens in their places, and around them the learned ones, as they were ranked"
_SENTINEL = re.compile(r"<extra_id_\d+>")  # T5's, which programs count back from the last ID


class EntryOptions(Settings):
    """What a result over words was learned with. Its config has those that are `changed`."""

    learn_from: Setting[int] = whole("", 0)
    min_count: Setting[int] = whole("", default=1)
    inner_forms: Setting[bool] = switch("")


def kept_ids(spec: TokenizerSpec) -> list[int]:
    """Added tokens, bytes, and whatever the pipeline or the configs name."""
    named = {*spec.added_ids, *spec.byte_ids, *spec.named_ids, *needed_ids(spec)}
    return [id for id in spec.id_to_token if id in named or id == spec.unk_id]


def train_entries(
    start: TokenizerSpec,
    kept: list[int],
    counts: Counts,
    size: int,
    options: EntryOptions,
    is_retrained: bool,
) -> Trained:
    """Only a retraining counts added tokens as words."""
    stage("learning")
    old_ids = {start.id_to_token[id]: id for id in kept}
    words = _spelled(counts, sampling.sampled(counts, options.learn_from))
    min_count, inner_forms = options.min_count, options.inner_forms
    learned, merges = learn_entries(start, words, size, old_ids, min_count, inner_forms)
    release_unused()
    texts = [text for text in learned if text not in old_ids]
    for old, place in sorted(_places(start, kept, len(kept) + len(texts)).items()):
        texts.insert(place, start.id_to_token[old])
    # Markers and bytes keep their scores. Any other kept token is as unlikely as the rarest piece.
    scores = {text: entry.score for text, entry in learned.items() if entry.score is not None}
    rarest = min(scores.values(), default=0.0)
    scores = dict.fromkeys(old_ids.keys() - markers_of(start), rarest) | scores
    spec = start.with_entries(texts, merges, scores)

    how = [learned.get(text) or Entry("kept") for text in texts]
    columns = {
        "slab": [
            "byte" if id in spec.byte_ids else "kept" if text in old_ids else entry.slab
            for id, (text, entry) in enumerate(zip(texts, how, strict=True))
        ],
        "old_id": [old_ids.get(text) if is_retrained else None for text in texts],
        "parts": [list(entry.parts or ()) for entry in how],
        "pair_count": [entry.pair_count for entry in how],
        "score": [*spec.model.scores.tolist(), *[None] * (len(texts) - len(spec.model.scores))],
    }
    # Unigram must name an unk, which is a byte where bytes spell all that it lacks.
    unknown = [] if spec.unk_id is None or spec.unk_id in spec.byte_ids else [spec.unk_id]
    entries = pl.DataFrame(columns, COLUMNS).with_row_index("id")
    entries = entries.with_columns(
        text=pl.Series(texts, dtype=pl.String),
        count=uses_in(spec, counts, is_retrained),
        reserved=pl.col("id").is_in([*spec.special_ids, *unknown]),
    ).with_columns(kind=token_kind(spec))
    header = {"unknown_tokens": sum(entries["count"][id] for id in unknown)}
    header |= {"original_size": len(start.id_to_token)} if is_retrained else {}
    rest = sampling.left_out(sampling.rest(counts, options.learn_from))
    return Trained(spec, entries, _ORDERING, header | rest)


def uses_in(spec: TokenizerSpec, counts: Counts, is_retrained: bool) -> pl.Series:
    added = [token.content for token in spec.added if is_retrained]
    words = by_model(spec, _spelled(counts, counts.batches()), added)
    return count_uses(words, len(spec.id_to_token))["count"]


def _spelled(counts: Counts, frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """As the model gets the words. Pre-tokens lack only the mark for a space."""
    if counts.internal.counted.kind is not CountKind.PRETOKENS:
        return frames
    return (frame.with_columns(pl.col("text").str.replace_all(" ", MARK)) for frame in frames)


def _places(spec: TokenizerSpec, kept: list[int], size: int) -> dict[int, int]:
    """Kept tokens stay in order, each at its ID if that fits. Some models' last ones stay last."""
    is_sentinel = (_SENTINEL.fullmatch(spec.id_to_token[id]) for id in kept)
    stays_last, last = reads_last_ids(spec) or any(is_sentinel), max(spec.id_to_token, default=0)
    return {
        old: size - later if stays_last and old == last + 1 - later else min(old, size - later)
        for later, old in enumerate(reversed(kept), 1)
    }
