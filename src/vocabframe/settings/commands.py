"""The keywords of the public functions."""

from collections.abc import Iterable, Sequence
from typing import TypedDict

from vocabframe.settings.base import StrPath


class CorpusOptions(TypedDict, total=False):
    """Keywords of every function that reads a corpus. None stands for the default."""

    manifest: StrPath | None
    text_field: str | Sequence[str] | None
    format: str | None
    encoding: str | None
    on_error: str | None
    per_line: bool | None
    max_record_size: int | str | None
    max_json_depth: int | None
    delimiter: str | None
    header: int | str | None
    quoting: str | None
    count_field: str | None
    exclude: str | Sequence[str] | None
    max_skipped: float | None
    memory_limit: int | str | None
    work_dir: StrPath | None
    ray: str | None
    progress: bool | None


class ScanOptions(CorpusOptions, total=False):
    """Keywords of every function that scans a corpus."""

    scanner: str | None
    pattern: str | None
    lowercase: bool | None
    normalize: str | None
    drop_kind: str | Sequence[str] | None
    stop_words: StrPath | Iterable[str] | None
    ngrams: int | None


class CountOptions(ScanOptions, total=False):
    """Keywords of `count`."""

    by: str | None
    by_source: bool | None


class BuildOptions(CountOptions, total=False):
    """Keywords of `build`."""

    max_size: int | None
    reserved: Sequence[str] | None
    min_count: int | None
    coverage: float | None
    documents: bool | None
    min_docs: int | None
    max_doc_share: float | None
