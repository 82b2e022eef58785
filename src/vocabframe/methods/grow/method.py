"""Growing, as the rest of the program sees it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally
from vocabframe.errors import ConfigError, Flag
from vocabframe.methods.grow.result import COLUMNS, NAMED, joining
from vocabframe.methods.grow.words import encode_words, word_tally
from vocabframe.methods.tokenized import TokenizerMethod
from vocabframe.model.original import original_tokenizer, stored_problems
from vocabframe.result import Vocabulary
from vocabframe.result.explanation import Facts
from vocabframe.show.text import plural
from vocabframe.tokenizer.explaining import Part, TokenizerExplainer, joined, quoted
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.uses import count_uses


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

    def cut(self, text: str) -> Part:
        facts, lines = super().cut(text)
        original = original_tokenizer(self.vocabulary)
        was = [original.id_to_token[id] for id in original.encode(text)]
        return facts, [*lines[:-1], f"  The original gives {joined(was)}.", ""]


class Grow(TokenizerMethod):
    title = "Grown"
    columns: ClassVar = COLUMNS

    def tally(self) -> Tally:
        return word_tally(self._base())

    def _base(self) -> TokenizerSpec:
        """The tokenizer with the terms and markers, and without the learned tokens."""
        entries = self.vocabulary.frame
        is_unlearned = entries["reasons"].list.first().is_in(["original", *NAMED])
        return self.spec.with_entries(entries["text"].filter(is_unlearned))

    def problems(self) -> Iterator[str]:
        header, entries = self.vocabulary.header, self.vocabulary.frame
        figures = [header.get(name) for name in ("original_size", "added", "tokens_before")]
        if any(type(n) is not int for n in figures) or {*COLUMNS} - {"score", *entries.columns}:
            yield "it lacks the figures or the columns of a grown vocabulary"
            return
        runs = header.get("tuning", [])
        if type(runs) is not list or any(
            type(r) is not dict or type(r.get("tokens")) is not int for r in runs
        ):
            yield "its record of tuning is not a list of runs"
        size, id, left, right = header["original_size"], *map(pl.col, ("id", "left", "right"))
        is_old = pl.element().is_in(entries["text"][:size].implode()).fill_null(False)
        is_new = (
            pl.col("old_id").is_null()
            & pl.col("saved").is_not_null()
            & (pl.col("reasons").list.len() > 0)
            & pl.col("parts").list.eval(is_old).list.all()
            & ((left.is_null() & right.is_null()) | ((left < id) & (right < id)))
        )
        fits = pl.when(id < size).then(pl.col("old_id") == id).otherwise(is_new).fill_null(False)
        if size + header["added"] != len(entries) or not entries.select(fits.all()).item():
            yield "its entries are not the original's, and then new ones made of those"

    def verify(self) -> Iterator[str]:
        vocabulary, spec, old = self.vocabulary, self.spec, original_tokenizer(self.vocabulary)
        size, text_of = len(old.id_to_token), vocabulary.id_to_token
        new = vocabulary.frame[size:]
        sides = [(text_of[a], text_of[b]) for a, b in new["left", "right"].drop_nulls().rows()]
        scores = dict(new["text", "score"].drop_nulls().rows()) if "score" in new else {}
        expected = old.with_added([token for token in spec.added if token.id >= size]).with_entries(
            [*old.token_to_id, *new["text"]], [*old.model.merges, *sides], scores
        )
        if "add_token" in vocabulary.header["config"]:  # terms may bring steps of their own
            expected = replace(expected, pipeline=spec.pipeline)
        if not spec.same_as(expected):
            yield "tokenizer.json is not the original with these new tokens."
        elif vocabulary.counts:
            words = vocabulary.counts.frame
            before, after = (encode_words(each, words["text"]) for each in (self._base(), spec))
            parts = ([old.token_to_id[part] for part in row] for row in new["parts"].to_list())
            if spec.model_type == "BPE" and not joining(size, parts)(after[0], before[0]):
                yield "The new tokens do not have the parts that vocabulary.json gives them."
            used = count_uses([(words, after)], len(vocabulary))["count"]
            if not used.equals(vocabulary.frame["count"]):
                yield "counts.parquet does not give the counts that vocabulary.json holds."
        yield from stored_problems(vocabulary)

    def explainer(self) -> GrowExplainer:
        return GrowExplainer(self.spec, self.vocabulary)

    def introduction(self) -> Iterator[str]:
        added = plural(self.vocabulary.header["added"], "new token")
        yield f"Grown from {self.original_name()} by {added}."
        yield "It leaves out none of the original's tokens, and they keep their IDs."
        if trained := sum(each["tokens"] for each in self.vocabulary.header.get("tuning", ())):
            yield f"The model's new rows were tuned on {plural(trained, 'token')}."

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
        made, new = entries["count"].to_list(), entries[first:]
        is_merge = pl.col("left").is_not_null()
        for id, *sides in new.filter(is_merge)["id", "left", "right"].reverse().rows():
            for side in sides:  # a token was made for itself, and for those made of it
                made[side] += made[id]
        saved = pl.Series(made[first:], dtype=pl.Int64) * (
            pl.when(is_merge).then(1).otherwise(pl.col("parts").list.len() - 1)
        )
        before = header["total_tokens"] + new.select(saved.sum()).item()
        steps = pl.DataFrame({"size": [first], "merges": [0], "tokens": [before]})
        later = new.select(
            size=pl.col("id") + 1,
            merges=is_merge.cum_sum(),
            tokens=before - saved.cum_sum(),
        )
        usual = [first + (last - first) // share for share in (1, 2, 4, 8, 16)]
        chosen = pl.col("size").is_in(wanted or [first, *usual])
        return pl.concat([steps, later.cast(pl.Int64)]).filter(chosen)
