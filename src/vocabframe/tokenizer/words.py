"""Counts words as a tokenizer's model gets them, whatever its entries: `ĠkoÄįka`, `▁kočka`.

An added token is a word of its own. A pipeline that does not split text, as Llama 2's, gets the
rule of `word_splitter`.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from itertools import chain
from typing import Any

import polars as pl
import pyarrow as pa

from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally, cuts
from vocabframe.engine.chunks import in_slices
from vocabframe.errors import ConfigError
from vocabframe.settings import identity
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.tokenizer import exact_json
from vocabframe.tokenizer.matching import Spacing
from vocabframe.tokenizer.pipeline import (
    SINGLE_DIGITS,
    UNSETTLED,
    WORDS,
    Step,
    byte_split,
    marking,
    steps,
)
from vocabframe.tokenizer.pretokens import from_chunks
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import spell
from vocabframe.tokenizer.splits import Split
from vocabframe.tokenizer.tally import TokenTally

MARK = "▁"
_NOT_ASCII = "[^ \n!-~]"
# To a Unigram with no pieces a whole word is one unknown token, which keeps its text.
_NO_PIECES = {"type": "Unigram", "unk_id": 0, "vocab": [["\U0010ffff\ufdd0", 0]]}


def word_splitter(pattern: str, mark: str) -> dict[str, Any]:
    """A pre-tokenizer that gives the pattern's matches, with `mark` for each space."""
    split = {
        "type": "Split",
        "pattern": {"Regex": pattern},
        "behavior": "Isolated",
        "invert": False,
    }
    return {"type": "Sequence", "pretokenizers": [split, marking(mark)]}


def check_pipeline(spec: TokenizerSpec) -> None:
    """Refuse, by the name of its step, a pipeline for which no entries can be learned."""

    def refuse(step: str, why: str) -> ConfigError:
        return ConfigError(
            f"This tokenizer cannot be retrained: its {step} {why}. Learn a new one with "
            "`vocabframe bpe`, `unigram` or `wordpiece`."
        )

    if any(step.get("type") == "CTC" for step in steps(spec.document.get("decoder"))):
        raise refuse("decoder CTC", "takes each token for a sound, and joins those that repeat")
    if spec.has_superwords:
        raise refuse("pre_tokenizer Split", "is for superwords, which are learned in two stages")
    needs_unk = spec.model_type in ("WordPiece", "WordLevel")
    if needs_unk and spec.unk_id is None:
        raise refuse(f"model {spec.model_type}", "has no unknown token among its entries")
    if _splits_no_words(spec) and (needs_unk or spec.byte_level or spec.prefix or spec.suffix):
        names = " + ".join(step["type"] for step in steps(spec.document.get("pre_tokenizer")))
        raise refuse(
            f"pre_tokenizer {names or 'null'}",
            f"does not split text into the words that its {spec.model_type} model needs",
        )


def _splits_no_words(spec: TokenizerSpec) -> bool:
    def is_idle(step: Step) -> bool:
        if step.get("pattern") == {"String": " "}:  # Gemma's, which comes after the spaces are gone
            return " " not in spec.normalize("a b")
        return step.get("split") is False or step.get("use_regex") is False

    return all(map(is_idle, steps(spec.document.get("pre_tokenizer"))))


def _counting_pipeline(spec: TokenizerSpec) -> tuple[dict[str, Any], bool]:
    """The two stages, and whether a text has to be given a space at its start."""
    stages = {name: spec.document.get(name) for name in ("normalizer", "pre_tokenizer")}
    if not _splits_no_words(spec):
        return stages, False
    mark, is_spaced, others = " ", False, []
    for step in steps(stages["normalizer"]) + steps(stages["pre_tokenizer"]):
        kind = step["type"]
        if kind == "Replace" and step["pattern"] == {"String": " "} and len(step["content"]) == 1:
            mark = step["content"]
        elif kind == "Prepend" and step["prepend"] in (" ", MARK):
            is_spaced = True
        elif kind == "Metaspace":
            mark = step["replacement"]
            is_spaced |= step.get("prepend_scheme") != "never"
        elif kind != "Split":
            others.append(step)
    normalizer = {"type": "Sequence", "normalizers": others} if others else None
    return {
        "normalizer": normalizer,
        "pre_tokenizer": word_splitter(SINGLE_DIGITS, mark),
    }, is_spaced


