"""The jobs that train a tokenizer."""

import os
from collections.abc import Sequence
from typing import Any

from vocabframe.errors import ConfigError
from vocabframe.settings import checks
from vocabframe.settings.base import (
    Setting,
    Settings,
    Size,
    StrPath,
    Texts,
    choice,
    given,
    number,
    option,
    replace,
    size,
    switch,
    text,
    texts,
    whole,
)
from vocabframe.settings.building import COUNTS, MixOptions, SplitOptions
from vocabframe.settings.jobs import (
    COPY_KEY,
    CORPUS,
    FORCE,
    ID_KEY,
    OUT,
    PAT_STR,
    PRIVATE,
    REVISION,
    CorpusJob,
    Job,
)
from vocabframe.settings.resizing import ResizingJob

HARRIS_RULES = 2  # raised whenever the same counts and settings could give other entries
LEVEL = 0.01  # Harris's compression has levelled off once 1,024 more segments save less than this
_MOST_TEXT = 500 * 10**6  # twice this is within the places that the merging kernel can number
ANY_SIZE = 2**31 - 1  # more entries than any corpus supplies
_MORPHOLOGY = 0.5
_MIN_COUNT = whole("learn no entry from rarer text, but for single characters", default=2)


class MarkerOptions(Settings):
    heading = "markers"
    reserved: Texts = texts("reserve this after BOS", "TEXT", checks.check_in_order)
    bos_token: str | None = text("begin a document with this in place of <bos>", "TEXT|none")
    eos_token: str | None = text(
        "reserve this to end a document (default: <eos> for bpe and unigram)", "TEXT|none"
    )
    pad_token: str | None = text(
        "reserve this for padding (default: <pad> for bpe and unigram)", "TEXT|none"
    )
    chat_template: StrPath | None = option(
        "a Jinja template for apply_chat_template", "FILE", path="file"
    )
    max_length: int | None = whole("the model's longest input, as transformers' model_max_length")


class BpeOptions(Settings):
    heading = "choosing"
    max_size: Setting[int] = whole(
        "the most entries, markers included", 0, default=32_000, no_limit=ANY_SIZE, common=True
    )
    min_count: Setting[int] = _MIN_COUNT
    max_token_length: int | None = whole("the most bytes in a token (default: no limit)")
    learn_from: Size[int] = size(
        "learn from at most so many bytes of distinct pre-tokens",
        default="100MB",
        no_limit=_MOST_TEXT,
    )
    superwords: int | None = whole("let the last N merges cross spaces", common=True)
    learner_rules: int | None = whole("")  # without it, `min_count` is of weights, as in 0.3.0

    def _settle(self) -> None:
        if self.learn_from > _MOST_TEXT:
            raise ConfigError(f"learn_from is {self.learn_from:,} bytes. Give 500MB or less.")


class HarrisConfig(Settings):
    """Which segments are learned."""

    heading = "choosing"
    segments: Setting[int] = whole(
        "entries beside the bytes and markers", 0, default=8192, common=True
    )
    method: Setting[str] = choice(
        "how the segments are found", ("guided", "classic"), default="guided"
    )
    morphology: float | None = number(
        f"the weight of true cuts against fewer tokens; 0 only compresses (default: {_MORPHOLOGY})",
        100,
        common=True,
    )
    min_count: Setting[int] = _MIN_COUNT

    def _settle(self) -> None:
        if self.morphology is not None and self.method != "guided":
            raise ConfigError("morphology is a setting of the guided method. Leave one out.")

    @property
    def weight(self) -> float | None:
        """None for the classic method."""
        if self.method == "guided":
            return _MORPHOLOGY if self.morphology is None else abs(self.morphology)
        return None

    def as_json(self) -> dict[str, Any]:
        least = self.min_count if self.min_count > 1 else None
        own = {"morphology": self.weight, "min_count": least}
        return given({"learner_rules": HARRIS_RULES, **super().as_json(), **own})


class TrainingJob(CorpusJob, MixOptions, kw_only=False):
    source: Any = CORPUS
    out: StrPath | None = OUT
    private: StrPath | None = PRIVATE
    force: Setting[bool] = FORCE
    counts: Any = COUNTS


