"""The three methods, as the rest of the program sees them."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally
from vocabframe.errors import ConfigError, words_of
from vocabframe.methods.explanation import Explanation, identities
from vocabframe.methods.retrain.explaining import why_cut, why_entry
from vocabframe.methods.retrain.result import COLUMNS, relearned, unknown_ids, uses
from vocabframe.methods.tokenized import TokenizerMethod
from vocabframe.model.original import original_tokenizer, stored_problems
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.show.tables import aligned, number, percent
from vocabframe.show.text import quote
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.tokenizer.splits import Split
from vocabframe.tokenizer.words import WordTally


class Retrain(TokenizerMethod):
    title, command = "Retrained", "retrain"
    columns: ClassVar = COLUMNS
    ranking = None  # its counts are of words
    counts_added: ClassVar = True  # an added token in the corpus was counted as a word
    terms: ClassVar = {
        "slab": "how the entry came in",
        "kept": "a marker or an added token, or one that the pipeline or a config names",
        "byte": "an entry for one byte, which spells whatever longer ones do not",
        "letter": "a character of the corpus's alphabet",
        "merge": "an entry that joins two earlier ones",
        "piece": "a piece that makes the corpus shorter",
        "word": "one of the commonest words",
        "old_id": "a kept token's ID in the original tokenizer",
        "parts": "the two that a merge joins",
        "pair_count": "how often the two parts stood together when they were merged",
        "score": "the natural logarithm of the piece's probability",
    }

    def tally(self) -> Tally:
        config = self.vocabulary.header["config"]
        if Counted.from_json(config).kind is CountKind.PRETOKENS:
            return PretokenTally(Split.from_json(config))
        return WordTally.of(self.spec, self.counts_added)

    def problems(self) -> Iterator[str]:
        header, entries = self.vocabulary.header, self.vocabulary.frame
        figures = header.get("unknown_tokens"), header["config"].get("learn_from")
        if any(type(n) is not int for n in figures) or not COLUMNS.keys() <= {*entries.columns}:
            yield "it lacks the figures or the columns of its method"
        elif not set(entries["slab"]) <= self.terms.keys():
            yield "an entry is of no known slab"

    def verify(self) -> Iterator[str]:
        yield from super().verify()
        vocabulary, entries = self.vocabulary, self.vocabulary.frame
        model = self.spec.document["model"]
        if self.counts_added:
            original_tokenizer(vocabulary)
        if "unk_id" in model and [float(s) for _, s in model["vocab"]] != list(entries["score"]):
            yield "tokenizer.json has other scores than vocabulary.json."
        made = {tuple(parts) for parts in entries["parts"].to_list() if parts}
        if "merges" in model and not made <= set(map(tuple, model["merges"])):
            yield "tokenizer.json has other merges than vocabulary.json."
        if (counts := vocabulary.counts) and list(
            uses(self.spec, counts, self.counts_added)
        ) != list(entries["count"]):
            yield "counts.parquet does not give the counts that vocabulary.json holds."
        yield from stored_problems(vocabulary)

    def explain(self, token: str) -> Explanation:
        """As an entry, in the tokenizer's own spelling (`Ġthe`), and as a text to be cut."""
        id, tally = self.vocabulary.token_to_id.get(token), WordTally.of(self.spec, False)
        facts: dict[str, Any] = {"id": None, "text": token, "status": "absent"}
        lines = [f"{quote(token, 1000)} is no entry."]
        if id is not None:
            facts, lines = self._entry(id)
        if id is None or (self.spec.decoded[id] == token and id not in self.spec.added_ids):
            self.spec.encode(token)  # refuses a text that it has no tokens for
            # In running text a word has a space before it, and often other pieces for that.
            words = tally.words_in(token)
            spaced = tally.words_in(f" {token}") if token[0].isalpha() else words
            for key, each in {"words": words, "words_after_space": spaced}.items():
                cuts = [why_cut(self.spec, word) for word in each]
                facts[key] = [cut for cut, _ in cuts]
                if key == "words" or each != words:
                    lines += [line for _, said in cuts for line in said]
        return self._told(facts, lines)

    def explain_id(self, id: int, note: str = "") -> Explanation:
        return self._told(*self._entry(id))

    def _entry(self, id: int) -> tuple[dict[str, Any], list[str]]:
        entry = self.vocabulary.frame.row(id, named=True)
        name, decoded = quote(entry["text"], 1000), self.spec.decoded[id]
        if decoded not in (None, entry["text"]):
            name += f" (the text {quote(decoded or '', 1000)})"
        figures = aligned({key: entry[key] for key in ("count", "score", "old_id")})
        lines = [f"{name} has ID {id}: {why_entry(self.spec, entry)}.", *figures]
        return entry | {"decoded": decoded, "status": "entry"}, lines

    def _told(self, facts: dict[str, Any], lines: list[str]) -> Explanation:
        named = identities(self.vocabulary)
        return Explanation(facts | named, "\n".join([*lines, *aligned(named)]))

    def introduction(self) -> Iterator[str]:
        if self.counts_added:
            yield f"New entries for the pipeline of {self.original_name()}."
        else:
            yield f"A {self.spec.model_type} tokenizer, learned from the corpus's words."
        unknown = self.vocabulary.header["unknown_tokens"]
        yield f"It leaves {unknown:,} of the corpus's tokens unknown."

    def listing(self) -> pl.DataFrame:
        rows = map(self.readable, self.entries["parts"].to_list())
        parts = [" + ".join(map(quote, row)) for row in rows]
        return super().listing().with_columns(parts=pl.Series(parts))

    def fit(self) -> Iterator[tuple[str, str]]:
        header, counts = self.vocabulary.header, self.vocabulary.counts
        yield "of all tokens known", percent(1 - header["unknown_tokens"] / header["total_tokens"])
        if counts:
            yield "tokens per word", number(header["total_tokens"] / counts.total_tokens)

    def sizes(self, counts: Counts, wanted: Sequence[int]) -> pl.DataFrame:
        """(size, merges, tokens, unknown, tokens_per_word). Each size is learned anew."""
        own, config = self.vocabulary.frame, self.vocabulary.header["config"]
        is_kept = (pl.col("slab") == "kept") | (pl.col("slab") == "byte")
        kept, rows = own.filter(is_kept)["id"].to_list(), []
        for size in sorted(wanted or {len(own) >> halvings for halvings in range(4)}):
            spec, entries = self.spec, own
            try:
                if size != len(own):
                    spec, entries = relearned(
                        spec, kept, counts, size, config["learn_from"], self.counts_added
                    )
            except ConfigError as error:
                if not wanted:
                    continue
                raise ConfigError(
                    f"A size of {size} cannot be learned: {words_of(error)}"
                ) from None
            merges, tokens = spec.document["model"].get("merges"), entries["count"].sum()
            unknown = sum(entries["count"][id] for id in unknown_ids(spec))
            per_word = tokens / counts.total_tokens
            rows.append(
                (len(entries), merges if merges is None else len(merges), tokens, unknown, per_word)
            )
        schema = dict.fromkeys(("size", "merges", "tokens", "unknown"), pl.Int64)
        frame = pl.DataFrame(rows, schema | {"tokens_per_word": pl.Float64}, orient="row")
        return frame.unique("size", maintain_order=True)


class Unigram(Retrain):
    title, command, counts_added = "Unigram", "unigram", False


class Wordpiece(Retrain):
    title, command, counts_added = "WordPiece", "wordpiece", False
