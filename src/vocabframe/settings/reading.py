"""Options for reading a corpus, and for the run that counts it."""

from vocabframe.errors import ConfigError
from vocabframe.settings import checks
from vocabframe.settings.base import (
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

FORMATS = ("text", "jsonl", "json", "parquet", "arrow", "csv", "tsv", "wet")
LEAST_MEMORY = 400 * 10**6  # a lower limit only makes the counts spill sooner


class ReadOptions(Settings):
    """How sources become documents. Every command that reads a corpus takes these."""

    heading = "reading"
    text_field: Texts = texts(
        "the column or dotted path that holds the text", "NAME", checks.check_distinct, common=True
    )
    format: str | None = choice("the files' format (default: by each one's suffix)", FORMATS)
    encoding: str | None = option(
        "the files' encoding, such as cp1252 (default: UTF-8 or UTF-16)",
        "NAME",
        checks.check_encoding,
    )
    on_error: Setting[str] = choice(
        "what to do with a bad document", ("fail", "skip", "replace"), default="fail", common=True
    )
    per_line: Setting[bool] = switch("each line of text is a document")
    max_record_size: Size[int] = size("the longest record or unbroken run", default="256MiB")
    max_json_depth: Setting[int] = whole("the deepest nesting in JSON", default=200)
    delimiter: str | None = option(
        "between a table's cells: one character, or tab", "C", checks.check_delimiter
    )
    header: int | str | None = option(
        "the header's line; with none, columns are 1, 2, ...", "N|none", checks.check_header
    )
    quoting: str | None = choice("whether quotes wrap a table's cells or are text", ("csv", "none"))
    count_field: str | None = text("the column that says how often each text counts", "NAME")
    exclude: Texts = texts("pass over what matches", "GLOB")
    max_skipped: float | None = share("fail if more of the documents are skipped", zero=True)


class GroupField(Settings):
    heading = "groups"
    by: str | None = text("also count by the groups that this column names", "FIELD", rivals="by")
    period: str | None = choice(
        "group by this part of the dates in that column", ("year", "month", "week", "day")
    )


class ReadConfig(GroupField, ReadOptions):
    """All that the reader is told."""

    def _settle(self) -> None:
        if self.count_field in self.text_field:
            raise ConfigError(f"{self.count_field!r} cannot hold both the text and its count.")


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
