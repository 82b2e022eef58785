"""The folder beside a tokenizer's own, for the files that hold its corpus's text and paths."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from vocabframe.corpus.find.ignored import head_of
from vocabframe.settings import FORMAT_VERSION, StrPath

PRIVATE_FILES = ("counts.parquet", "manifest.parquet", "parity.parquet")
MARKER = "private.json"  # names the result that the folder belongs to, and its files
PENDING = ".vocabframe-pending"  # whole, and valid once the tokenizer's folder has its result
_IDENTITIES = ("vocabulary_id", "corpus_id", "config_id")


def private_folder(folder: StrPath, private: StrPath | None = None) -> Path | None:
    """Where the option `private` puts it. No result records that, since it is a path."""
    if private is not None:
        return None if private == "none" else Path(private)
    folder = Path(folder)
    if folder.name in ("", "..") or folder.is_symlink():
        folder = Path(os.path.realpath(folder))
    return folder.parent / f"{folder.name}.private"


def private_among(names: Iterable[str]) -> list[str]:
    """Those of a result's files that stay out of its folder. A word vocabulary keeps its counts."""
    names = set(names)
    return [name for name in PRIVATE_FILES if name in names and "tokenizer.json" in names]


def marker(header: Mapping[str, Any], names: Iterable[str]) -> bytes:
    fields = {"format_version": FORMAT_VERSION, **{name: header[name] for name in _IDENTITIES}}
    return json.dumps(fields | {"files": list(names)}, indent=2).encode() + b"\n"


def marker_in(private: Path) -> dict[str, Any]:
    """Empty for any folder but a private one of ours."""
    with suppress(ValueError, TypeError, RecursionError):
        found = dict(json.loads(head_of(private / MARKER)))
        if "vocabulary_id" in found and isinstance(found.get("files"), list):
            return found
    return {}


def private_files(private: Path) -> list[str]:
    """The files of ours in a private folder, the marker last."""
    found = marker_in(private)
    return [*(name for name in PRIVATE_FILES if name in found["files"]), MARKER] if found else []


def belongs(private: Path, header: Mapping[str, Any]) -> bool:
    found = marker_in(private)
    return bool(found) and all(found.get(name) == header.get(name) for name in _IDENTITIES)
