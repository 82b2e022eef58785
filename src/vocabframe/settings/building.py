"""The jobs that make a vocabulary or a tokenizer."""

import os
from collections.abc import Sequence
from typing import Any, ClassVar

from vocabframe.errors import ConfigError
from vocabframe.settings import checks
from vocabframe.settings.base import (
    Setting,
    Settings,
    Size,
    StrPath,
    Texts,
    choice,
    number,
    option,
    replace,
    size,
    switch,
    text,
    texts,
    whole,
)
from vocabframe.settings.jobs import FORCE, OUT, SOURCES, CorpusJob, ReadingJob
from vocabframe.settings.scanning import GroupConfig, ScanConfig, VocabularyConfig

HARRIS_RULES = 2  # raised whenever the same counts and settings could give other entries
LEVEL = 0.01  # Harris's compression has levelled off once 1,024 more segments save less than this
_MOST_TEXT = 500 * 10**6  # twice this is within the places that the merging kernel can number
_MORPHOLOGY = 0.5
_COUNTS = option("use these counts files", "FILE", several=True, path="place", rivals="input")


class MixOptions(Settings):
    heading = "mixing"
    weights: str | Sequence[float | str] | None = option(
        "multiply the counts of each source or counts file", "W,W,...", rivals="weights"
    )
    balance: float | None = number(
        "give each source a share by its size to the power A",
        1,
        "a power from 0 to 1, such as 0.5",
        "A",
        rivals="weights",
    )
    shares: str | Sequence[float | str] | None = option(
        "each source's share of the mix, together 1", "S,S,...", rivals="weights"
    )


class CountOptions(GroupConfig):
    documents: Setting[bool] = switch("count the documents that hold each type")


class SplitOptions(Settings):
    heading = "pre-tokens"
    split: Setting[str] = choice(
        "the rule for the stretches that no token crosses",
        ("default", "gpt2", "gpt4", "qwen35"),
        default="default",
        common=True,
    )
    digits: int | None = whole("the most digits in a pre-token (default: any; gpt4 3, qwen35 1)")


def _in_order(name: str, value: object) -> tuple[str, ...]:
    if isinstance(value, set | frozenset):
        raise ConfigError(f"{name} is a set, and its order would give the IDs. Give a list.")
    return checks.check_texts(name, value)


class MarkerOptions(Settings):
    heading = "markers"
    reserved: Texts = texts("reserve this after BOS", "TEXT", _in_order)
    bos_token: str | None = text("begin a document with this in place of <bos>", "TEXT|none")
    eos_token: str | None = text("reserve this to end a document", "TEXT", common=True)
    pad_token: str | None = text("reserve this for padding", "TEXT")
    chat_template: StrPath | None = option(
        "a Jinja template for apply_chat_template", "FILE", path="file"
    )
    max_length: int | None = whole("the model's longest input, as transformers' model_max_length")


class BpeOptions(Settings):
    heading = "choosing"
    max_size: Setting[int] = whole(
        "the most entries, markers included", 0, default=32_000, common=True
    )
    min_count: Setting[int] = whole("merge no rarer pair", default=1)
    max_token_length: int | None = whole("the most bytes in a token (default: no limit)")
    learn_from: Size[int] = size(
        "learn from at most so many bytes of distinct pre-tokens", default="100MB"
    )
    superwords: int | None = whole("let the last N merges cross spaces", common=True)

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
        "a number from 0 to 100, such as 1",
        common=True,
    )

    def _settle(self) -> None:
        if self.morphology is not None and self.method != "guided":
            raise ConfigError(
                "morphology is a setting of the guided method. Leave one of them out."
            )

    @property
    def weight(self) -> float:
        return _MORPHOLOGY if self.morphology is None else abs(self.morphology)

    def as_json(self) -> dict[str, Any]:
        weight = {"morphology": self.weight} if self.method == "guided" else {}
        return {"learner_rules": HARRIS_RULES, **super().as_json(), **weight}


class BuildJob(CorpusJob, VocabularyConfig, ScanConfig, CountOptions, MixOptions, kw_only=False):
    """Build a vocabulary by frequency

    examples:
      vocabframe build corpus/
      vocabframe build 'shards/*.jsonl.zst' --lowercase --max-size 32000 --out vocab
      vocabframe build --counts 2025.parquet 2026.parquet --min-count 5
    """

    source: Any = SOURCES
    out: StrPath | None = OUT
    force: Setting[bool] = FORCE
    records: Any = option("use token records, in Parquet", "FILE", path="file", rivals="input")
    counts: Any = _COUNTS
    extend: Any = option("keep every ID of this vocabulary, and append", "DIR|none", path="place")


class CountJob(CorpusJob, ScanConfig, CountOptions, SplitOptions, kw_only=False):
    """Count a corpus once, for the --counts of a later command

    examples:
      vocabframe count corpus/ --out counts.parquet
      vocabframe count news.jsonl --documents --lowercase --out news.parquet
      vocabframe count web/ --split gpt4 --out web.parquet      pre-tokens, for bpe or harris
    """

    file_only: ClassVar = VocabularyConfig.options  # so that it can share a file with `build`
    source: Any = SOURCES
    out: StrPath | None = replace(OUT, metavar="FILE", command_default="counts.parquet")


class TokenRecordsJob(ReadingJob, ScanConfig, kw_only=False):
    """Of `token_records`, which has no command."""

    source: Any = SOURCES
    row: Setting[bool] = switch("add the row of the source that each token is from")
    columns: Texts = texts("add these columns of the source", "NAME", checks.check_distinct)


class LearningJob(CorpusJob, SplitOptions, MarkerOptions, MixOptions, kw_only=False):
    source: Any = SOURCES
    out: StrPath | None = OUT
    force: Setting[bool] = FORCE
    counts: Any = _COUNTS


def _paths(name: str, value: object) -> tuple[StrPath, ...]:
    paths = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(isinstance(path, str | os.PathLike) and os.fspath(path) for path in paths):
        raise ConfigError(f"{name} is {value!r}. Give a list of paths, one for each source.")
    return paths


class BpeJob(LearningJob, BpeOptions):
    """Learn a byte-level BPE tokenizer

    It has the 256 bytes, the merges, BOS and any further reserved strings.

    examples:
      vocabframe bpe corpus/
      vocabframe bpe web/ code/ --weights 1,3 --split gpt4 --eos-token '<eos>' --pad-token '<pad>'
      vocabframe bpe --counts en.parquet cs.parquet --balance 0.5 --max-size 64000
      vocabframe bpe corpus/ --superwords 8000                       fewer tokens
      vocabframe bpe en/ hi/ --parity dev.en --parity dev.hi         the same cost in each
    """

    parity: Sequence[StrPath] = texts(
        "one text in each source's language, to cost the same in all", "FILE", _paths, path="file"
    )


class HarrisJob(LearningJob, HarrisConfig):
    """Learn a subword tokenizer whose pieces follow morphemes

    It has the 256 bytes, N segments, BOS and any further reserved strings.

    examples:
      vocabframe harris corpus/
      vocabframe harris 'shards/*.jsonl.zst' --segments 4096 --out tokenizer
      vocabframe harris corpus/ --morphology 1.5     truer cuts, more tokens
    """
