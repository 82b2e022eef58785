"""A trim as a vocabulary, with the files of its tokenizer and model."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.methods.resizing import Resized
from vocabframe.methods.trim.explaining import DECISIONS, decide
from vocabframe.methods.trim.selection import ALPHABET, CORPUS, Selection, SelectionConfig
from vocabframe.model.original import Original
from vocabframe.result import Vocabulary, make_vocabulary
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.tally import counts_by_id, token_kind

ORDERING = "the order of the original tokenizer's IDs"


@dataclass(frozen=True)
class Estimate:
    """What new text of the corpus's kind would lose, by leaving out each of its tokens in turn."""

    seen_once: int  # tokens that are kept for a single occurrence, and nothing else
    broken_share: float  # of new text's tokens, those that the trim has removed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trimmed(Resized):
    """What `trim` gives: a vocabulary whose `save` writes the tokenizer and the model too."""

    selection: Selection
    estimate: Estimate | None = None  # None without a corpus, or if `held_out` was measured


def estimate(selection: Selection, counts: Mapping[int, int]) -> Estimate | None:
    """Good and Turing's: a token that is seen once would have been removed but for that place."""
    once = sum(
        count == 1
        and selection.provenance.get(i) == frozenset([CORPUS])
        and i not in selection.needed_by
        for i, count in counts.items()
    )
    removed = sum(count for i, count in counts.items() if i not in selection.kept_ids)
    return Estimate(once, (once + removed) / sum(counts.values())) if counts else None


def model_rows(original: Original, selection: Selection) -> list[int]:
    """Some models have no row for their last added tokens, as BART's summarizers for <mask>."""
    return [old for old in sorted(selection.kept_ids) if old < original.rows]


def as_vocabulary(
    original: Original,
    trimmed: TokenizerSpec,
    selection: Selection,
    config: SelectionConfig,
    counts: Counts | None,
) -> Vocabulary:
    spec = original.spec
    by_id = counts_by_id(spec, counts)
    kept, reasons = sorted(selection.kept_ids), selection.counts_by_reason()
    entries = pl.DataFrame(
        {
            "text": [spec.id_to_token[old] for old in kept],
            "count": [by_id.get(old, 0) for old in kept],
            "reserved": [old in spec.special_ids for old in kept],
            "old_id": kept,
            "reasons": [sorted(selection.provenance[old]) for old in kept],
        },
        schema_overrides={"count": pl.UInt64, "old_id": pl.UInt32, "reasons": pl.List(pl.String)},
    )
    files = original.files(trimmed, model_rows(original, selection))
    files[DECISIONS] = decide(spec, selection, by_id, config)
    alphabet = {ALPHABET: True} if ALPHABET in reasons else {}
    return make_vocabulary(
        "trim",
        entries.with_row_index("id").with_columns(kind=token_kind(trimmed)),
        config=original.settings | config.as_json() | alphabet,
        ordering=ORDERING,
        max_size=config.max_vocab_size,
        counts=counts,
        header={"original_size": len(spec.id_to_token), "counts_by_reason": reasons},
        files=files,
        inputs=original.inputs,
    )
