"""The jobs that change an existing tokenizer and its model."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar

from vocabframe.settings import checks
from vocabframe.settings.base import (
    Converted,
    Setting,
    Settings,
    Size,
    StrPath,
    Texts,
    argument,
    but,
    option,
    share,
    size,
    switch,
    texts,
    whole,
)
from vocabframe.settings.building import MixOptions
from vocabframe.settings.jobs import (
    FORCE,
    OUT,
    PAT_STR,
    REVISION,
    SOURCES,
    CorpusFlags,
    CorpusJob,
    Flags,
)

_VERIFY_SIZE = size("how much of the corpus to check", takes_none=True)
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
    keep_file: Converted[StrPath | Iterable[StrPath], tuple[StrPath, ...]] = texts(
        "keep the tokens listed, one a line", "FILE", _paths, path="file"
    )
    chat_template: Setting[bool] = switch(
        "leave out the tokens that the chat template writes", True
    )


class ResizingJob(CorpusJob, kw_only=False):
    tokenizer: StrPath = argument(
        "a hub name, folder or tokenizer.json", "TOKENIZER", path="tokenizer"
    )
    source: Any = SOURCES
    out: StrPath | None = OUT
    force: Setting[bool] = FORCE
    revision: str | None = REVISION
    pat_str: str | None = PAT_STR
    model: Setting[bool] = switch("leave the weights out", True)
    pad_to_multiple: int | None = whole("round the model's rows up to this")
    held_out: Any = option(
        "measure the change on this other text", "SOURCE", repeats=True, path="source", common=True
    )
    verify_size: Size[int | None] = _VERIFY_SIZE
    dry_run: Setting[bool] = switch("find the totals, and check and write nothing", common=True)

    def _settle(self) -> None:
        if self.dry_run:
            self._set("out", None)
            self._set("verify_size", None)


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
    max_size: int | None = whole("the most entries; requested ones are the last to go", common=True)
    # These do not take the corpus's place, which is still verified.
    counts: Any = option("use the counts.parquet of an earlier trim", "FILE", path="place")
    fast: Setting[bool] = switch("never count with gigatoken", True)
    verify_size: Size[int | None] = but(_VERIFY_SIZE, default="10MB")


class GrowJob(ResizingJob, MixOptions):
    """Add tokens for a new language or domain to a BPE tokenizer and its model

    examples:
      vocabframe grow HuggingFaceTB/SmolLM2-135M-Instruct czech/ --add 4000 --out smol-cs
      vocabframe grow my-model/ thai/ --add 2000 --script Thai --held-out thai-news.txt --dry-run
    """

    add: int = whole("the number of new entries", required=True, common=True)
    script: Texts = texts("only tokens that hold this script", "NAME", _any_texts, common=True)
    verify_size: Size[int | None] = but(_VERIFY_SIZE, default="1MB")
