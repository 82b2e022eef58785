"""Options for reading a corpus, and for the run that counts it."""

import re
from collections.abc import Iterable

from vocabframe.errors import ConfigError
from vocabframe.settings import checks
from vocabframe.settings.base import (
    Converted,
    Setting,
    Settings,
    Size,
    StrPath,
    Texts,
    choice,
    option,
    share,
    size,
    switch,
    text,
    texts,
    whole,
)

FORMATS = (
    "text",
    "jsonl",
    "json",
    "parquet",
    "arrow",
    "csv",
    "tsv",
    "excel",
    "delta",
    "html",
    "wet",
)
LEAST_MEMORY = 400 * 10**6  # a lower limit only makes the counts spill sooner


def _check_header(name: str, value: object) -> int | str:
    if isinstance(value, str) and value.lower() == "none":
        return "none"
    found = re.fullmatch("([0-9]{1,18})(?:-([0-9]{1,18}))?", str(value))
    if not found or not 0 < int(found[1]) <= int(found[2] or found[1]):
        raise ConfigError(
            f"{name} is {value!r}. Give the header's line or lines, as in 1 or 1-3, or none."
        )
    first, last = int(found[1]), int(found[2] or found[1])
    return first if first == last else f"{first}-{last}"


def _check_fields(name: str, value: object) -> str | tuple[str, ...] | None:
    """One field stays a text, as it stands in the settings of stored results."""
    fields = checks.check_distinct(name, value)
    return fields if len(fields) > 1 else next(iter(fields), None)


class ReadOptions(Settings):
    """How sources become documents. Every command that reads a corpus takes these."""

    heading = "reading"
    text_field: Texts = texts(
        "the column or dotted path that holds the text", "NAME", checks.check_distinct, common=True
    )
    format: str | None = choice("the files' format (default: by each one's suffix)", FORMATS)
    encoding: str | None = option(
        "the files' encoding, such as cp1252 (default: a byte-order mark's, else UTF-8)",
        "NAME",
        checks.check_encoding,
    )
    on_error: Setting[str] = choice(
        "what to do with a bad document", ("fail", "skip", "replace"), default="fail", common=True
    )
    per_line: Setting[bool] = switch("each line of text is a document")
    max_record_size: Size[int] = size(
        "the longest record or unbroken run", default="256MiB", no_limit=2**62
    )
    max_json_depth: Setting[int] = whole("the deepest nesting in JSON", default=200, no_limit=2**62)
    delimiter: str | None = option(
        "between a table's cells: one character, or tab", "C", checks.check_delimiter
    )
    header: int | str | None = option(
        "the header's line or lines; with none, columns are 1, 2, ...", "N|N-M|none", _check_header
    )
    quoting: str | None = choice(
        "whether quotes wrap a table's cells or are text", ("csv", "backslash", "none")
    )
    sheet: str | None = text("the sheet of a workbook that has several", "NAME")
    count_field: str | None = text("the column that says how often each text counts", "NAME")
    exclude: Texts = texts("pass over what matches", "GLOB")
    max_skipped: float | None = share("fail if more of the documents are skipped", zero=True)


class GroupField(Settings):
    heading = "groups"
    by: Converted[str | Iterable[str], str | tuple[str, ...] | None] = option(
        "also count by the groups that this column or key names",
        "FIELD",
        _check_fields,
        repeats=True,
        rivals="by",
    )
    period: str | None = choice(
        "group by this part of the dates in the last of them", ("year", "month", "week", "day")
    )

    @property
    def by_fields(self) -> tuple[str, ...]:
        return (self.by,) if isinstance(self.by, str) else self.by or ()


class ReadConfig(GroupField, ReadOptions):
    """All that the reader is told."""

    def _settle(self) -> None:
        if self.count_field in self.text_field:
            raise ConfigError(f"{self.count_field!r} cannot hold both the text and its count.")

    @property
    def header_line(self) -> int | None:
        return None if self.header in (None, "none") else int(str(self.header).partition("-")[0])

    @property
    def label_rows(self) -> int:
        """The header's rows after the one that names the columns."""
        first, _, last = str(self.header).partition("-")
        return int(last) - int(first) if last else 0


class RunConfig(Settings):
    """Where and with what means counting runs. None of it can change a result."""

    heading = "running"
    memory_limit: Size[int | None] = size("spill to disk past this (default: half of memory)")
    work_dir: StrPath | None = option(
        "keep finished shards here, and resume from them", "DIR", path="place"
    )
    ray: str | None = text('run on a Ray cluster; "local" starts one', "ADDRESS")
    progress: Setting[bool] = option(
        "show progress, even where there is no terminal", None, default=False, rivals="quiet"
    )
