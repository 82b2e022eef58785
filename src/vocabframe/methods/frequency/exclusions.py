"""How many of a corpus's words a vocabulary leaves out, and whom that hits hardest."""

from typing import Any

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.result import Vocabulary
from vocabframe.text.scripts import COMMON, scripts_of

_text, _count, _words, _out = map(pl.col, ("text", "count", "words", "excluded"))


def excluded_words(vocabulary: Vocabulary, counts: Counts) -> dict[str, Any]:
    """Their share, which is None without words, and any script or group far above the rest."""

    def by_letter(rows: pl.DataFrame) -> pl.DataFrame:
        words = rows.lazy().filter(pl.col("kind") == "word")
        return words.group_by(_text.str.head(1)).agg(words=_count.sum()).collect()

    seen = pl.concat(map(by_letter, counts.batches())).group_by("text").sum()
    kept = by_letter(vocabulary.frame).rename({"words": "kept"})
    letters = seen.join(kept, on="text", how="left").fill_null(0)
    names = scripts_of(letters["text"])
    scripts = letters.select("words", excluded=_words - pl.col("kept"), name=names)
    words, excluded = int(scripts["words"].sum()), int(scripts["excluded"].sum())
    facts: dict[str, Any] = {
        "excluded_word_share": excluded / words if words else None,
        "worst_script": _worst(scripts.filter(pl.col("name") != COMMON)),
        "worst_group": None,
    }
    if counts.internal.groups and excluded:
        is_out = ~_text.is_in(vocabulary.frame["text"].implode())
        sums = {"words": _count.sum(), "excluded": (_count * is_out).sum()}
        groups = (
            rows.filter(kind="word").group_by(name="group") for rows in counts.internal.rows()
        )
        facts["worst_group"] = _worst(pl.concat(each.agg(**sums) for each in groups))
    return facts


def _worst(parts: pl.DataFrame) -> dict[str, Any] | None:
    """Of those that lose twice the others' share and ten points more, the one that loses most."""
    parts = parts.group_by("name").agg(pl.col("words", "excluded").sum().cast(pl.Float64))
    share, others = _out / _words, (_out.sum() - _out) / (_words.sum() - _words)
    is_sizable = (_words >= 100) | (100 * _words >= _words.sum())
    far = parts.with_columns(share=share).filter(
        is_sizable, _words < _words.sum(), share >= 2 * others, share >= others + 0.1
    )
    worst = far.sort("excluded", "name", descending=[True, False]).select("name", "share")
    return next(worst.iter_rows(named=True), None)
