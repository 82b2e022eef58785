"""The jobs that change an existing tokenizer and its model."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, ClassVar

from vocabframe.errors import ConfigError, Flag
from vocabframe.settings import checks
from vocabframe.settings.base import (
    Converted,
    Setting,
    Settings,
    Size,
    StrPath,
    Texts,
    argument,
    option,
    replace,
    share,
    size,
    switch,
    text,
    texts,
    whole,
)
from vocabframe.settings.building import MixOptions
from vocabframe.settings.inspecting import CompareJob
from vocabframe.settings.jobs import (
    COPY_KEY,
    CORPUS,
    FORCE,
    ID_KEY,
    OUT,
    PAT_STR,
    PRIVATE,
    RESULT,
    REVISION,
    SOURCES,
    CorpusFlags,
    CorpusJob,
    Flags,
    Job,
    ReadingJob,
)
from vocabframe.settings.reading import ReadOptions, RunConfig

_VERIFY_SIZE = size("how much of the corpus to check", takes_none=True)
_Files = Converted[StrPath | Iterable[StrPath], tuple[StrPath, ...]]
_ids = partial(checks.check_each, types=(int,))
_paths = partial(checks.check_each, types=(str, os.PathLike))
_any_texts = partial(checks.check_each, types=(str,))


class Limits(Settings):
    heading = "limits"
    min_count: Setting[int] = whole("leave out rarer corpus tokens", default=1, common=True)
    top_k: int | None = whole("take only the corpus's N commonest tokens")
    coverage: float | None = share("stop at this share of the corpus's tokens")
    fill: Setting[bool] = switch("spend the room under the cap on likely tokens", common=True)


class Requests(Settings):
    heading = "requests"
    preset: Texts = texts("keep a named set of tokens", "NAME", _any_texts, common=True)
    keep_text: Texts = texts("keep the tokens of this text", "TEXT", _any_texts)
    keep_token: Texts = texts("keep this token, as the tokenizer spells it", "TOKEN", _any_texts)
    keep_id: Converted[int | Iterable[int], tuple[int, ...]] = texts(
        "keep the token with this ID", "N", _ids, parse=int
    )
    keep_pattern: Texts = texts("keep the tokens whose text has a match", "REGEX", _any_texts)
    keep_file: _Files = texts("keep the tokens listed, one a line", "FILE", _paths, path="file")
    chat_template: Setting[bool] = switch(
        "leave out the tokens that the chat template writes", True
    )


class ResizingJob(CorpusJob, kw_only=False):
    tokenizer: StrPath = argument(
        "a hub name, folder or tokenizer.json", "TOKENIZER", path="tokenizer"
    )
    source: Any = SOURCES
    out: StrPath | None = OUT
    private: StrPath | None = PRIVATE
    force: Setting[bool] = FORCE
    revision: str | None = REVISION
    pat_str: str | None = PAT_STR
    id_key: Texts = ID_KEY
    copy_key: Texts = COPY_KEY
    model: Setting[bool] = switch("leave the weights out", True)
    pad_to_multiple: int | None = whole("round the model's rows up to this")
    held_out: Any = option(
        "measure the change on this other text", "SOURCE", repeats=True, path="source", common=True
    )
    verify_size: Size[int | None] = _VERIFY_SIZE
    dry_run: Setting[bool] = switch("find the totals, and check and write nothing", common=True)

    @property
    def has_corpus(self) -> bool:
        return self.source is not None or self.manifest is not None

    def _settle(self) -> None:
        if (self.pad_to_multiple or 0) > 2**16:
            raise ConfigError(f"{Flag('pad_to_multiple')} is above 65,536. Try 64 or 128.")
        if self.dry_run:
            for name in ("out", "private", "verify_size"):
                self._set(name, None)


class TrimFlags(CorpusFlags):
    heading = "requests"
    list_presets: Setting[bool] = switch("show the presets and stop", alone=True)


class TrimJob(ResizingJob, Limits, Requests):
    """Trim a tokenizer and its model to a corpus

    examples:
      vocabframe trim distilbert/distilgpt2 corpus/ --out small-gpt2
      vocabframe trim my-model/ corpus/ --max-size 16000 --preset digits --dry-run
      vocabframe trim tokenizer.json --preset script:Latin --keep-text "Grüße!"
    """

    flags: ClassVar[type[Flags]] = TrimFlags
    file_only: ClassVar = {"fast": switch("", True)}  # in job files of 0.3; it changed no count
    max_size: int | None = whole("the most entries; requested ones are the last to go", common=True)
    alphabet: Setting[bool] = switch("leave out the characters that nothing else keeps", True)
    # These do not take the corpus's place, which is still verified.
    counts: Any = option("use the counts of an earlier trim", "DIR|FILE", path="place")
    verify_size: Size[int | None] = replace(_VERIFY_SIZE, default="10MB")


class GrowJob(ResizingJob, MixOptions):
    """Add tokens for a new language or domain to a tokenizer and its model

    examples:
      vocabframe grow HuggingFaceTB/SmolLM2-135M-Instruct czech/ --add 4000 --out smol-cs
      vocabframe grow my-model/ thai/ --add 2000 --script Thai --held-out thai-news.txt --dry-run
      vocabframe grow google-bert/bert-base-cased --add-file drugs.txt --out bert-drugs
    """

    add: int | None = whole("the number of entries to learn from the corpus", common=True)
    add_token: Texts = texts("make this term one token", "TEXT", _any_texts, common=True)
    add_file: _Files = texts("a term a line, no comments", "FILE", _paths, path="file", common=True)
    add_special: Texts = texts("add this marker", "TEXT", checks.check_distinct, common=True)
    min_count: Setting[int] = whole("learn no token from rarer text, but for characters", default=2)
    script: Texts = texts("only tokens that hold this script", "NAME", _any_texts, common=True)
    verify_size: Size[int | None] = replace(_VERIFY_SIZE, default="1MB")

    @classmethod
    def lacking(cls, values: Mapping[str, Any]) -> list[str]:
        is_named = any(values.get(name) for name in ("add_token", "add_file", "add_special"))
        return super().lacking(values) + ["add"] * ("add" not in values and not is_named)

    def _settle(self) -> None:
        super()._settle()
        for name in ("script", *MixOptions.options) if self.add is None else ():
            if getattr(self, name) not in (None, ()):
                raise ConfigError(f"{Flag(name)} is for learned tokens. Pass {Flag('add')} too.")


class ModelJob(Job, ReadOptions):
    """Runs a model on a sample of a corpus. Nothing is counted, so nothing spills or resumes."""

    heading = "running"
    flags: ClassVar[type[Flags]] = CorpusFlags
    device: str | None = text("such as cpu or cuda:1 (default: a GPU, if any)", "NAME", common=True)
    manifest: StrPath | None = replace(ReadingJob.options["manifest"])
    progress: Setting[bool] = replace(RunConfig.options["progress"])
    config: StrPath | None = replace(CorpusJob.options["config"])

    def _settle(self) -> None:
        if self.count_field:
            raise ConfigError(f"{Flag('count_field')} is for counts. A model reads each text once.")


class ScoreJob(ModelJob, kw_only=False):
    """Measure models on the same text, whatever their tokenizers

    It gives bits per byte for causal models, and for embedding models the cosine with the first.
    It needs the extra `torch`.

    examples:
      vocabframe score HuggingFaceTB/SmolLM2-135M-Instruct smol-cs --on czech/ english/
      vocabframe score sentence-transformers/all-MiniLM-L6-v2 trimmed --on news.txt --sample 1MB
    """

    models: Any = argument("a folder or a hub name", "MODEL", several=True, path="tokenizer")
    on: Any = replace(CompareJob.options["on"])
    sample: Size[int] = size("how much of each source to score", default="50kB", common=True)


class TuneJob(ModelJob, kw_only=False):
    """Train the new rows of a grown causal model, and nothing else

    It needs the extra `torch`.

    examples:
      vocabframe tune smol-cs czech/ --tokens 100000 --out smol-cs-tuned
    """

    folder: StrPath = replace(RESULT, help="the folder that grow wrote")
    source: Any = CORPUS
    tokens: Setting[int] = whole("how many to train on", 2, default=100_000, common=True)
    seed: Setting[int] = whole("of the choice and order of the text", 0, default=0)
    out: StrPath | None = OUT
    private: StrPath | None = PRIVATE
    force: Setting[bool] = FORCE
