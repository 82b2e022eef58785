"""Counts words as a tokenizer's model gets them, whatever its entries: `ĠkoÄįka`, `▁kočka`.

An added token is a word of its own. A pipeline that does not split text, as Llama 2's, gets the
rule `SINGLE_DIGITS`.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Literal

import polars as pl

from vocabframe.corpus import Batch
from vocabframe.engine import Tally
from vocabframe.engine.chunks import in_slices
from vocabframe.errors import ConfigError
from vocabframe.settings import identity
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.tokenizer import exact_json, steps
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.kernels import NOT_NFC
from vocabframe.tokenizer.pipeline import UNSETTLED, Pipeline, sequence
from vocabframe.tokenizer.pretokens import SINGLE_DIGITS
from vocabframe.tokenizer.spacing import Spacing
from vocabframe.tokenizer.spec import UNSPELLED, TokenizerSpec
from vocabframe.tokenizer.spelling import spell
from vocabframe.tokenizer.tally import TokenTally

# Where a pipeline that does not split puts a space: before each stretch between added tokens
# ("each"), unless it begins with one ("always"), or only before the first ("first"). Counts with
# `word_rules` 1 have one at the start of each text, for any of these ("start").
Spaces = Literal["never", "each", "always", "first", "start"]

MARK = "▁"
WORD_RULES = 2  # raised whenever the same text could give other words
# To a Unigram with no pieces a whole word is one unknown token, which keeps its text.
_NO_PIECES = {"type": "Unigram", "unk_id": 0, "vocab": [[UNSPELLED, 0]]}


def check_pipeline(spec: TokenizerSpec) -> None:
    """Refuse, by the name of its step, a pipeline for which no entries can be learned."""
    kind, needs_unk = spec.model_type, spec.model_type in ("WordPiece", "WordLevel")
    names = " + ".join(step["type"] for step in spec.pipeline.pre_tokenizers) or "null"
    if any(step.get("type") == "CTC" for step in spec.pipeline.decoders):
        why = "decoder CTC takes each token for a sound, and joins those that repeat"
    elif spec.has_superwords:
        why = "pre_tokenizer Split is for superwords, which are learned in two stages"
    elif needs_unk and spec.unk_id is None:
        why = f"model {kind} has no unknown token among its entries"
    elif _splits_no_words(spec) and (needs_unk or spec.byte_level or spec.prefix or spec.suffix):
        why = f"pre_tokenizer {names} does not split text into the words that a {kind} model needs"
    else:
        return
    raise ConfigError(
        f"This tokenizer cannot be retrained: its {why}. Learn a new one with `vocabframe bpe`, "
        "`unigram` or `wordpiece`."
    )


def _splits_no_words(spec: TokenizerSpec) -> bool:
    def is_idle(step: steps.Step) -> bool:
        if step.get("pattern") == {"String": " "}:  # Gemma's, which comes after the spaces are gone
            return " " not in spec.normalize("a b")
        return step.get("split") is False or step.get("use_regex") is False

    return all(map(is_idle, spec.pipeline.pre_tokenizers))


def _counting_pipeline(spec: TokenizerSpec) -> tuple[Pipeline, Spaces]:
    own = spec.pipeline
    if not _splits_no_words(spec):
        return own, "never"
    spaces: Spaces = "never"
    mark, others = " ", []
    for step in own.normalizers + own.pre_tokenizers:
        kind = step["type"]
        if kind == "Replace" and step["pattern"] == {"String": " "} and len(step["content"]) == 1:
            mark = step["content"]
        elif kind == "Prepend" and step["prepend"] in (" ", MARK):
            spaces = "each"
        elif kind == "Metaspace":
            mark = step["replacement"]
            spaces = step.get("prepend_scheme", "always") if spaces == "never" else spaces
        elif kind != "Split":
            others.append(step)
    normalizer = {"type": "Sequence", "normalizers": others} if others else None
    splitter = sequence("pretokenizers", [steps.split(SINGLE_DIGITS), steps.metaspace(mark)])
    return Pipeline(normalizer, splitter), spaces


class WordTally(TokenTally):
    """Its counts serve for every tokenizer with these steps, and with these `added` tokens."""

    def __init__(self, pipeline: Pipeline, added: Sequence[AddedToken], spaces: Spaces) -> None:
        self._made = Pipeline(pipeline.normalizer, pipeline.pre_tokenizer), added, spaces
        stages = {"normalizer": pipeline.normalizer, "pre_tokenizer": pipeline.pre_tokenizer}
        listed = [vars(token) | {"id": id} for id, token in enumerate(added, 1)]
        text = exact_json.dumps(stages | {"added_tokens": listed, "model": _NO_PIECES})
        self._spaces, name = spaces, identity(json.loads(text) | {"spaced": spaces != "never"})
        # A normalizer takes no notice of the added tokens that are looked for after it.
        ends = [token for token in added if not (token.normalized and spaces == "each")]
        ends.sort(key=lambda token: -len(token.content))
        self._added = "|".join(pl.escape_regex(token.content) for token in ends) or r"[^\s\S]"
        super().__init__(TokenizerSpec.from_json(text))
        strips = spaces in ("each", "always")
        self._stripping = {token.id for token in self.spec.added if strips and token.rstrip}
        self._spacing = Spacing.of(self.spec)
        self.crosses_cuts = spaces == "each"
        rules = {"scanner": "tokenizer", "pipeline_id": name, "word_rules": 1}
        if spaces not in ("never", "start"):
            rules |= {"word_rules": WORD_RULES, "spaces": spaces}
        self.counted = Counted(CountKind.TOKENIZER, rules)

    @classmethod
    def of(cls, spec: TokenizerSpec, added: bool, word_rules: int = 1) -> "WordTally":
        pipeline, spaces = _counting_pipeline(spec)
        spaces = "start" if word_rules == 1 and spaces != "never" else spaces
        return cls(pipeline, spec.added if added else (), spaces)

    def __reduce__(self) -> tuple[Any, ...]:
        return WordTally, self._made

    def linked(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        return batches if self._spaces == "never" else self._with_spaces(batches)

    def _with_spaces(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        begins = True
        for batch in batches:
            texts = pl.Series(batch.texts)
            yield replace(batch, texts=self._spaced(texts, begins).rechunk().to_arrow())
            begins = not batch.more or texts.str.contains(f"(?:{self._added})$")[-1]

    def kind(self) -> pl.Expr:
        return pl.lit(None, pl.String)

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        is_hard = self._are_hard(chunks)
        found = [
            *map(self._own_words, in_slices(chunks.filter(~is_hard), 2**21)),
            *map(self._words, in_slices(self._texts(chunks.filter(is_hard)))),
        ]
        return pl.concat([self.schema.to_frame(), *found]).group_by("text").sum()

    def memory_for(self, chunks: pl.DataFrame) -> int:
        hard = chunks.filter(self._are_hard(chunks))
        return max(super().memory_for(hard), Tally.memory_for(self, chunks))

    def _are_hard(self, chunks: pl.DataFrame) -> pl.Series:
        """Whether only tokenizers may split each. The common pipelines leave it few."""
        pipeline, unsure = self.spec.pipeline, self._spacing.unsure if self._spacing else ""
        if pipeline.patterns and pipeline.patterns.can_run:
            unsure = f"{UNSETTLED}|{NOT_NFC}" if pipeline.normalizer else UNSETTLED
        has_added = pl.Series(self._encoder.find_added(chunks["text"].rechunk().to_arrow()))
        return chunks["text"].str.contains(unsure) | has_added | self._encoder.added_may_appear

    def _own_words(self, chunks: pl.DataFrame) -> pl.DataFrame:
        if self._spacing:
            lists = chunks.select(self._spacing.words(chunks["text"]), "count")
            return lists.explode("text").drop_nulls().group_by("text").sum()
        assert self.spec.pipeline.patterns
        words = self.spec.pipeline.patterns.counted(chunks).group_by("text").sum()
        if not self.spec.byte_level:
            mark = self.spec.pipeline.space_mark
            return words.with_columns(pl.col("text").str.replace_all(" ", mark, literal=True))
        spelled = map(spell, words["text"].cast(pl.Binary).to_list())
        return words.with_columns(text=pl.Series(list(spelled), dtype=pl.String))

    def _spaced(self, texts: pl.Series, begins: bool) -> pl.Series:
        """With the spaces that the pipeline would put. Unless it `begins`, a text is a part."""
        between = [f"(?:{self._added})+"] * (self._spaces in ("each", "always"))
        if not (places := "|".join(between + ["^"] * begins)):
            return texts
        held = "" if self._spaces == "each" else " ?"
        spaced = texts.str.replace_all(f"({places}){held}", "${1} ")
        spaced = spaced.str.head(-1).zip_with(texts.str.contains(f"(?:{places})$"), spaced)
        if self._spaces == "first":
            return texts.zip_with(texts.str.contains(f"^(?:{self._added})"), spaced)
        return spaced

    def _words(self, chunks: pl.DataFrame) -> pl.DataFrame:
        rows, added, texts = [], self.spec.id_to_token, chunks["text"]
        for each in self.spec.tokenizer.encode_batch(texts.to_list(), add_special_tokens=False):
            rows.append(each.tokens)
            if any(ids := each.ids):  # an added token's text may have taken in blanks
                rows[-1] = [added[i] if i else word for i, word in zip(ids, rows[-1], strict=True)]
                for at in reversed(range(1, len(ids))):  # and so the space that was put after it
                    if ids[at - 1] in self._stripping and not ids[at]:
                        rows[-1][at : at + 1] = self.spec.pretokens(f" {rows[-1][at]}")
        words = pl.Series(list(chain.from_iterable(rows)), dtype=pl.String)
        counts = chunks["count"].to_numpy().repeat([*map(len, rows)])
        return pl.DataFrame({"text": words, "count": counts}).group_by("text").sum()