class SplittingJob(TrainingJob, SplitOptions, MarkerOptions):
    """One with a stock pipeline whose rule for pre-tokens can be chosen."""


def _paths(name: str, value: object) -> tuple[StrPath, ...]:
    paths = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(isinstance(path, str | os.PathLike) and os.fspath(path) for path in paths):
        raise ConfigError(f"{name} is {value!r}. Give a list of paths, one for each source.")
    return paths


class BpeJob(SplittingJob, BpeOptions):
    """Learn a byte-level BPE tokenizer

    It has the 256 bytes, the merges, <bos>, any further reserved strings, <eos> and <pad>.

    examples:
      vocabframe bpe corpus/
      vocabframe bpe web/ code/ --weights 1,3 --chat-template chat.jinja
      vocabframe bpe --counts en.parquet cs.parquet --balance 0.5 --max-size 64000
      vocabframe bpe corpus/ --superwords 8000                       fewer tokens
      vocabframe bpe en/ hi/ --parity dev.en --parity dev.hi         the same cost in each
    """

    parity: Sequence[StrPath] = texts(
        "one text in each source's language, to cost the same in all", "FILE", _paths, path="file"
    )


class HarrisJob(SplittingJob, HarrisConfig):
    """Learn a subword tokenizer whose pieces follow morphemes

    It has the 256 bytes, N segments, BOS and any further reserved strings.

    examples:
      vocabframe harris corpus/
      vocabframe harris 'shards/*.jsonl.zst' --segments 4096 --out tokenizer
      vocabframe harris corpus/ --morphology 1.5     truer cuts, more tokens
    """


class TokenizerFirst(Job, kw_only=False):
    tokenizer: StrPath = replace(ResizingJob.options["tokenizer"])


class WordsJob(TrainingJob):
    learn_from: Size[int | None] = size(
        "learn from at most so many bytes of distinct words (default: 10MB; 4MB for Unigram)"
    )
    min_count: Setting[int] = _MIN_COUNT


class FormsJob(WordsJob):
    inner_forms: Setting[bool] = switch(
        "give a character a form such as ##a only where the corpus has it so", default=True
    )


class RetrainJob(TokenizerFirst, FormsJob):
    """Learn new entries for any model's tokenizer, and keep all else of it

    It takes BPE, WordPiece, Unigram and WordLevel, and writes no weights.

    examples:
      vocabframe retrain openai-community/gpt2 czech/ --out gpt2-cs
      vocabframe retrain google-t5/t5-small web/ code/ --weights 1,3 --max-size 16000
    """

    max_size: int | None = whole("entries in all (default: the original's)", 0, common=True)
    revision: str | None = REVISION
    pat_str: str | None = PAT_STR
    id_key: Texts = ID_KEY
    copy_key: Texts = COPY_KEY
    max_length: int | None = replace(MarkerOptions.options["max_length"])


class UnigramJob(WordsJob, SplittingJob):
    """Learn a SentencePiece-style Unigram tokenizer

    It has <unk>, <bos>, any reserved strings, <eos>, <pad>, the 256 bytes and the pieces.

    examples:
      vocabframe unigram corpus/
      vocabframe unigram en/ ja/ --balance 0.5 --max-size 64000 --eos-token '</s>'
    """

    max_size: Setting[int] = replace(BpeOptions.options["max_size"])


class WordpieceJob(FormsJob, MarkerOptions):
    """Learn a BERT-style WordPiece tokenizer

    It has [PAD], [UNK], [CLS], [SEP], [MASK], any further reserved strings and the pieces.

    examples:
      vocabframe wordpiece corpus/
      vocabframe wordpiece corpus/ --lowercase --strip-accents --max-size 30522 --out bert-mine
    """

    max_size: Setting[int] = replace(BpeOptions.options["max_size"])
    lowercase: Setting[bool] = switch("lower the case", common=True)
    strip_accents: Setting[bool] = switch("drop accents and other marks, such as Hindi's vowels")
