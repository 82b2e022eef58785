"""A vocabulary as every method gives it: a header, entries, and what they came from."""

import copy
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import polars as pl

from vocabframe import stored
from vocabframe.corpus.find.ignored import files_of
from vocabframe.corpus.sources import Source
from vocabframe.counts.counts import Counts
from vocabframe.engine.forks import refuse_if_forked
from vocabframe.errors import ArtifactError
from vocabframe.result.extra_files import (
    TRAVELLING,
    StoredFile,
    digest,
    is_as_written,
    not_as_written,
    warn_of_overrides,
)
from vocabframe.result.writing import SLICE, html_summary, result_files
from vocabframe.settings import FORMAT_VERSION, StrPath, identity
from vocabframe.show.text import some
from vocabframe.storage.outputs import Output, header_in
from vocabframe.storage.staging import Content, write_folder
from vocabframe.text.hashing import TextHash
from vocabframe.vocabulary import mappings

ENTRY_SCHEMA = {
    "id": pl.UInt32,
    "text": pl.String,
    "count": pl.UInt64,
    "kind": pl.String,
    "reserved": pl.Boolean,
}


class Internal(NamedTuple):
    """What the rest of the package needs of a `Vocabulary`. It is no part of the public API."""

    header: Mapping[str, Any]  # itself, and not a copy
    files: Mapping[str, Content]
    digests: Mapping[str, str]
    inputs: tuple[Source, ...]  # the files that no output may replace


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary:
    """Made by `build`, another method or `load`; not to be constructed directly."""

    _header: dict[str, Any]
    _frame: pl.DataFrame
    counts: Counts | None = None  # of every type seen, the excluded ones too
    _files: Mapping[str, Content] = field(default_factory=dict)  # such as tokenizer.json
    _digests: Mapping[str, str] = field(default_factory=dict)  # of those, as they were first saved
    _inputs: tuple[Source, ...] = ()  # beside those of the counts, files that no output may replace
    _is_whole: bool = False  # not so for a pickle, or for one file opened without its folder

    @property
    def header(self) -> Mapping[str, Any]:
        return MappingProxyType(copy.deepcopy(self._header))

    @property
    def frame(self) -> pl.DataFrame:
        """The entries by ID: (id, text, count, kind, reserved) and the method's own columns."""
        return self._frame.clone()

    @property
    def groups(self) -> pl.DataFrame | None:
        """(group, text, count) and perhaps `documents` for every type, if counted by group."""
        return self.counts.groups if self.counts else None

    @property
    def token_to_id(self) -> Mapping[str, int]:
        return self._mappings[0]

    @property
    def id_to_token(self) -> Mapping[int, str]:
        return self._mappings[1]

    @cached_property
    def _mappings(self) -> tuple[Mapping[str, int], Mapping[int, str]]:
        return mappings(self._frame)

    @property
    def internal(self) -> Internal:
        inputs = self._inputs + (self.counts.internal.inputs if self.counts else ())
        return Internal(self._header, self._files, self._digests, inputs)

    def save(self, folder: StrPath, *, force: bool = False) -> None:
        """Write every file of the result, or else leave the folder as it was.

        `force` allows replacing files that no result of vocabframe's owns.
        """

        @cache
        def header(staging: Path) -> Mapping[str, Any]:
            if not self._files:
                return self._header
            names = sorted(self._files)
            digests = {name: self._digests.get(name) or digest(staging / name) for name in names}
            return self._header | {"files": names, "sha256": digests}

        def check() -> None:
            output.check(self.internal.inputs if self._is_whole else ())
            lost = [] if self._is_whole else self._would_lose(Path(folder), [*self._files, *usual])
            if lost:
                raise ArtifactError(
                    f"This vocabulary came from a pickle or from one file, and lacks {some(lost)}, "
                    f"which saving would delete from {folder}. Load the whole folder, or save to "
                    "another."
                )

        refuse_if_forked()
        usual = result_files(header, self._frame, self.counts)
        output = Output.folder(folder, force, self._files, usual=usual)
        write_folder(folder, [self._files, usual], check)
        if "tokenizer.json" in self._files:
            warn_of_overrides(Path(folder), self._files)

    def _would_lose(self, folder: Path, written: list[str]) -> list[str]:
        """The files that this very vocabulary has in a folder, beyond those to be written."""
        header = header_in(folder)
        names = (
            files_of(header) if header.get("vocabulary_id") == self._header["vocabulary_id"] else []
        )
        return [name for name in names if name not in written and (folder / name).exists()]

    def __contains__(self, token: object) -> bool:
        return token in self.token_to_id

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
        files = {name: self._files[name] for name in TRAVELLING if name in self._files}
        entries, digests = stored.as_lists(self._frame), dict(self._digests)
        return stored.pickled(
            Vocabulary, header=self._header, entries=entries, files=files, digests=digests
        )

    def __setstate__(self, state: stored.State) -> None:
        state = stored.current("Vocabulary", state)
        entries = stored.from_lists(state["entries"])
        Vocabulary.__init__(self, state["header"], entries, None, state["files"], state["digests"])

    def __repr__(self) -> str:
        method, name = self._header["method"], self._header["vocabulary_id"][:12]
        return f"<Vocabulary {name}: {method}, {len(self):,} entries>"

    def _repr_html_(self) -> str:
        return html_summary(self._header, self._frame)


V = TypeVar("V", bound=Vocabulary)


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
    inputs: tuple[Source, ...] = (),
) -> Vocabulary:
    """Give entries their header. `header` adds fields, or replaces the totals.

    The totals take it that entries are types from `counts`, each with its count there.
    """
    entries = entries.select(
        *(pl.col(name).cast(kind) for name, kind in ENTRY_SCHEMA.items()), pl.exclude(ENTRY_SCHEMA)
    )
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
        **(
            {"dropped": dict(counts.internal.dropped)} if counts and counts.internal.dropped else {}
        ),
        **json.loads(json.dumps(dict(header or {}))),
        **({"files": sorted(files)} if files else {}),
    }
    return Vocabulary(fields, entries, counts, dict(files or {}), {}, inputs, _is_whole=True)


def saved(vocabulary: V, output: Output) -> V:
    if output.path is not None:
        vocabulary.save(output.path, force=output.force)
    return vocabulary


def vocabulary_id(entries: pl.DataFrame) -> str:
    found = TextHash()
    for part in entries.select("text").iter_slices(SLICE):
        found.update(part["text"].rechunk().to_arrow())
    return found.hexdigest()


def file_bytes(vocabulary: Vocabulary, name: str, *, as_written: bool = True) -> bytes:
    """The content of one of a result's extra files, such as tokenizer.json."""
    content = vocabulary._files.get(name)
    content = content.read() if isinstance(content, StoredFile) else content
    if not isinstance(content, bytes):
        raise ArtifactError(f"This vocabulary has no {name}. Open its whole folder.")
    sha256 = vocabulary._digests.get(name) if as_written else None
    if sha256 and not is_as_written(name, content, sha256):
        raise ArtifactError(f"{not_as_written(name)} Restore it.")
    return content
