"""The three methods, as the rest of the program sees them."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally
from vocabframe.errors import ConfigError, words_of
from vocabframe.methods.retrain.result import COLUMNS, relearned, unknown_ids, uses
from vocabframe.methods.tokenized import TokenizerMethod
from vocabframe.model.original import original_tokenizer, stored_problems
from vocabframe.result.glossary import meaning
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.tokenizer.splits import Split
from vocabframe.tokenizer.words import WordTally


class Retrain(TokenizerMethod):
    title = "Retrained"
    columns: ClassVar = COLUMNS
    counts_added: ClassVar = True  # an added token in the corpus was counted as a word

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
        elif not all(meaning("slab", slab or "") for slab in set(entries["slab"])):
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

    def introduction(self) -> Iterator[str]:
        if self.counts_added:
            yield f"New entries for the pipeline of {self.original_name()}."
        else:
            yield f"A {self.spec.model_type} tokenizer, learned from the corpus's words."
        unknown = self.vocabulary.header["unknown_tokens"]
        yield f"It leaves {unknown:,} of the corpus's tokens unknown."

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
    title, counts_added = "Unigram", False


class Wordpiece(Retrain):
    title, counts_added = "WordPiece", False
