"""From a job to what is counted, and whether counts are what it asks for."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import polars as pl

from vocabframe import scan
from vocabframe.corpus.open.encodings import as_utf8
from vocabframe.counts.counts import Counts, differences
from vocabframe.engine.scanning import ScanTally
from vocabframe.engine.sequences import scan_tally
from vocabframe.errors import ConfigError, Flag, Place, notify, system_reason
from vocabframe.settings import GroupConfig, ScanConfig, StrPath, VocabularyConfig
from vocabframe.settings.building import CountOptions
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.settings.jobs import Job
from vocabframe.settings.scanning import STOP_LISTS
from vocabframe.show.text import quote, some
from vocabframe.text.stems import stop_list

_CLAUSES = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_text = pl.col("text")


def tally_for(job: Job, earlier: ScanConfig | None = None) -> ScanTally:
    return scan_tally(scanning(job, earlier), wants_documents(job), job.part(GroupConfig))


def scanning(job: Job, earlier: ScanConfig | None = None, of_records: bool = False) -> ScanConfig:
    """The job's settings over `earlier` ones. Its stop words are read, and prepared as text is."""
    config = replace(job.over(earlier or ScanConfig()), words=None)
    if earlier is None and not job.has("adjacent"):
        config = replace(config, adjacent=True)
    if (asked := job.part(ScanConfig)).words:
        lowercase = asked.lowercase or not job.has("lowercase")
        kinds = (*asked.drop_kind, "space", "newline", "symbol")
        config = replace(config, lowercase=lowercase, drop_kind=kinds)
    if (named := cast(Any, asked.stop_words)) is None:
        return config
    if is_list := isinstance(named, str) and named in STOP_LISTS and not os.path.isfile(named):
        words = stop_list(named)
        words += [word.capitalize() for word in words] * (not config.lowercase)
    else:
        words = _lines(named) if isinstance(named, str | os.PathLike) else list(named)
    if words and not of_records:
        words = _prepared(words, config, is_quiet=is_list)
    words = _with_apostrophes(words)
    # Earlier releases stored a word with only the apostrophe that was typed.
    if earlier and words == _with_apostrophes(earlier.stop_words or ()):
        return replace(config, stop_words=earlier.stop_words)
    return replace(config, stop_words=words)


def _with_apostrophes(words: Iterable[str]) -> list[str]:
    """So that `don't` also stops `don’t`."""
    return sorted({form for w in words for form in (w, *(re.sub(r"\b['’]", a, w) for a in "'’"))})


def _prepared(words: list[str], config: ScanConfig, is_quiet: bool) -> list[str]:
    frame = pl.DataFrame({"text": words}).with_row_index("document")
    prepared = frame.with_columns(scan.prepare(_text, config))
    tokens = prepared.join(scan.scan(frame, config.unfiltered), on="document", suffix="_found")
    cut = tokens.filter(_text != pl.col("text_found"))["text"].unique().sort()
    if len(cut) and not is_quiet:
        named = some(list(map(quote, cut)))
        notify("unused_option", f"the stop words {named} never match a token of this scanner")
    return prepared["text"].to_list()


def _lines(path: StrPath) -> list[str]:
    try:
        text = as_utf8(Path(path).read_bytes(), path).decode()
    except (OSError, UnicodeDecodeError) as error:
        raise ConfigError(
            f"{Place(path)}: {system_reason(error)}. The stop words are a file in UTF-8 with one a "
            f"line, a list in Python, or one of: {', '.join(STOP_LISTS)}."
        ) from error
    words = [word for line in re.split("[\r\n]", text) if (word := line.strip())]
    if not words:
        notify("unused_option", f"{Place(path)} holds no stop words")
    return words


def wants_documents(job: Job) -> bool:
    """The job file of a `count` may hold the limits of the build that follows it."""
    return job.part(CountOptions).documents or job.part(VocabularyConfig).needs_documents


def check_scanner(made: ScanConfig, asked: ScanConfig, name: str) -> None:
    if changes := differences(made.as_json(), asked.as_json()):
        raise ConfigError(
            f"{name} was made under different scanner settings than these ({changes}). "
            "Use the same settings for both."
        )


def check_counts(counted: Counted, job: Job, name: str) -> None:
    """Earlier counts must be what the job would have counted."""
    if counted.kind not in (CountKind.SCANNED, CountKind.RECORDS):
        raise ConfigError(f"{name} is of pre-tokens or subwords. Count without {Flag('split')}.")
    if wants_documents(job) and not counted.documents:
        raise ConfigError(
            f"{name} has no document counts. Count again with {Flag('documents', True)}."
        )
    made = counted.scanning
    check_scanner(made, scanning(job, made, counted.kind is CountKind.RECORDS), name)
    asked, groups = job.part(GroupConfig), counted.grouping
    if asked and replace(asked, period=asked.period or groups.period) != groups:
        flag = Flag("by_source", True) if asked.by_source else Flag("by", asked.by)
        period = f" and {Flag('period', asked.period)}" if asked.period else ""
        raise ConfigError(f"{name} was not counted with {flag}{period}. Count again with it.")


def refuse_clauses(counts: Counts, job: Job) -> None:
    """Stop if most of the text is in scripts that the default scanner does not cut into words."""
    if job.has("scanner", "pattern") or "scanner" not in counts.settings:
        return
    kind = "word" if 1 in counts.internal.counted.scanning.lengths else scan.NGRAM
    size = (pl.col("count").cast(pl.Float64) * _text.str.len_chars()).sum()

    def characters(frames: Iterable[pl.DataFrame]) -> float:
        return float(sum(frame.filter(kind=kind).select(size).item() for frame in frames))

    is_near = _text.is_between(pl.lit("\u0e00"), pl.lit("\u1800"))  # spares most types the regex
    near = (frame.filter(is_near) for frame in counts.batches())
    clauses = characters(frame.filter(_text.str.contains(_CLAUSES)) for frame in near)
    if clauses and 2 * clauses > characters(counts.batches()):
        raise ConfigError(
            "Most of this text is Thai, Lao, Khmer or Burmese, in which the default scanner takes "
            f"a whole clause for a word. Pass {Flag('scanner', 'unicode')} to find the words, or "
            f"{Flag('scanner', 'default')} to keep the clauses."
        )
