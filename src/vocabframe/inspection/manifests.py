"""What manifests tell: which sources differ between two, and how they were read."""

import json
import posixpath
import re
from typing import Any

import polars as pl

from vocabframe.config import FORMATS, given
from vocabframe.corpus.manifest import IS_ACCEPTED

_SCHEMA = {"path": pl.String, "change": pl.String}


def source_changes(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """(path, change), a change being "added", "removed", "changed" or "read differently".

    A corpus that was moved as a whole, or a file that was only renamed, is no change.
    """
    old, new = _rows(before), _rows(after)
    roots = ("", "") if old.keys() & new.keys() else (_root(old), _root(new))
    old_names = {path.removeprefix(roots[0]): path for path in old}
    new_names = {path.removeprefix(roots[1]): path for path in new}
    changes = []
    for name, path in new_names.items():
        if name in old_names and (was := old[old_names[name]]) != new[path]:
            changes.append((path, "changed" if was[0] != new[path][0] else "read differently"))
    gone = [path for name, path in old_names.items() if name not in new_names]
    come = [path for name, path in new_names.items() if name not in old_names]
    renamed = {old[path] for path in gone} & {new[path] for path in come}
    changes += [(path, "removed") for path in gone if old[path] not in renamed]
    changes += [(path, "added") for path in come if new[path] not in renamed]
    return pl.DataFrame(changes, _SCHEMA, orient="row")


def options_shown(manifest: pl.DataFrame) -> dict[str, Any]:
    """The reading options as far as a manifest shows them, since release 0.1.0 stored none."""
    readings = manifest.filter(IS_ACCEPTED)["reading"].drop_nulls().unique().to_list()
    words = [reading.partition(' "')[0].split() for reading in readings]
    forms = {"text" if form == "lines" else form for form, *_ in words}
    encodings = {name for _, *names in words for name in names[:1]}
    named = {name for name in encodings if not name.startswith("utf")} or encodings
    fields = {tuple(map(json.loads, re.findall(r'"(?:[^"\\]|\\.)*"', r))) for r in readings} - {()}
    skipped, replaced = manifest["skipped_documents"].sum(), manifest["replacements"].sum()
    limits = manifest["reason"].str.extract(r"is longer than (.*)").drop_nulls()
    return given(
        {
            "per_line": any(form == "lines" for form, *_ in words),
            "format": forms.pop() if len(forms) == 1 and forms <= set(FORMATS) else None,
            "encoding": named.pop() if len(named) == 1 and named != {"utf-8"} else None,
            "text_field": fields.pop() if len(fields) == 1 else None,
            "on_error": "replace" if replaced else "skip" if skipped else None,
            "max_record_size": re.sub(",|bytes", "", limits[0]) if len(limits) else None,
        }
    )


def _rows(manifest: pl.DataFrame) -> dict[str, tuple[object, ...]]:
    rows = manifest.filter(IS_ACCEPTED).select("path", "sha256", "reading", "skipped_documents")
    return {path: tuple(rest) for path, *rest in rows.iter_rows()}


def _root(paths: dict[str, tuple[object, ...]]) -> str:
    shared = posixpath.commonprefix(list(paths))
    return shared[: shared.rfind("/") + 1]
