"""The jobs that count a corpus, or make a vocabulary by frequency."""

from collections.abc import Sequence
from typing import Any, ClassVar

from vocabframe.settings import checks
from vocabframe.settings.base import (
    Setting,
    Settings,
    StrPath,
    Texts,
    number,
    option,
    replace,
    switch,
    texts,
    whole,
)
from vocabframe.settings.jobs import CORPUS, FORCE, OUT, CorpusJob, ReadingJob
from vocabframe.settings.scanning import GroupConfig, ScanConfig, VocabularyConfig

SPLITS = ("qwen35", "gpt4", "gpt2", "words")
COUNTS = option("use these counts files", "FILE", several=True, path="place", rivals="input")


class MixOptions(Settings):
    heading = "mixing"
    weights: str | Sequence[float | str] | None = option(
        "multiply the counts of each source or counts file", "W,W,...", rivals="weights"
    )
    balance: float | None = number(
        "give each source a share by its size to the power A", 1, "A", rivals="weights"
    )
    shares: str | Sequence[float | str] | None = option(
        "each source's share of the mix, together 1", "S,S,...", rivals="weights"
    )


class CountOptions(GroupConfig):
    documents: Setting[bool] = switch("count the documents that hold each type")


def _rule(name: str, value: object) -> str:
    """Job files of release 0.3.0 have "default" for `words`."""
    return checks.check_choice(name, "words" if value == "default" else value, SPLITS)


class SplitOptions(Settings):
    heading = "pre-tokens"
    split: Setting[str] = option(
        "the rule for the stretches that no token crosses (default: qwen35 for a BPE)",
        "|".join(SPLITS),
        _rule,
        common=True,
    )
    digits: int | None = whole(
        "the most digits in a pre-token (default: qwen35 1, gpt4 3, else any)"
    )


class BuildJob(CorpusJob, VocabularyConfig, ScanConfig, CountOptions, MixOptions, kw_only=False):
    """Build a vocabulary by frequency

    examples:
      vocabframe build corpus/
      vocabframe build 'shards/*.jsonl.zst' --lowercase --max-size 32000 --out vocab
      vocabframe build --counts 2025.parquet 2026.parquet --min-count 5
    """

    source: Any = CORPUS
    out: StrPath | None = OUT
    force: Setting[bool] = FORCE
    records: Any = option("use token records, in Parquet", "FILE", path="file", rivals="input")
    counts: Any = COUNTS
    extend: Any = option("keep every ID of this vocabulary, and append", "DIR|none", path="place")


class CountJob(CorpusJob, ScanConfig, CountOptions, SplitOptions, kw_only=False):
    """Count a corpus once, for the --counts of a later command

    examples:
      vocabframe count corpus/ --out counts.parquet
      vocabframe count news.jsonl --documents --lowercase --out news.parquet
      vocabframe count web/ --split gpt4 --out web.parquet      pre-tokens, for bpe or harris
    """

    file_only: ClassVar = VocabularyConfig.options  # so that it can share a file with `build`
    source: Any = CORPUS
    out: StrPath | None = replace(OUT, metavar="FILE", command_default="counts.parquet")


class TokenRecordsJob(ReadingJob, ScanConfig, kw_only=False):
    """Of `token_records`, which has no command."""

    source: Any = CORPUS
    row: Setting[bool] = switch("add the row of the source that each token is from")
    columns: Texts = texts("add these columns of the source", "NAME", checks.check_distinct)
