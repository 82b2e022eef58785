"""Which sources differ between two manifests."""

import posixpath

import polars as pl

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


def _rows(manifest: pl.DataFrame) -> dict[str, tuple[object, ...]]:
    rows = manifest.filter(IS_ACCEPTED).select("path", "sha256", "reading", "skipped_documents")
    return {path: tuple(rest) for path, *rest in rows.iter_rows()}


def _root(paths: dict[str, tuple[object, ...]]) -> str:
    shared = posixpath.commonprefix(list(paths))
    return shared[: shared.rfind("/") + 1]
