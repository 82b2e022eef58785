"""A vocabulary as every method gives it: a header, entries, and what they came from."""

import copy
import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import polars as pl

from vocabframe import stored
from vocabframe.corpus.find.ignored import OUTPUT_FILES, files_of
from vocabframe.corpus.sources import Source
from vocabframe.counts.counts import Counts
from vocabframe.engine.forks import refuse_if_forked
from vocabframe.errors import ArtifactError, ConfigError, CorpusError, Flag, Place
from vocabframe.result import extra_files
from vocabframe.result.writing import SLICE, html_summary, result_files
from vocabframe.settings import FORMAT_VERSION, StrPath, identity
from vocabframe.show.text import some
from vocabframe.storage.outputs import Output
from vocabframe.storage.private import MARKER, header_in, marker, owned_files, private_among
from vocabframe.storage.staging import Content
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
    private: Path | None  # where its private folder was looked for


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary:
    """Made by `build`, another method or `load`; not to be constructed directly."""

    _header: dict[str, Any]
    _frame: pl.DataFrame
    counts: Counts | None = None  # of every type seen, the excluded ones too
    _files: Mapping[str, Content] = field(default_factory=dict)  # such as tokenizer.json
    _digests: Mapping[str, str] = field(default_factory=dict)  # of those, as they were first saved
    _inputs: tuple[Source, ...] = ()  # beside those of the counts, files that no output may replace
    _private: Path | None = None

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
        return Internal(self._header, self._files, self._digests, inputs, self._private)

    def save(self, folder: StrPath, *, private: StrPath | None = None, force: bool = False) -> None:
        """Write every file of the result, or else leave the folder as it was.

        A tokenizer's counts and sources go to the folder `private`: by default FOLDER.private, and
        nowhere with "none". `force` allows replacing files that no result of vocabframe's owns.
        """
        refuse_if_forked()
        folder, header = Path(folder), self._header
        hidden = private_among([*files_of(header), *self._files])
        extra = [name for name in self._files if self.counts or name not in hidden]
        usual = OUTPUT_FILES[0 if self.counts else 2 :]
        output = Output.folder(folder, force, extra, self.internal.inputs, usual, private)
        self._refuse_loss(output, folder, set(files_of(header)) - {*extra, *usual})
        with output.writing(folder) as write:
            staged = write(self._files)
            if digests := {name: self._digest(name, staged) for name in sorted(self._files)}:
                header = header | {"files": list(digests), "sha256": digests}
                header |= {"private": hidden} if hidden else {}
            write(result_files(header, self._frame, self.counts) | {MARKER: marker(header, hidden)})
        if "tokenizer.json" in self._files:
            extra_files.warn_of_overrides(folder, self._files)

    def _digest(self, name: str, staged: Mapping[str, Path]) -> str:
        if name in self._digests:
            return self._digests[name]
        if name in staged:
            return extra_files.digest(staged[name])
        return hashlib.sha256(file_bytes(self, name)).hexdigest()

    def _refuse_loss(self, output: Output, folder: Path, lacking: set[str]) -> None:
        """A pickle, or what was opened without some of its files, is never saved over the whole."""
        there = [name for name in owned_files(folder) if (folder / name).exists()]
        lost = sorted(lacking & {*there, *(path.name for path in output.earlier_private(folder))})
        if lost and header_in(folder).get("vocabulary_id") == self._header["vocabulary_id"]:
            raise ArtifactError(
                f"This vocabulary was opened without {some(lost)}, which saving would delete "
                f"from {folder}. Load the whole folder, or save to another."
            )

    def __contains__(self, token: object) -> bool:
        return token in self.token_to_id

    def __getitem__(self, token: str) -> int:
        """Its ID, or else that of the reserved <unk> or [UNK]. Without either, a KeyError."""
        if not isinstance(token, str):
            raise TypeError(f"{token!r} is no token. For the text of an ID, use id_to_token.")
        if (id := self.token_to_id.get(token, self._unk_id)) is None:
            raise KeyError(token)
        return id

    @cached_property
    def _unk_id(self) -> int | None:
        ids = (self.token_to_id.get(text) for text in ("<unk>", "[UNK]"))
        return next((id for id in ids if id is not None and self._frame["reserved"][id]), None)

    def __iter__(self) -> Iterator[str]:
        """The entries' texts, by ID."""
        return iter(self.token_to_id)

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
        files = {name: self._files[name] for name in extra_files.TRAVELLING if name in self._files}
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
        return html_summary(self._header, self._frame, self.counts)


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
    dropped = dict(counts.internal.dropped) if counts else {}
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
        **({"dropped": dropped} if dropped else {}),
        **json.loads(json.dumps(dict(header or {}))),
        **({"files": sorted(files)} if files else {}),
    }
    return Vocabulary(fields, entries, counts, dict(files or {}), {}, inputs)


def saved(vocabulary: V, output: Output) -> V:
    """The last step of every job that makes one."""
    if (counts := vocabulary.counts) and not (counts.total_tokens or counts.total_documents):
        raise CorpusError(
            f"There is no document in {some(counts.manifest['path'].to_list(), 3)}, so nothing to "
            "make a vocabulary of. Check the sources and their text field."
        )
    if output.path is not None:
        vocabulary.save(output.path, private=output.private, force=output.force)
    return vocabulary


def needed_counts(vocabulary: Vocabulary, purpose: str) -> Counts:
    """The counts, or an error that says why they are not at hand."""
    if vocabulary.counts is not None:
        return vocabulary.counts
    why = "this vocabulary was opened without them. Open its whole folder."
    if not vocabulary._header["corpus_id"]:
        why = "this vocabulary was made without a corpus."
    elif private := vocabulary._private:
        state = "is not there" if not private.exists() else "does not have this result's"
        why = f"{Place(private)} {state}. Name its private folder with {Flag('private')}."
    raise ConfigError(f"{purpose} needs the corpus's counts, and {why}")


def vocabulary_id(entries: pl.DataFrame) -> str:
    found = TextHash()
    for part in entries.select("text").iter_slices(SLICE):
        found.update(part["text"].rechunk().to_arrow())
    return found.hexdigest()


def file_bytes(vocabulary: Vocabulary, name: str, *, as_written: bool = True) -> bytes:
    """The content of one of a result's extra files, such as tokenizer.json."""
    content = vocabulary._files.get(name)
    content = content.read() if isinstance(content, extra_files.StoredFile) else content
    if not isinstance(content, bytes):
        raise ArtifactError(f"This vocabulary has no {name}. Open its whole folder.")
    sha256 = vocabulary._digests.get(name) if as_written else None
    if sha256 and not extra_files.is_as_written(name, content, sha256):
        raise ArtifactError(f"{extra_files.not_as_written(name)} Restore it.")
    return content
