"""Trimming, as the rest of the program sees it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar

import polars as pl

from vocabframe.methods.tokenized import TokenizerMethod, readable_in
from vocabframe.methods.trim.explaining import DECISIONS, TrimExplainer, read_decisions, users_named
from vocabframe.model.original import original_tokenizer, stored_problems
from vocabframe.result import Vocabulary
from vocabframe.show import drawing
from vocabframe.show.tables import percent
from vocabframe.show.text import plural, printable
from vocabframe.tokenizer.tally import TokenTally


def _reasons(vocabulary: Vocabulary) -> Any:
    alt, reasons = drawing.altair(), vocabulary.frame.select(reason="reasons").explode("reason")
    rows = reasons.group_by("reason").agg(entries=pl.len())
    rows = rows.sort("entries", "reason", descending=[True, False])
    rows = rows.with_columns(pl.col("reason").map_elements(printable, pl.String))
    bars = drawing.bars().encode(
        alt.X("entries:Q", axis=drawing.WHOLE),
        alt.Y("reason:N", sort=rows["reason"].to_list(), title=None),
        tooltip=["reason:N", drawing.tip("entries")],
    )
    return drawing.finished(bars, rows, "Why tokens were kept")


class Trim(TokenizerMethod):
    title = "Trimmed"
    columns: ClassVar = {"old_id": pl.UInt32, "reasons": pl.List(pl.String)}
    plots: ClassVar = {"reasons": _reasons}

    def tally(self) -> TokenTally:
        return TokenTally(original_tokenizer(self.vocabulary))

    def verify(self) -> Iterator[str]:
        vocabulary, original = self.vocabulary, original_tokenizer(self.vocabulary)
        entries, decisions = vocabulary.frame, read_decisions(vocabulary)
        if decisions.select("old_id", "text").rows() != list(original.id_to_token.items()):
            yield "decisions.parquet does not list the tokens of the original."
        elif not self.spec.same_as(original.with_entries(entries["text"])):
            yield "tokenizer.json is not the original with these entries."
        if vocabulary.counts:
            found = entries.join(vocabulary.counts.frame, on="text", how="left", suffix="ed")
            if (found["count"] != found["counted"].fill_null(0)).any():
                yield "counts.parquet does not have the counts that vocabulary.json holds."
        yield from stored_problems(vocabulary)

    def explainer(self) -> TrimExplainer:
        return TrimExplainer(self.spec, self.vocabulary)

    def introduction(self) -> Iterator[str]:
        header = self.vocabulary.header
        yield f"Trimmed from {self.original_name()}."
        if size := header.get("original_size"):
            gone = size - len(self.vocabulary)
            yield f"It leaves out {gone:,} of its {plural(size, 'entry', 'entries')}."
        if tokens := header["total_tokens"]:
            share = percent(header["excluded_tokens"] / tokens)
            yield f"Those were {share} of all tokens in the corpus, blanks included."

    @cached_property
    def entries(self) -> pl.DataFrame:
        """With `needed_by`, which says in words what needs a dependency."""
        entries = super().entries
        if DECISIONS not in self.vocabulary.internal.files:
            return entries
        text_of = dict(zip(entries["old_id"], self.readable(list(entries["text"])), strict=True))
        kept = read_decisions(self.vocabulary).filter(pl.col("removed_by").is_null())
        rows = zip(entries["reasons"].to_list(), kept["needed_by"].to_list(), strict=True)
        needs = [
            users_named([text_of[i] for i in ids or () if i in text_of], 3) * ("dependency" in why)
            for why, ids in rows
        ]
        return entries.with_columns(needed_by=pl.Series(needs)) if any(needs) else entries

    def readable(self, spellings: Sequence[str]) -> list[str]:
        if all(text in self.vocabulary for text in spellings):
            return super().readable(spellings)
        return readable_in(original_tokenizer(self.vocabulary), spellings)
