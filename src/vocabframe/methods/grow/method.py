"""Growing, as the rest of the program sees it."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import polars as pl

from vocabframe.checkpoint.original import original_tokenizer, stored_problems
from vocabframe.counts.counts import Counts
from vocabframe.errors import ConfigError, Flag
from vocabframe.methods.explanation import Explanation, identities
from vocabframe.methods.grow.result import COLUMNS, Parts, new_tokens, uses, with_tokens
from vocabframe.methods.grow.words import WordTally, encode_words
from vocabframe.methods.tokenized import TokenizerMethod
from vocabframe.show.tables import aligned, number, percent
from vocabframe.show.text import plural, quote


class Grow(TokenizerMethod):
    title, command = "Grown", "grow"
    columns: ClassVar = COLUMNS
    ranking = None  # its counts are of words
    terms: ClassVar = {
        "old_id": "the ID in the original tokenizer; a new token has none",
        "reasons": "how the token came in",
        "original": "a token of the original tokenizer",
        "merge": "a new token that joins two earlier ones",
        "character": "a new token for a character that the original spells in bytes",
        "parts": "the tokens with which the original spells a new token",
        "saved": "the tokens that it saved in the corpus when it came in",
    }

    def tally(self) -> WordTally:
        return WordTally(original_tokenizer(self.vocabulary))

    def problems(self) -> Iterator[str]:
        header, entries = self.vocabulary.header, self.vocabulary.frame
        figures = [header.get(name) for name in ("original_size", "added", "tokens_before")]
        if any(type(n) is not int for n in figures) or not COLUMNS.keys() <= {*entries.columns}:
            yield "it lacks the figures or the columns of a grown vocabulary"
            return
        size, id, left, right = header["original_size"], *map(pl.col, ("id", "left", "right"))
        is_old = pl.element().is_in(entries["text"][:size].implode()).fill_null(False)
        is_new = (
            pl.col("old_id").is_null()
            & pl.col("saved").is_not_null()
            & pl.col("parts").list.eval(is_old).list.all()
            & ((left.is_null() & right.is_null()) | ((left < id) & (right < id)))
        )
        fits = pl.when(id < size).then(pl.col("old_id") == id).otherwise(is_new).fill_null(False)
        if size + header["added"] != len(entries) or not entries.select(fits.all()).item():
            yield "its entries are not the original's, and then new ones made of those"

    def verify(self) -> Iterator[str]:
        vocabulary, original = self.vocabulary, original_tokenizer(self.vocabulary)
        tokens = new_tokens(vocabulary)
        if self.spec.document != with_tokens(original, tokens).document:
            yield "tokenizer.json is not the original with these new tokens."
        elif vocabulary.counts:
            words, size = vocabulary.counts.frame, len(vocabulary)
            before, after = (encode_words(spec, words["text"]) for spec in (original, self.spec))
            if not Parts(size - len(tokens), tokens).spell(after[0], before[0]):
                yield "The new tokens do not have the parts that vocabulary.json gives them."
            if (uses(after, words["count"], size) != vocabulary.frame["count"].to_numpy()).any():
                yield "counts.parquet does not give the counts that vocabulary.json holds."
        yield from stored_problems(vocabulary)

    def explain(self, token: str) -> Explanation:
        """`token` is the tokenizer's own spelling (`Ġthe`), or else its decoded text (" the")."""
        id = self.vocabulary.token_to_id.get(token)
        id = self.decoded().index_of(token) if id is None else id
        if id is not None:
            return self.explain_id(id)
        now, was = (
            [spec.id_to_token[i] for i in spec.encode(token)]
            for spec in (self.spec, original_tokenizer(self.vocabulary))
        )
        facts = {"id": None, "old_id": None, "text": token, "status": "absent"}
        text = f"{quote(token, 1000)} is no entry. It is spelled {_listed(now)}"
        text += ", as before." if now == was else f", and was {_listed(was)}."
        return Explanation(facts | {"tokens": now} | identities(self.vocabulary), text)

    def explain_id(self, id: int, note: str = "") -> Explanation:
        entry, text_of = self.vocabulary.frame.row(id, named=True), self.vocabulary.id_to_token
        facts: dict[str, Any] = entry | {
            "decoded": self.spec.decoded[id],
            "status": "new" if entry["old_id"] is None else "kept",
        }
        sides = [text_of[entry[side]] for side in ("left", "right") if entry[side] is not None]
        name = quote(entry["text"], 1000)
        if facts["decoded"] not in (None, entry["text"]):
            name += f" (the text {quote(facts['decoded'], 1000)})"
        lines = [f"{name} is a token of the original, and keeps ID {id}."]
        if entry["old_id"] is None:
            how = f"it joins {_listed(sides)}" if sides else "a whole character"
            weighted = (
                "weighted token" if "weights" in self.vocabulary.header["config"] else "token"
            )
            lines = [
                f"{name} is new, and has ID {id}.",
                f"  {entry['reasons'][0]}: {how}, which saves {plural(entry['saved'], weighted)}",
                f"  its parts in the original: {_listed(facts['parts'])}",
            ]
        lines += aligned({"count": entry["count"]} | identities(self.vocabulary))
        return Explanation(facts | identities(self.vocabulary), "\n".join(lines))

    def introduction(self) -> Iterator[str]:
        added = plural(self.vocabulary.header["added"], "new token")
        yield f"Grown from {self.original_name()} by {added}."
        yield "It leaves out none of the original's tokens, and they keep their IDs."

    def listing(self) -> pl.DataFrame:
        entries = super().listing()
        text_of = dict(zip(self.entries["text"], entries["text"], strict=True))
        parts = [" + ".join(quote(text_of[p]) for p in row) for row in entries["parts"].to_list()]
        return entries.with_columns(parts=pl.Series(parts))

    def figures(self) -> Iterator[tuple[str, str]]:
        yield "entries before", number(self.vocabulary.header["original_size"])
        yield from super().figures()

    def fit(self) -> Iterator[tuple[str, str]]:
        header = self.vocabulary.header
        saved = 1 - header["total_tokens"] / header["tokens_before"]
        yield "fewer tokens for the corpus", percent(saved)

    def sizes(self, counts: Counts, wanted: Sequence[int]) -> pl.DataFrame:
        """(size, merges, tokens). A smaller growth is the start of a larger one."""
        header, entries = self.vocabulary.header, self.vocabulary.frame
        first, last = header["original_size"], len(entries)
        if not all(first <= size <= last for size in wanted):
            raise ConfigError(
                f"Give sizes from {first} to {last}, or grow with a larger ", Flag("add"), "."
            )
        made, new = entries["count"].to_list(), entries[first:]
        is_merge = pl.col("left").is_not_null()
        for id, *sides in new.filter(is_merge)["id", "left", "right"].reverse().rows():
            for side in sides:  # a token was made for itself, and for those made of it
                made[side] += made[id]
        saved = pl.Series(made[first:], dtype=pl.Int64) * (
            pl.when(is_merge).then(1).otherwise(pl.col("parts").list.len() - 1)
        )
        steps = pl.DataFrame({"size": [first], "merges": [0], "tokens": [header["tokens_before"]]})
        further = new.select(
            size=pl.col("id") + 1,
            merges=is_merge.cum_sum(),
            tokens=header["tokens_before"] - saved.cum_sum(),
        )
        usual = [first + (last - first) // share for share in (1, 2, 4, 8, 16)]
        chosen = pl.col("size").is_in(wanted or [first, *usual])
        return pl.concat([steps, further.cast(pl.Int64)]).filter(chosen)


def _listed(tokens: Sequence[str]) -> str:
    return " + ".join(map(quote, tokens)) or "with no token"
