"""Files that lie in a corpus folder and are no part of the corpus."""

import json
import os
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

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
OWN_WORK = "vocabframe's own work folder"
SHARD, PARTIAL = "[0-9a-f]" * 64 + ".shard", "[0-9a-f]" * 32 + ".partial"  # globs in that folder
HEAD = 2**20  # of a file, to know it by

_WORK_FILE = re.compile(rf"{SHARD}|{PARTIAL}|\.vocabframe.*")
_DATASETS_FILES = ("dataset_info.json", "state.json", "dataset_dict.json")
_REPOSITORY_FILES = ("README.md", "dataset_infos.json", "dataset_info.json")
_SPARK = re.compile(
    r"_SUCCESS|_temporary|_(?:common_|spark_)?metadata|_(?:started|committed)_\w*\d"
)
_OURS = re.compile(rb'"vocabulary_id"')
_SCRIPT = re.compile(rb"\nclass \w+\([\w.]*BasedBuilder\)")
_HUB_ATTRIBUTES = re.compile(rb"\*\.parquet filter=lfs")
_CARD = re.compile(
    rb"\A(?:\xef\xbb\xbf)?---\s*\n(?:(?!---).*\n)*?"
    rb"(?:dataset_info|configs|task_categories|size_categories|pretty_name|annotations_creators):"
)

Head = Callable[[str], bytes]  # the start of the folder's file of that name


def is_work_folder(names: Collection[str]) -> bool:
    return WORK_MARKER in names and all(map(_WORK_FILE.fullmatch, names))


def ignored_among(names: Collection[str], head: Head) -> dict[str, str]:
    """Those of a folder's names that are passed over, each with the reason."""
    names = set(names)
    ignored = dict.fromkeys(_own_files(names, head), OWN_OUTPUT)
    if WORK_MARKER in names:
        ignored |= dict.fromkeys(filter(_WORK_FILE.fullmatch, names), "vocabframe's own work")
    if _is_repository(names, head):
        scripts = [name for name in names if name.endswith(".py") and _SCRIPT.search(head(name))]
        ignored |= dict.fromkeys([*_REPOSITORY_FILES, *scripts], "describes the dataset")
    if "dataset_dict.json" in names or (
        "dataset_info.json" in names and any(name.endswith(".arrow") for name in names)
    ):
        derived = [name for name in names if name.startswith("cache-") and name.endswith(".arrow")]
        ignored |= dict.fromkeys([*_DATASETS_FILES, *derived], "kept by the datasets library")
    ignored |= dict.fromkeys(filter(_SPARK.fullmatch, names), "Spark's marker")
    return ignored | {name: "hidden" for name in names if name.startswith((".", "~$"))}


def may_be_marker(name: str) -> bool:
    """Whether `ignored_among` may ask for this file's head."""
    return name in ("README.md", ".gitattributes") or name.endswith((".json", ".py"))


def is_marker(head: bytes) -> bool:
    """Whether this head shows that its file, or others beside it, are no part of a corpus."""
    return any(sign.search(head) for sign in (_OURS, _SCRIPT, _HUB_ATTRIBUTES)) or bool(
        _CARD.match(head)
    )


def _is_repository(names: Collection[str], head: Head) -> bool:
    """Front matter alone makes no dataset card, since notes have it too."""
    return bool(
        "dataset_infos.json" in names
        or ("README.md" in names and _CARD.match(head("README.md")))
        or (".gitattributes" in names and _HUB_ATTRIBUTES.search(head(".gitattributes")))
    )


def _own_files(names: Collection[str], head: Head) -> list[str]:
    """A result's files, and token files with their descriptions."""
    files = _result_files(head("vocabulary.json")) if "vocabulary.json" in names else []
    if "private.json" in names and (about := _header(head("private.json"))):
        files += ["private.json", *_extra_files(about)]
    for name in names:
        if f"{name}.json" in names:
            about = _header(head(f"{name}.json"))
            if "dtype" in about:
                files += [name, f"{name}.json", *_extra_files(about)]
    return files


def head_of(path: StrPath) -> bytes:
    try:
        if os.path.isfile(path):  # opening a pipe would wait
            with open(path, "rb") as file:
                return file.read(HEAD)
    except OSError:
        pass
    return b""


def output_files(folder: StrPath) -> list[str]:
    """The files of the result that lies in a folder, if one does.

    A result is known by its content, so that it is passed over whichever build wrote it.
    """
    return _result_files(head_of(os.path.join(folder, "vocabulary.json")))


def _result_files(head: bytes) -> list[str]:
    start, found, _ = head.partition(b'\n  "entries": [')
    header = _header(start.rstrip(b",") + b"}") if found else {}
    return files_of(header) if header else []


def _header(data: bytes) -> dict[str, Any]:
    """The JSON object, if it is one of ours."""
    try:
        header = json.loads(data) if _OURS.search(data) else None
    except (ValueError, RecursionError):
        return {}
    return header if isinstance(header, dict) and "vocabulary_id" in header else {}


def files_of(header: Mapping[str, Any]) -> list[str]:
    """The files that a result with this header has. One without a corpus has no counts."""
    return [*OUTPUT_FILES[0 if header.get("corpus_id") else 2 :], *_extra_files(header)]


def _extra_files(header: Mapping[str, Any]) -> list[str]:
    files = header.get("files")
    return list(map(str, files)) if isinstance(files, list | dict) else []
