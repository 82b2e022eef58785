"""Opens a stored result, trusting nothing in it."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from vocabframe.corpus.find.ignored import output_files
from vocabframe.counts.counts import open_counts
from vocabframe.errors import ArtifactError, Flag, Place, system_reason, words_of
from vocabframe.result.extra_files import TRAVELLING, StoredFile
from vocabframe.result.result import ENTRY_SCHEMA, Vocabulary, vocabulary_id
from vocabframe.settings import StrPath, identity
from vocabframe.storage.outputs import files_named
from vocabframe.storage.parquet import StoredTable, check_version, damaged
from vocabframe.storage.private import PRIVATE_FILES, belongs, private_folder
from vocabframe.storage.staging import Content, find_private, is_inside, reading_folder

_NONE = type(None)
_BLOCK = 2**21
_HEADER: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("method", "vocabulary_id", "config_id", "ordering"), (str,)),
    **dict.fromkeys(("excluded_types", "excluded_tokens", "total_tokens"), (int,)),
    **{"corpus_id": (str, _NONE), "config": (dict,), "max_size": (int, _NONE)},
}
_SUMS = {"documents": pl.UInt64, "weighted": pl.UInt64}
_AS_JSON: dict[Any, type] = {pl.String: str, pl.Boolean: bool, pl.UInt32: int, pl.UInt64: int}


Columns = Callable[[str], Mapping[str, Any]]  # from a method's name to its own columns' types


def is_result(path: Path) -> bool:
    """Whether a path names a vocabulary of ours, sound or not, and no tokenizer or corpus."""
    ours = ("vocabulary.json", "vocabulary.parquet")
    if not path.is_dir():
        return path.name in ours
    return bool(output_files(path)) or all((path / name).exists() for name in ours)


def read_result(path: Path, columns: Columns, private: StrPath | None = None) -> Vocabulary:
    """A folder, or one file of it. The checks that differ by method are the caller's."""
    try:
        if path.is_dir():
            with reading_folder(path):
                return read_folder(path, columns, private)
        read = read_parquet if path.suffix == ".parquet" else read_json
        return replace(read(path, columns), _inputs=files_named(path), _private=None)
    except OSError as error:
        raise ArtifactError(
            f"{Place(error.filename or path)}: {system_reason(error)}. "
            "Give the folder that a build wrote."
        ) from error


def read_folder(folder: Path, columns: Columns, private: StrPath | None = None) -> Vocabulary:
    bare, counts = read_json(folder / "vocabulary.json", columns), None
    header = bare.internal.header
    home: Path | None = folder  # of the counts
    place = find_private(folder, private) if bare.internal.private else None
    if bare.internal.private:
        home = place if place and belongs(place, header) else None
    if place and private is not None and home is None:
        raise ArtifactError(
            f"{Place(place)} is not the private folder of {folder}. Check {Flag('private')}."
        )
    if home and header["corpus_id"] and (path := home / "counts.parquet").exists():
        counts = open_counts(path)
        if counts.corpus_id != header["corpus_id"]:
            raise damaged(path, "it is of another corpus than vocabulary.json")
    files: dict[str, Content] = {}
    for name in header.get("files", ()):
        within = home if home and name in PRIVATE_FILES else folder
        stored = StoredFile.at(within / name, bare.internal.digests.get(name))
        files[name] = stored.read() if name in TRAVELLING and stored.stamp else stored
    is_whole = counts is not None or not bare.internal.private
    return replace(bare, counts=counts, _files=files, _is_whole=is_whole, _private=place)


def read_json(path: Path, columns: Columns) -> Vocabulary:
    try:
        with path.open("rb") as file:
            header, slices = _parsed(file)
            check_version(path, header)
            types = {**ENTRY_SCHEMA, **_SUMS, **_own_columns(path, header, columns)}
            frames = [_as_frame(path, rows, types) for rows in slices]
    except (ValueError, RecursionError) as error:
        raise damaged(path, f"it is not JSON ({error})") from error
    return _checked(path, header, pl.concat(frames, how="diagonal_relaxed"))


