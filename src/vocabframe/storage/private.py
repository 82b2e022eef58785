"""Which files belong to the result in a folder, and to its private folder.

That lies beside a tokenizer's own, and has the files that hold its corpus's text and paths.
"""

import json
import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from vocabframe.corpus.find.ignored import files_of, head_of, header_of
from vocabframe.errors import ArtifactError, Place
from vocabframe.settings import FORMAT_VERSION, StrPath
from vocabframe.storage.parquet import StoredTable
from vocabframe.storage.staging import READY, finish_move, replacing

PRIVATE_FILES = ("counts.parquet", "manifest.parquet", "parity.parquet")
MARKER = "private.json"  # names the result that the folder belongs to, and its files
PENDING = ".vocabframe-pending"  # whole, and valid once the tokenizer's folder has its result
_IDENTITIES = ("vocabulary_id", "corpus_id", "config_id")


def header_in(folder: Path) -> dict[str, Any]:
    """The header of the result in a folder, or nothing. Either copy of it may be damaged."""
    header = header_of(head_of(folder / "vocabulary.json"))
    with suppress(ArtifactError):
        header = header or StoredTable(folder / "vocabulary.parquet").header
    return header if "vocabulary_id" in header else {}


def owned_files(folder: Path) -> list[str]:
    """The files of the result in a folder."""
    names = files_of(header) if (header := header_in(folder)) else []
    return [name for name in names if "private" not in header or name not in private_among(names)]


def private_files(private: Path) -> list[str]:
    """The files of ours in a private folder, the marker last."""
    if not isinstance(listed := header_of(head_of(private / MARKER)).get("files"), list):
        return []
    return [*(name for name in PRIVATE_FILES if name in listed), MARKER]


def private_among(names: Collection[str]) -> list[str]:
    """Those of a result's files that stay out of its folder. A word vocabulary keeps its counts."""
    return [name for name in PRIVATE_FILES if name in names and "tokenizer.json" in names]


def private_folder(folder: StrPath, private: StrPath | None = None) -> Path | None:
    """Where the option `private` puts it. No result records that, since it is a path."""
    if private is not None:
        return None if private == "none" else Path(private)
    folder = Path(folder)
    if folder.name in ("", "..") or folder.is_symlink():
        folder = Path(os.path.realpath(folder))
    return folder.parent / f"{folder.name}.private"


def marker(header: Mapping[str, Any], names: list[str]) -> bytes:
    fields = {"format_version": FORMAT_VERSION, **{name: header[name] for name in _IDENTITIES}}
    return json.dumps(fields | {"files": names}, indent=2).encode() + b"\n"


def belongs(private: Path, header: Mapping[str, Any]) -> bool:
    found = header_of(head_of(private / MARKER))
    return bool(found) and all(found.get(name) == header.get(name) for name in _IDENTITIES)


def settle(private: Path, folder: Path, *, discard: bool) -> None:
    """Pending private files move in if their result did. The caller holds both folders."""
    if (pending := private / PENDING).exists():
        finish_move(folder, folder)
        if belongs(pending, header_in(folder)):
            pending.rename(private / READY)
            finish_move(private, private)
        elif discard:
            shutil.rmtree(pending)


def find_private(folder: Path, given: StrPath | None = None) -> Path | None:
    """The private folder of the result that is being read, having finished a cut-off move."""
    private = private_folder(folder, given)
    if private and (os.path.exists(private / PENDING) or os.path.exists(private / READY)):
        with replacing(private):
            settle(private, folder, discard=False)
    return private


def counts_folder(folder: Path) -> Path:
    """Where the result that is being read keeps its counts."""
    if "private" not in (header := header_in(folder)):
        return folder
    private = find_private(folder)
    if not (private and belongs(private, header)):
        raise ArtifactError(
            f"{Place(private)} does not have the counts of {folder}. Name the counts.parquet in "
            "that tokenizer's private folder."
        )
    return private
