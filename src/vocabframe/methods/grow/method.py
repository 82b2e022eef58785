"""Growing, as the rest of the program sees it."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally
from vocabframe.errors import ConfigError, Flag
from vocabframe.methods.explanation import Explanation, identities
from vocabframe.methods.grow.learning import NewToken
from vocabframe.methods.grow.result import COLUMNS, NAMED, Parts, new_tokens, with_tokens
from vocabframe.methods.grow.terms import with_terms
from vocabframe.methods.grow.words import encode_words, uses, word_tally
from vocabframe.methods.tokenized import TokenizerMethod
from vocabframe.model.original import original_tokenizer, stored_problems
from vocabframe.show.tables import aligned, number, percent
from vocabframe.show.text import plural, quote
from vocabframe.tokenizer.spec import TokenizerSpec

_HOW = {"character": "a whole character", "piece": "it was learned from the corpus"}
_HOW |= dict.fromkeys(NAMED, "it was asked for by name")


class Grow(TokenizerMethod):
    title, command = "Grown", "grow"
    columns: ClassVar = COLUMNS
    ranking = None  # its counts are of words
    terms: ClassVar = {
        "old_id": "the ID in the original tokenizer; a new token has none",
        "reasons": "how the token came in",
        "original": "a token of the original tokenizer",
        "merge": "a new token that joins two earlier ones",
        "character": "a new token for a character that the original spells in bytes, or lacks",
        "piece": "a new token of a WordPiece or a Unigram",
        "term": "a new token that was asked for by name",
        "special": "a new marker",
        "score": "the log-probability of a Unigram's new token",
        "parts": "the tokens with which the original spells a new token",
        "saved": "the tokens that it saved in the corpus when it came in",
    }

    def tally(self) -> Tally:
        return word_tally(self._base()[0])

    def _base(self) -> tuple[TokenizerSpec, list[NewToken]]:
        """The original with the terms and markers, and their tokens."""
        config = self.vocabulary.header["config"]
        named = (config.get(name, []) for name in ("add_token", "add_special"))
        return with_terms(original_tokenizer(self.vocabulary), *named)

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
        vocabulary, (base, named) = self.vocabulary, self._base()
        stored = new_tokens(vocabulary)
        tokens = stored[len(named) :]
        grown = with_tokens(base, tokens) if "add" in vocabulary.header["config"] else base
        if self.spec.document != grown.document or stored[: len(named)] != named:
            yield "tokenizer.json is not the original with these new tokens."
        elif vocabulary.counts:
            words, size = vocabulary.counts.frame, len(vocabulary)
            before, after = (encode_words(spec, words["text"]) for spec in (base, self.spec))
            is_bpe = base.model_type == "BPE"
            if is_bpe and not Parts(size - len(tokens), tokens).spell(after[0], before[0]):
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
            reason = entry["reasons"][0]
            how = f"it joins {_listed(sides)}" if sides else _HOW.get(reason, "")
            weighted = (
                "weighted token" if "weights" in self.vocabulary.header["config"] else "token"
            )
            how += f", which saves {plural(entry['saved'], weighted)}" * (reason not in NAMED)
            lines = [
                f"{name} is new, and has ID {id}.",
                f"  {reason}: {how}",
                f"  its parts in the original: {_listed(facts['parts'])}",
            ]
        lines += aligned({"count": entry["count"]} | identities(self.vocabulary))
        return Explanation(facts | identities(self.vocabulary), "\n".join(lines))

    def introduction(self) -> Iterator[str]:
        added = plural(self.vocabulary.header["added"], "new token")
        yield f"Grown from {self.original_name()} by {added}."
        yield "It leaves out none of the original's tokens, and they keep their IDs."
        if trained := sum(each["tokens"] for each in self.vocabulary.header.get("tuning", ())):
            yield f"The model's new rows were tuned on {plural(trained, 'token')}."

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
        further = new.select(
            size=pl.col("id") + 1,
            merges=is_merge.cum_sum(),
            tokens=before - saved.cum_sum(),
        )
        usual = [first + (last - first) // share for share in (1, 2, 4, 8, 16)]
        chosen = pl.col("size").is_in(wanted or [first, *usual])
        return pl.concat([steps, further.cast(pl.Int64)]).filter(chosen)


def _listed(tokens: Sequence[str]) -> str:
    return " + ".join(map(quote, tokens)) or "with no token"