def _parsed(file: BinaryIO) -> tuple[Any, Iterable[Any]]:
    """The header, and the entries in slices, since as objects they take ten times their size."""
    block = file.read(_BLOCK)
    head, opening, rest = block.partition(b'\n  "entries": [\n')
    if len(block) < _BLOCK or not rest.startswith(b'    {"id": 0, '):  # small, or laid out anew
        header = json.loads(block + file.read())
        return header, [header.pop("entries", None) if isinstance(header, dict) else None]

    def slices() -> Iterator[Any]:
        lines = rest + file.readline()
        while len(more := file.read(_BLOCK) + file.readline()) >= _BLOCK:
            yield json.loads(b"[%b]" % lines.rstrip().removesuffix(b","))
            lines = more
        yield json.loads(b"{%b%b%b" % (opening, lines, more))["entries"]

    return json.loads(head.removesuffix(b",") + b"}"), slices()


def _as_frame(path: Path, rows: Any, types: Mapping[str, Any]) -> pl.DataFrame:
    if not isinstance(rows, list) or not rows or not all(type(row) is dict for row in rows):
        raise damaged(path, "it has no list of entries")
    series = []
    for name in dict.fromkeys([*ENTRY_SCHEMA, *rows[0]]):
        kind, values = types.get(name), [row.get(name) for row in rows]
        try:
            if kind in _AS_JSON and not set(map(type, values)) <= {_AS_JSON[kind], _NONE}:
                raise TypeError(name)
            series.append(pl.Series(name, values, kind))
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
            raise damaged(path, f"an entry's {name} is of the wrong type or range") from error
    return pl.DataFrame(series)


def read_parquet(path: Path, columns: Columns) -> Vocabulary:
    stored = StoredTable(path)
    _own_columns(path, stored.header, columns)
    entries = stored.read()
    if any(entries.schema.get(name) != kind for name, kind in ENTRY_SCHEMA.items()):
        raise damaged(path, "its columns are not those of a vocabulary")
    return _checked(path, stored.header, entries)


def _own_columns(path: Path, header: Mapping[str, Any], columns: Columns) -> Mapping[str, Any]:
    """Asked first, since a later release's method may break any rule that we know."""
    if type(header.get("method")) is not str:
        raise damaged(path, "its method is missing or of the wrong type")
    try:
        return columns(header["method"])
    except ArtifactError as error:
        raise ArtifactError(f"{Place(path)}: {words_of(error)}") from None


def _checked(path: Path, header: dict[str, Any], entries: pl.DataFrame) -> Vocabulary:
    if problem := next(_problems(header, entries), None):
        raise damaged(path, problem)
    digests = header.pop("sha256", {})
    private = private_folder(path.parent) if header.pop("private", None) else None
    return Vocabulary(header, entries, _digests=digests, _private=private)


def _problems(header: Mapping[str, Any], entries: pl.DataFrame) -> Iterator[str]:
    """Each check may rely on those before it."""
    for name, kinds in _HEADER.items():
        if name not in header or type(header[name]) not in kinds:
            yield f"its {name} is missing or of the wrong type"
    files = header.get("files", [])
    if type(files) is not list or not all(map(is_inside, files)):
        yield "its list of files leads out of the folder"
    digests = header.get("sha256", dict.fromkeys(files, ""))
    if type(digests) is not dict or {*digests} != {*files}:
        yield "its sha256 does not cover its files"
    if any(entries.drop("kind").select(pl.col(set(ENTRY_SCHEMA) - {"kind"})).null_count().row(0)):
        yield "an entry lacks its id, text, count or reserved"
    if not entries["id"].equals(pl.int_range(len(entries), dtype=pl.UInt32, eager=True)):
        yield "its IDs do not run from 0 without a gap"
    if _has_repeats(entries["text"]):
        yield "two entries have the same text"
    if vocabulary_id(entries) != header["vocabulary_id"]:
        yield "its entries do not give its vocabulary_id"
    if identity(header["config"]) != header["config_id"]:
        yield "its config does not give its config_id"
    if header["max_size"] is not None and len(entries) > header["max_size"]:
        yield "it has more entries than its max_size"
    if not 0 <= header["excluded_types"] <= header["excluded_tokens"]:
        yield "its excluded_types do not fit its excluded_tokens"
    if entries["count"].cast(pl.Int128).sum() + header["excluded_tokens"] != header["total_tokens"]:
        yield "its counts and excluded_tokens do not add up to its total_tokens"


def _has_repeats(texts: pl.Series) -> bool:
    """By their hashes first, which take far less memory than a table of the texts."""
    return texts.hash().sort().n_unique() < len(texts) and texts.n_unique() < len(texts)
