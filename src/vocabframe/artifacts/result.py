"""A vocabulary as every method gives it: a header, entries, and what they came from."""

import copy
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any

import polars as pl

from vocabframe.artifacts.counts import Counts
from vocabframe.artifacts.staging import Content, write_folder
from vocabframe.artifacts.table import html_summary
from vocabframe.artifacts.writing import result_files
from vocabframe.config import FORMAT_VERSION, SCANNER_RULES, ScanConfig, StrPath, identity
from vocabframe.errors import ArtifactError, ConfigError, notify, why
from vocabframe.hashing import TextHash
from vocabframe.vocabulary import mappings

ENTRY_SCHEMA = {
    "id": pl.UInt32,
    "text": pl.String,
    "count": pl.UInt64,
    "kind": pl.String,
    "reserved": pl.Boolean,
}


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary:
    """Made by `build`, `harris`, `trim` or `load`; not to be constructed directly."""

    _header: dict[str, Any]
    _frame: pl.DataFrame
    counts: Counts | None = None  # of every type seen, the excluded ones too
    _files: Mapping[str, Content] = field(default_factory=dict)  # such as tokenizer.json

    @property
    def header(self) -> Mapping[str, Any]:
        return MappingProxyType(copy.deepcopy(self._header))

    @property
    def frame(self) -> pl.DataFrame:
        """The entries by ID: (id, text, count, kind, reserved) and the method's own columns."""
        return self._frame.clone()

    @property
    def token_to_id(self) -> Mapping[str, int]:
        return self._mappings[0]

    @property
    def id_to_token(self) -> Mapping[int, str]:
        return self._mappings[1]

    @cached_property
    def _mappings(self) -> tuple[Mapping[str, int], Mapping[int, str]]:
        return mappings(self._frame)

    def save(self, folder: StrPath) -> None:
        """Write every file of the result, or else leave the folder as it was."""
        write_folder(
            folder, {**self._files, **result_files(self._header, self._frame, self.counts)}
        )

    def __len__(self) -> int:
        return len(self._frame)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocabulary):
            return NotImplemented
        return self._header == other._header and self._frame.equals(other._frame)

    def __hash__(self) -> int:
        return hash(self._header["vocabulary_id"])

    def __reduce__(self) -> tuple[Any, ...]:
        """Worker processes get the entries and the tokenizer, not the counts or weights."""
        files = {name: file_bytes(self, name) for name in self._files if name == "tokenizer.json"}
        header = {name: value for name, value in self._header.items() if name != "files"}
        return Vocabulary, (
            header | {"files": list(files)} if files else header,
            self._frame,
            None,
            files,
        )

    def __repr__(self) -> str:
        method, name = self._header["method"], self._header["vocabulary_id"][:12]
        return f"<Vocabulary {name}: {method}, {len(self):,} entries>"

    def _repr_html_(self) -> str:
        return html_summary(self._header, self._frame)


def make_vocabulary(
    method: str,
    entries: pl.DataFrame,
    *,
    config: Mapping[str, Any],
    ordering: str,
    max_size: int | None,
    counts: Counts | None,
    header: Mapping[str, Any] | None = None,
    files: Mapping[str, Content] | None = None,
) -> Vocabulary:
    """Give entries their header. `header` adds fields, or replaces the totals.

    The totals take it that entries are types from `counts`, each with its count there.
    """
    entries = entries.select(
        *(pl.col(name).cast(kind) for name, kind in ENTRY_SCHEMA.items()), pl.exclude(ENTRY_SCHEMA)
    ).rechunk()
    types, tokens = (counts.total_types, counts.total_tokens) if counts else (0, 0)
    config = json.loads(json.dumps(dict(config), sort_keys=True))
    fields = {
        "format_version": FORMAT_VERSION,
        "method": method,
        "vocabulary_id": vocabulary_id(entries),
        "corpus_id": counts.corpus_id if counts else None,
        "config_id": identity(config),
        "config": config,
        "ordering": ordering,
        "max_size": max_size,
        "excluded_types": types - int((entries["count"] > 0).sum()),
        "excluded_tokens": tokens - int(entries["count"].sum()),
        "total_tokens": tokens,
        **({"dropped": dict(counts._dropped)} if counts and counts._dropped else {}),
        **json.loads(json.dumps(dict(header or {}))),
        **({"files": sorted(files)} if files else {}),
    }
    return Vocabulary(fields, entries, counts, dict(files or {}))


def vocabulary_id(entries: pl.DataFrame) -> str:
    return TextHash().update(entries["text"].rechunk().to_arrow()).hexdigest()


@dataclass(frozen=True)
class StoredFile:
    """A further file of a loaded result, left on disk until it is needed."""

    path: Path

    def __call__(self, target: Path) -> None:
        shutil.copyfile(self.path, target)


def file_bytes(vocabulary: Vocabulary, name: str) -> bytes:
    """The content of one of a result's further files, such as tokenizer.json."""
    content = vocabulary._files.get(name)
    if isinstance(content, bytes):
        return content
    if not isinstance(content, StoredFile):
        raise ArtifactError(f"This vocabulary has no {name}. Open its whole folder.")
    try:
        return content.path.read_bytes()
    except OSError as error:
        raise ArtifactError(f"{content.path}: {why(error)}. Restore it.") from error


def scan_config(vocabulary: Vocabulary) -> ScanConfig:
    """The scanner that gives a frequency vocabulary's tokens."""
    config = vocabulary._header["config"]
    if config.get("scanner") == "records":
        notify("this vocabulary was built from token records, so the default scanner is assumed")
        return ScanConfig(drop_kind=config["drop_kind"])
    if config.get("scanner_rules") != SCANNER_RULES:
        raise ConfigError("This vocabulary has other scanner rules. Upgrade vocabframe.")
    return ScanConfig.pick(config)
