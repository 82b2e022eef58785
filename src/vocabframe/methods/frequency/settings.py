"""From the options to what is counted, and whether earlier counts agree."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from vocabframe import scan
from vocabframe.corpus.open.encodings import as_utf8
from vocabframe.counts.counts import differences
from vocabframe.engine.scanning import ScanTally
from vocabframe.engine.sequences import scan_tally
from vocabframe.errors import ConfigError, Flag, Place, notify, system_reason
from vocabframe.settings import GroupConfig, ScanConfig, StrPath, VocabularyConfig
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.show.text import quote, some


def tally_for(settings: Mapping[str, Any]) -> ScanTally:
    tell_of_unused(settings)
    scanner = ScanConfig.pick(with_stop_words(settings, {}))
    return scan_tally(scanner, wants_documents(settings), GroupConfig.pick(settings))


def tell_of_unused(settings: Mapping[str, Any]) -> None:
    if settings.get("adjacent") and "ngrams" not in settings:
        notify("unused_option", f"{Flag('adjacent', True)} is not used without {Flag('ngrams')}")


def with_stop_words(settings: Mapping[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with their stop words read, and prepared as the text is.

    `earlier` are the rules that hold where the settings are silent. Records stand as they are.
    """
    if (words := settings.get("stop_words")) is None:
        return dict(settings)
    if isinstance(words, str | os.PathLike):
        words = tuple(_lines(words))
    if words and earlier.get("scanner") != "records":
        config = ScanConfig.pick({**earlier, **settings, "stop_words": None, "drop_kind": None})
        frame = pl.DataFrame({"text": words}).with_row_index("document")
        prepared = frame.with_columns(scan.prepare(pl.col("text"), config))
        _tell_of_cut(prepared.join(scan.scan(frame, config), on=["document", "text"], how="anti"))
        words = tuple(prepared["text"])
    return {**settings, "stop_words": words}


def _lines(path: StrPath) -> list[str]:
    try:
        text = as_utf8(Path(path).read_bytes()).decode()
    except OSError as error:
        raise ConfigError(
            f"{Place(path)}: {system_reason(error)}. "
            "The stop words are a file with one a line, or in Python a list."
        ) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{Place(path, line)}: this is not UTF-8. Save it so.") from error
    words = [word for line in re.split("[\r\n]", text) if (word := line.strip())]
    if not words:
        notify("unused_option", f"{Place(path)} holds no stop words")
    return words


def _tell_of_cut(words: pl.DataFrame) -> None:
    if texts := words["text"].unique().sort().to_list():
        named, one = some([quote(text) for text in texts]), len(texts) == 1
        never = f"word {named} never matches" if one else f"words {named} never match"
        notify("unused_option", f"the stop {never}, because the scanner makes no such token")


def wants_documents(settings: Mapping[str, Any]) -> bool:
    return settings.get("documents", False) or VocabularyConfig.pick(settings).needs_documents


def check_scanner(counted: Counted, settings: Mapping[str, Any], name: str) -> None:
    """Records were counted as they stood, which no option for scanning text can have changed."""
    rules = dict(counted.rules)
    if counted.kind is CountKind.RECORDS:
        del rules["scanner"]
    made, asked = (ScanConfig.pick(side).as_json() for side in (rules, rules | dict(settings)))
    if changes := differences(made, asked):
        raise ConfigError(
            f"{name} was made under different scanner settings than these ({changes}). "
            "Use the same settings for both."
        )


def check_groups(counted: Counted, settings: Mapping[str, Any], name: str) -> None:
    asked, made = GroupConfig.pick(settings), GroupConfig.pick(counted.rules)
    if asked and replace(asked, period=asked.period or made.period) != made:
        flag = Flag("by_source", True) if asked.by_source else Flag("by", asked.by)
        period = f" and {Flag('period', asked.period)}" if asked.period else ""
        raise ConfigError(f"{name} was not counted with {flag}{period}. Count again with it.")
