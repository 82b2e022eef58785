"""Files that lie in a corpus folder and are no part of the corpus."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from vocabframe.corpus.open.streams import peek
from vocabframe.corpus.sources import Source
from vocabframe.settings import StrPath

OUTPUT_FILES = (
    "counts.parquet",
    "manifest.parquet",
    "vocabulary.txt",
    "vocabulary.parquet",
    "vocabulary.json",
)
OWN_OUTPUT = "vocabframe's own output"
METADATA_KEY = b"vocabframe"  # in every Parquet file that we write
WORK_MARKER = ".vocabframe-work"
SHARD, PARTIAL = "[0-9a-f]" * 64 + ".shard", "[0-9a-f]" * 32 + ".partial"  # globs in that folder
HEAD = 2**20  # of a file, to know it by

_WORK_FILE = re.compile(rf"{SHARD}|{PARTIAL}|\.vocabframe.*")
_DATASETS_FILES = ("dataset_info.json", "state.json", "dataset_dict.json")
_REPOSITORY_FILES = ("README.md", "dataset_infos.json", "dataset_info.json")
_SPARK = re.compile(
    r"_SUCCESS|_temporary|_(?:common_|spark_)?metadata|_(?:started|committed)_\w*\d"
)
_OURS = re.compile(rb'"vocabulary_id"')
_ENTRIES = re.compile(rb'(?s),\s*"entries":\s*\[.*')
_SCRIPT = re.compile(rb"\nclass \w+\([\w.]*BasedBuilder\)")
_HUB_ATTRIBUTES = re.compile(rb"\*\.parquet filter=lfs")
_CARD = re.compile(
    rb"\A(?:\xef\xbb\xbf)?---\s*\n(?:(?!---).*\n)*?"
    rb"(?:dataset_info|configs|task_categories|size_categories|pretty_name|annotations_creators):"
)


def is_work_folder(names: Collection[str]) -> bool:
    return WORK_MARKER in names and all(map(_WORK_FILE.fullmatch, names))


def ignored_among(
    names: Mapping[str, Source | None], head_of: Callable[[Source], bytes]
) -> dict[str, str]:
    """Those of a folder's names that are passed over, each with the reason."""

    def head(name: str) -> bytes:
        return head_of(file) if (file := names.get(name)) else b""

    # A result is known by its content, so that it is passed over whichever build wrote it.
    own = files_of(about) if (about := header_of(head("vocabulary.json"))) else []
    if about := header_of(head("private.json")):
        own += ["private.json", *_extra_files(about)]
    for name in [name for name in names if f"{name}.json" in names]:
        if "dtype" in (about := header_of(head(f"{name}.json"))):  # a token file's description
            own += [name, f"{name}.json", *_extra_files(about)]
    ignored = dict.fromkeys(own, OWN_OUTPUT)
    if WORK_MARKER in names:
        ignored |= dict.fromkeys(filter(_WORK_FILE.fullmatch, names), "vocabframe's own work")
    # Front matter alone makes no dataset card, since notes have it too.
    is_described = "dataset_infos.json" in names or _CARD.match(head("README.md"))
    if is_described or _HUB_ATTRIBUTES.search(head(".gitattributes")):
        scripts = [name for name in names if name.endswith(".py") and _SCRIPT.search(head(name))]
        ignored |= dict.fromkeys([*_REPOSITORY_FILES, *scripts], "describes the dataset")
    tables = [name for name in names if name.endswith(".arrow")]
    if "dataset_dict.json" in names or ("dataset_info.json" in names and tables):
        derived = [name for name in tables if name.startswith("cache-")]
        ignored |= dict.fromkeys([*_DATASETS_FILES, *derived], "kept by the datasets library")
    ignored |= dict.fromkeys(filter(_SPARK.fullmatch, names), "Spark's marker")
    return ignored | {name: "hidden" for name in names if name.startswith((".", "~$"))}


def marking_head(name: str, blocks: Iterable[bytes]) -> bytes:
    """A file's head, if `ignored_among` could make anything of it."""
    may_mark = name in ("README.md", ".gitattributes") or name.endswith((".json", ".py"))
    head = peek(blocks, HEAD)[0] if may_mark else b""
    return head if any(s.search(head) for s in (_OURS, _SCRIPT, _HUB_ATTRIBUTES, _CARD)) else b""


def head_of(path: StrPath) -> bytes:
    if os.path.isfile(path):  # opening a pipe would wait
        with suppress(OSError), open(path, "rb") as file:
            return file.read(HEAD)
    return b""


def header_of(head: bytes) -> dict[str, Any]:
    """The fields before any entries, if this begins a JSON file of ours."""
    with suppress(ValueError, TypeError, RecursionError):
        fields = dict(json.loads(_ENTRIES.sub(b"}", head))) if _OURS.search(head) else {}
        return fields if "vocabulary_id" in fields else {}
    return {}


def files_of(header: Mapping[str, Any]) -> list[str]:
    """The files that a result with this header has. One without a corpus has no counts."""
    return [*OUTPUT_FILES[0 if header.get("corpus_id") else 2 :], *_extra_files(header)]


def _extra_files(header: Mapping[str, Any]) -> list[str]:
    files = header.get("files")
    return list(map(str, files)) if isinstance(files, list | dict) else []
