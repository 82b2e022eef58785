"""Files that lie in a corpus folder and are no part of the corpus."""

import json
import os
from collections.abc import Collection, Mapping
from typing import Any

from vocabframe.config import StrPath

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
_DATASETS_FILES = ("dataset_info.json", "state.json", "dataset_dict.json")


def is_work_folder(names: Collection[str]) -> bool:
    return WORK_MARKER in names


def litter_among(folder: str, names: Collection[str]) -> dict[str, str]:
    """Those of a folder's names that are passed over, each with the reason."""
    litter = dict.fromkeys(output_files(folder), OWN_OUTPUT)
    if "dataset_dict.json" in names or (
        "dataset_info.json" in names and any(name.endswith(".arrow") for name in names)
    ):
        derived = [name for name in names if name.startswith("cache-") and name.endswith(".arrow")]
        litter |= dict.fromkeys([*_DATASETS_FILES, *derived], "kept by the datasets library")
    return litter | {name: "hidden" for name in names if name.startswith(".")}


def output_files(folder: StrPath) -> list[str]:
    """The files of the result that lies in a folder, if one does.

    A result is known by its content, so that it is passed over whichever build wrote it.
    """
    try:
        with open(os.path.join(folder, "vocabulary.json"), "rb") as file:
            head, found, _ = file.read(2**20).partition(b'\n  "entries": [')
        header: dict[str, Any] = json.loads(head.rstrip(b",") + b"}") if found else {}
    except (OSError, ValueError):
        return []
    if "vocabulary_id" not in header:
        return []
    return files_of(header)


def files_of(header: Mapping[str, Any]) -> list[str]:
    """The files that a result with this header has. One without a corpus has no counts."""
    usual, extra = OUTPUT_FILES[0 if header.get("corpus_id") else 2 :], header.get("files")
    return [*usual, *(map(str, extra) if isinstance(extra, list) else ())]
