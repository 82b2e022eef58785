"""Growing, as the rest of the program sees it."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally
from vocabframe.errors import ConfigError, Flag
from vocabframe.methods.grow.words import encode_words, word_tally
from vocabframe.methods.tokenized import TokenizerMethod
from vocabframe.result import Vocabulary
from vocabframe.result.explanation import Facts
from vocabframe.show.text import plural
from vocabframe.tokenizer.explaining import Part, TokenizerExplainer, quoted
from vocabframe.tokenizer.uses import count_uses

NAMED = ("term", "term_part", "special")  # the reasons of tokens that were not learned


class GrowExplainer(TokenizerExplainer):
    vocabulary: Vocabulary

    def reason(self, entry: Facts) -> Part:
        _, lines = super().reason(entry)
        if entry["old_id"] is not None:
            return {"status": "kept"}, lines
        if entry["reasons"][0] not in NAMED:
            unit = "weighted token" if "weights" in self.vocabulary.header["config"] else "token"
            lines[0] += f", and saves {plural(entry['saved'], unit)}"
        return {"status": "new"}, [*lines, f"  its parts in the original: {quoted(entry['parts'])}"]


class Grow(TokenizerMethod):
    title = "Grown"
    columns: ClassVar = {
        "old_id": pl.UInt32,
        "reasons": pl.List(pl.String),
        "left": pl.UInt32,
        "right": pl.UInt32,
        "parts": pl.List(pl.String),
        "saved": pl.UInt64,
        "score": pl.Float64,  # only for a Unigram
    }

    def tally(self) -> Tally:
        """The words were counted with the terms and markers, and without the learned tokens."""
        entries = self.vocabulary.frame
        is_unlearned = entries["reasons"].list.first().is_in(["original", *NAMED])
        return word_tally(self.spec.with_entries(entries["text"].filter(is_unlearned)))

    def problems(self) -> Iterator[str]:
        header, entries = self.vocabulary.header, self.vocabulary.frame
        figures = [header.get(name) for name in ("original_size", "added", "tokens_before")]
        lacking = {*self.columns} - {"score", *entries.columns}
        if lacking or any(type(figure) is not int for figure in figures):
            yield "it lacks the figures or the columns of a grown vocabulary"
            return
        if type(header.get("tuning", [])) is not list:
            yield "its record of tuning is not a list of runs"
        size, id = header["original_size"], pl.col("id")
        is_old = pl.element().is_in(entries["text"][:size].implode()).fill_null(False)
        is_new = (
            pl.col("old_id").is_null()
            & pl.col("saved").is_not_null()
            & (pl.col("reasons").list.len() > 0)
            & pl.col("parts").list.eval(is_old).list.all()
            & (pl.col("left").is_null() | (pl.col("left") < id) & (pl.col("right") < id))
        )
        fits = pl.when(id < size).then(pl.col("old_id") == id).otherwise(is_new).fill_null(False)
        if size + header["added"] != len(entries) or not entries.select(fits.all()).item():
            yield "its entries are not the original's, and then new ones made of those"

    def verify(self) -> Iterator[str]:
        """Each file has its digest, so only the counts are left to hold against the entries."""
        vocabulary, spec = self.vocabulary, self.spec
        if vocabulary.counts:
            words = vocabulary.counts.frame
            used = count_uses([(words, encode_words(spec, words["text"]))], len(vocabulary))
            if not used["count"].equals(vocabulary.frame["count"]):
                yield "counts.parquet does not give the counts that vocabulary.json holds."

    def explainer(self) -> GrowExplainer:
        return GrowExplainer(self.spec, self.vocabulary)

    def introduction(self) -> Iterator[str]:
        added = plural(self.vocabulary.header["added"], "new token")
        yield f"Grown from {self.original_name()} by {added}."
        yield "It leaves out none of the original's tokens, and they keep their IDs."
        if self.vocabulary.header.get("tuning"):
            yield "The model's new rows were tuned."

    def sizes(self, counts: Counts, wanted: Sequence[int]) -> pl.DataFrame:
        """(size, merges, tokens). A smaller growth is the start of a larger one."""
        header, entries = self.vocabulary.header, self.vocabulary.frame
        if self.spec.model_type != "BPE":
            raise ConfigError(
                f"A smaller growth of a {self.spec.model_type} is not the start of a larger one. "
                f"Run `grow` with {Flag('dry_run', True)} for each size."
            )
        named = entries["reasons"].list.first().is_in(NAMED).sum()
        first, last = header["original_size"] + int(named), len(entries)
        if not all(first <= size <= last for size in wanted):
            raise ConfigError(
                f"Give sizes from {first} to {last}, or grow with a larger {Flag('add')}."
            )
        # The new tokens are taken away again, from the last. Each then falls into its parts.
        uses, new = entries["count"].to_list(), entries[first:]["id", "left", "right", "parts"]
        rows, merges, tokens = [], new["left"].count(), header["total_tokens"]
        for id, left, right, parts in new.reverse().rows():
            rows.append((id + 1, merges, tokens))
            tokens += uses[id] * (len(parts) - 1 if left is None else 1)
            if left is not None:
                uses[left] += uses[id]
                uses[right] += uses[id]
                merges -= 1
        usual = [first, *(first + (last - first) // share for share in (1, 2, 4, 8, 16))]
        rows = [row for row in sorted([*rows, (first, 0, tokens)]) if row[0] in (wanted or usual)]
        return pl.DataFrame(rows, ["size", "merges", "tokens"], orient="row")