class WordTally(TokenTally):
    """Its counts serve for every tokenizer with these steps, and with these `added` tokens."""

    def __init__(self, pipeline: Mapping[str, Any], is_spaced: bool = False) -> None:
        text = exact_json.dumps({**pipeline, "model": _NO_PIECES})
        super().__init__(TokenizerSpec.from_json(text))
        self._pipeline, self._is_spaced = pipeline, is_spaced
        is_own = pipeline["pre_tokenizer"] == word_splitter(WORDS, MARK)
        if is_own and not (is_spaced or self.spec.added_ids or pipeline["normalizer"]):
            self.chunking = cuts.BETWEEN_PRETOKENS  # which parts no match of `WORDS` either
        name = identity(json.loads(text) | {"spaced": is_spaced})
        rules = {"scanner": "tokenizer", "pipeline_id": name, "word_rules": 1}
        self.counted = Counted(CountKind.TOKENIZER, rules)

    @classmethod
    def of(cls, spec: TokenizerSpec, added: bool) -> "WordTally":
        pipeline, is_spaced = _counting_pipeline(spec)
        tokens = sorted(spec.tokenizer.get_added_tokens_decoder().items()) if added else []
        fields = ("content", "single_word", "lstrip", "rstrip", "normalized", "special")
        listed = [
            {"id": id} | {name: getattr(token, name) for name in fields}
            for id, (_, token) in enumerate(tokens, 1)
        ]
        return cls(pipeline | {"added_tokens": listed}, is_spaced)

    def __reduce__(self) -> tuple[Any, ...]:
        return WordTally, (self._pipeline, self._is_spaced)

    def kind(self) -> pl.Expr:
        return pl.lit(None, pl.String)

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        chunks, found = self._spaced(chunks), [self.schema.to_frame()]
        if self._shortcut:
            is_hard = self._are_hard(chunks)
            found += map(self._shortcut[1], in_slices(chunks.filter(~is_hard), 2**21))
            chunks = chunks.filter(is_hard)
        for part in in_slices(self._texts(chunks), 2**18):
            found.append(_summed(part.with_columns(self._words(part["text"]))))
        return pl.concat(found).group_by("text").sum()

    def words_in(self, text: str) -> list[str]:
        return list(self._words(self._spaced(pl.DataFrame({"text": [text]}))["text"])[0])

    def memory_for(self, chunks: pl.DataFrame) -> int:
        hard = chunks.filter(self._are_hard(chunks)) if self._shortcut else chunks
        return max(super().memory_for(hard), Tally.memory_for(self, chunks))

    @cached_property
    def _shortcut(self) -> tuple[str, Callable[[pl.DataFrame], pl.DataFrame]] | None:
        """For common pipelines: what only tokenizers may split, and our own way for the rest."""
        document = self.spec.document
        if self._encoder.added_may_appear:
            return None
        if split := byte_split(document):
            return _NOT_ASCII if document["normalizer"] else UNSETTLED, partial(_as_bytes, split)
        if spacing := Spacing.of(self.spec):
            words = spacing.words
            return spacing.unsure, lambda part: _summed(part.with_columns(words(part["text"])))
        rules = () if document["normalizer"] else (WORDS, SINGLE_DIGITS)
        own = [rule for rule in rules if document["pre_tokenizer"] == word_splitter(rule, MARK)]
        return (UNSETTLED, partial(_marked, own[0])) if own else None

    def _are_hard(self, chunks: pl.DataFrame) -> pl.Series:
        assert self._shortcut
        has_added = self._encoder.find_added(chunks["text"].rechunk().to_arrow())
        return chunks["text"].str.contains(self._shortcut[0]) | pl.Series(has_added)

    def _spaced(self, chunks: pl.DataFrame) -> pl.DataFrame:
        """A chunk that begins with no space begins a text."""
        spaced = pl.col("text").str.replace("^([^ ])", " $1")
        return chunks.with_columns(spaced) if self._is_spaced else chunks

    def _words(self, texts: pl.Series) -> pl.Series:
        rows, added = [], self.spec.id_to_token
        for each in self.spec.tokenizer.encode_batch(texts.to_list(), add_special_tokens=False):
            rows.append(each.tokens)
            if any(ids := each.ids):  # an added token's text may have taken in blanks
                rows[-1] = [added[i] if i else word for i, word in zip(ids, rows[-1], strict=True)]
        words = pl.Series(list(chain.from_iterable(rows)), dtype=pl.String).to_arrow()
        offsets = pl.Series([0, *map(len, rows)]).cum_sum().to_arrow()
        return pl.Series("text", pa.LargeListArray.from_arrays(offsets, words))


def _summed(lists: pl.DataFrame) -> pl.DataFrame:
    return lists.select("text", "count").explode("text").drop_nulls().group_by("text").sum()


def _marked(pattern: str, chunks: pl.DataFrame) -> pl.DataFrame:
    words = _summed(chunks.with_columns(pl.col("text").str.extract_all(pattern)))
    return words.with_columns(pl.col("text").str.replace_all(" ", MARK))


def _as_bytes(split: Split, chunks: pl.DataFrame) -> pl.DataFrame:
    words = from_chunks(chunks, split).group_by("text").sum()
    spelled = map(spell, words["text"].cast(pl.Binary).to_list())
    return words.with_columns(text=pl.Series(list(spelled), dtype=pl.String))


def word_frames(counts: Counts, frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Frames of these counts with words for `text`. Pre-tokens lack only the mark for a space."""
    if counts.internal.counted.kind is not CountKind.PRETOKENS:
        return frames
    return (frame.with_columns(pl.col("text").str.replace_all(" ", MARK)) for frame in frames)
