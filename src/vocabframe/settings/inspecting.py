"""The jobs that check, measure and look into a result."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from vocabframe.errors import ConfigError, Flag, UsageError
from vocabframe.settings import checks
from vocabframe.settings.base import (
    Converted,
    Setting,
    Settings,
    StrPath,
    Texts,
    argument,
    number,
    option,
    replace,
    switch,
    texts,
    whole,
)
from vocabframe.settings.building import BuildJob, CountOptions
from vocabframe.settings.jobs import (
    ANY_TOKENIZER,
    CORPUS,
    ITS_PRIVATE,
    PAT_STR,
    RESULT,
    REVISION,
    CorpusJob,
    Flags,
    Job,
)
from vocabframe.settings.reading import GroupField
from vocabframe.settings.scanning import ScanConfig, VocabularyConfig

EACH_GROUP = ...  # no group was named, where None names that of the documents without one


def _most(help: str) -> Any:
    return number(help, 1, common=True)


def _sizes(name: str, value: object) -> tuple[int, ...]:
    sizes = value if isinstance(value, Iterable) else [value]
    return tuple(checks.check_whole(name, each, 1) for each in sizes)


class Gates(Settings):
    """The limits that an audit can be held to."""

    heading = "limits, beyond which the command exits with 1"
    max_unused: float | None = _most("the share of entries that never occur")
    max_unknown: float | None = _most("the share of tokens that are unk")
    max_lost: float | None = _most("the share of non-blank characters that are dropped or unk")
    max_byte_fallback: float | None = _most("the share of tokens that are a part of a character")
    min_bytes_per_token: float | None = number("the least mean length", 10**6, "B")
    each_source: Setting[bool] = switch("hold every file and group to the limits, too")

    def _settle(self) -> None:
        if self.each_source and not self.limits:
            names = ", ".join(name for name in self.options if name != "each_source")
            raise ConfigError(f"each_source needs a limit. Give one of: {names}.")

    @property
    def limits(self) -> dict[str, float]:
        return {name: limit for name, limit in self.as_json().items() if name != "each_source"}


class VerifyJob(CorpusJob, kw_only=False):
    """Check a result's files against each other, and against the corpus

    examples:
      vocabframe verify output
      vocabframe verify output corpus/
      vocabframe verify output --manifest output/manifest.parquet     the files it was built from
    """

    folder: StrPath = RESULT
    source: Any = replace(CORPUS, required=False)
    private: StrPath | None = ITS_PRIVATE

    def as_build(self, earlier: Mapping[str, Any]) -> BuildJob:
        """The job that counts the corpus again. What is not given is as it was `earlier`."""
        return BuildJob.of({**earlier, **self.given})


class AuditJob(CorpusJob, GroupField, Gates, kw_only=False):
    """Hold a vocabulary or a tokenizer against a corpus, and show its waste

    examples:
      vocabframe audit output corpus/
      vocabframe audit openai-community/gpt2 corpus/ --dim 768
      vocabframe audit output corpus/ --max-unused 0.1 --max-unknown 0.02 --json
      vocabframe audit output languages/ --min-bytes-per-token 3 --each-source
      vocabframe audit output articles.parquet --by lang
    """

    vocabulary: Any = ANY_TOKENIZER
    source: Any = CORPUS
    dim: int | None = whole("price the waste in embeddings of this width", 1, "D", common=True)
    rare_below: Setting[int] = whole("a count that is too rare to learn from", default=10)
    revision: str | None = REVISION
    pat_str: str | None = PAT_STR


class CompareJob(CorpusJob, GroupField, kw_only=False):
    """Put tokenizers side by side on the same text

    examples:
      vocabframe compare output openai-community/gpt2 --on news/ code/
      vocabframe compare output tokenizer.json --on eng.txt deu.txt hin.txt --parallel
      vocabframe compare output tokenizer.json --on articles.parquet --by lang
    """

    tokenizers: Any = replace(ANY_TOKENIZER, metavar="TOKENIZER", several=True)
    on: Any = replace(
        CORPUS,
        help="a file, folder, archive, glob or URL; each gets its own rows",
        is_flag=True,
        keys=("on", "sources"),
        common=True,
    )
    parallel: Setting[bool] = switch("the sources are translations: add cost and Gini", common=True)
    baseline: StrPath | None = option(
        "the language that costs 1 (default: the first)", "SOURCE", path="source", common=True
    )
    by_source: Setting[bool] = switch("give each file within a source its own rows", common=True)

    def _settle(self) -> None:
        super()._settle()
        if self.baseline is not None and not self.parallel:
            raise ConfigError(f"{Flag('baseline')} is for costs. Pass {Flag('parallel', True)}.")


class DiffFlags(Flags):
    heading = "options"
    id_map: str | None = option("write old_id, new_id and text as Parquet", "FILE")
    exit_code: Setting[bool] = switch("exit with 1 if an entry is added, removed or moved")


class DiffJob(Job, kw_only=False):
    """Show what changed between two vocabularies: entries, corpora and settings

    examples:
      vocabframe diff old new
      vocabframe diff old new --id-map ids.parquet
      vocabframe diff yesterday today --stable-ids --max-drift 0.05
      vocabframe diff openai-community/gpt2 tokenizer.json --exit-code
    """

    flags: ClassVar[type[Flags]] = DiffFlags
    old: Any = replace(ANY_TOKENIZER, metavar="OLD")
    new: Any = argument("the one to hold against it", "NEW")
    stable_ids: Setting[bool] = switch("exit with 1 if an old entry is removed or moved")
    max_drift: float | None = number("exit with 1 if the corpora's counts diverge by more bits", 1)


class SizesJob(CorpusJob, ScanConfig, kw_only=False):
    """Show what each size of vocabulary would give

    It takes what an earlier command wrote, or counts a corpus once.

    examples:
      vocabframe sizes output                      coverage, or a BPE's compression, against size
      vocabframe sizes corpus/ --lowercase --at 8000 --at 32000
      vocabframe sizes corpus/ --harris            compression from 2048 to 16384 segments
    """

    file_only: ClassVar = VocabularyConfig.options | CountOptions.options  # those of `build`
    source: Any = replace(CORPUS, help="a result, a counts file, or a corpus", metavar="DIR|SOURCE")
    at: Converted[int | Iterable[int], tuple[int, ...]] = texts(
        "a size, or a number of segments", "N", _sizes, parse=int, common=True
    )
    harris: Setting[bool] = switch("learn a Harris vocabulary at each size", common=True)
    private: StrPath | None = ITS_PRIVATE

    @property
    def reserved(self) -> tuple[str, ...]:
        return VocabularyConfig.pick(self.given).reserved

    def refuse_options(self, why: str, but: Iterable[str] = ()) -> None:
        """Those for counting would otherwise be passed over."""
        allowed = {*SizesJob.own, "config", "progress", "memory_limit", *but}
        if unused := sorted(self.given.keys() - allowed):
            raise ConfigError(f"{why}, so {', '.join(unused)} cannot apply.")


class ExplainJob(Job, kw_only=False):
    r"""Say why a token is where it is

    A token may be typed as vocabulary.txt shows it, such as \s for a space.

    examples:
      vocabframe explain output --id 4
      vocabframe explain output harbour
      vocabframe explain output tide wind     why one comes before the other
      vocabframe explain openai-community/gpt2 '\sthe'
    """

    vocabulary: Any = ANY_TOKENIZER
    token: str | None = argument("an entry's text, or any other", "TOKEN", required=False)
    other: str | None = argument("a second token, to compare", "OTHER", required=False)
    id: int | None = option("an entry's ID instead of a token", "N", parse=int)
    private: StrPath | None = ITS_PRIVATE

    def _settle(self) -> None:
        if (self.token is None) == (self.id is None) or (self.token is None and self.other):
            raise UsageError(f"Give one token, two tokens, or {Flag('id')}.")


class ReportJob(Job, kw_only=False):
    """Write one HTML file with a vocabulary's summary, plots and searchable entries

    It needs the extra `notebook`; the file needs no network.

    examples:
      vocabframe report output --out report.html
    """

    vocabulary: Any = RESULT
    out: Setting[StrPath] = option(
        "the file to write", "FILE", default="report.html", positional=True
    )
    private: StrPath | None = ITS_PRIVATE


class KeywordsJob(Job, kw_only=False):
    """Rank what marks one group of documents against another

    The documents without a group are the group null.

    examples:
      vocabframe keywords output                  each group against the rest
      vocabframe keywords output spam             one group
      vocabframe keywords output 2026 2025 --top 50
    """

    vocabulary: Any = replace(RESULT, help="a vocabulary that was counted by group")
    group: Any = argument(
        "a value of the field, or a source's path (default: each)",
        "GROUP",
        required=False,
        takes_none=True,
        default=EACH_GROUP,
    )
    other: Any = argument(
        "the group to hold it against (default: all others)", "OTHER", required=False
    )
    top: int | None = whole("rows for a group (default: all, of which the table shows the first)")


class TrendsJob(Job, kw_only=False):
    """Show how often tokens occur in each group, such as each year

    examples:
      vocabframe build speeches.csv --by date --period year --lowercase
      vocabframe trends output war peace
    """

    vocabulary: Any = replace(RESULT, help="a vocabulary that was counted by group")
    tokens: Texts = argument(
        "a token, or a run that was counted", "TOKEN", checks.check_distinct, several=True
    )


class ContextsJob(CorpusJob, kw_only=False):
    """Show a token or a phrase with the text around it

    TOKEN may be typed as vocabulary.txt shows it. Reading stops once there are enough.

    examples:
      vocabframe contexts output harbour corpus/
      vocabframe contexts output 'new york' news.jsonl --limit 100 --width 60
    """

    vocabulary: Any = replace(RESULT, help="what build wrote")
    token: str = argument("one token, or several in a row", "TOKEN", checks.check_text)
    source: Any = CORPUS
    limit: Setting[int] = whole(
        "the most occurrences to show", default=20, no_limit=sys.maxsize, common=True
    )
    width: Setting[int] = whole("characters on each side", 0, default=40, common=True)
    columns: Texts = texts("add this column of the source", "NAME", checks.check_distinct)
