"""Opens a stored result, trusting nothing in it."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from io import BufferedReader
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import polars as pl

from vocabframe.counts.counts import open_counts
from vocabframe.errors import ArtifactError, Flag, Place, system_reason
from vocabframe.result.extra_files import TRAVELLING, StoredFile
from vocabframe.result.result import ENTRY_SCHEMA, Vocabulary, vocabulary_id
from vocabframe.result.writing import SLICE
from vocabframe.settings import StrPath, identity
from vocabframe.storage.outputs import files_named
from vocabframe.storage.parquet import StoredTable, check_version, damaged
from vocabframe.storage.private import PRIVATE_FILES, belongs, find_private, header_in
from vocabframe.storage.staging import Content, is_inside, reading_folder

_NONE = type(None)
_HEADER: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("method", "vocabulary_id", "config_id", "ordering"), (str,)),
    **dict.fromkeys(("excluded_types", "excluded_tokens", "total_tokens"), (int,)),
    **{"corpus_id": (str, _NONE), "config": (dict,), "max_size": (int, _NONE)},
}
_SUMS = {"documents": pl.UInt64, "weighted": pl.UInt64}

# From a method's name to its own columns' types. It is asked first, and refuses a later
# release's method, which may break any rule that we know.
Columns = Callable[[str], Mapping[str, Any]]


def is_result(path: Path) -> bool:
    """Whether a path names a vocabulary of ours, sound or not, and no tokenizer or corpus."""
    ours = ("vocabulary.json", "vocabulary.parquet")
    if not path.is_dir():
        return path.name in ours
    return bool(header_in(path)) or all((path / name).exists() for name in ours)


def read_result(path: Path, columns: Columns, private: StrPath | None = None) -> Vocabulary:
    """A folder, or one file of it. The checks that differ by method are the caller's."""
    if path.is_dir():
        with reading_folder(path):
            return read_folder(path, columns, private)
    return replace(read_file(path, columns)[0], _inputs=files_named(path, renewable=True))


def read_folder(folder: Path, columns: Columns, private: StrPath | None = None) -> Vocabulary:
    bare, is_split = read_file(folder / "vocabulary.json", columns)
    header, counts = bare.internal.header, None
    place = find_private(folder, private) if is_split else None
    home = place if place and belongs(place, header) else None if is_split else folder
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
    return replace(bare, counts=counts, _files=files, _private=place)


def read_file(path: Path, columns: Columns) -> tuple[Vocabulary, bool]:
    """The header and entries in JSON or Parquet, and whether they have a private folder."""
    if path.suffix == ".parquet":
        stored = StoredTable(path)
        columns(str(stored.header.get("method")))
        header, entries = stored.header, stored.read()
    else:
        header, entries = _read_json(path, columns)
    if problem := next(_problems(header, entries), None):
        raise damaged(path, problem)
    digests, is_split = header.pop("sha256", {}), bool(header.pop("private", None))
    return Vocabulary(header, entries, _digests=digests), is_split


def _read_json(path: Path, columns: Columns) -> tuple[dict[str, Any], pl.DataFrame]:
    try:
        with path.open("rb") as file:
            header, slices = _parsed(file)
            check_version(path, header)
            types = {**ENTRY_SCHEMA, **_SUMS, **columns(str(header.get("method")))}
            frames = []
            for lines in slices:
                names = json.loads(lines.partition(b"\n")[0])
                known = {name: types[name] for name in names if name in types}
                frames.append(pl.read_ndjson(lines, schema_overrides=known))
        return header, pl.concat(frames, how="vertical_relaxed")
    except OSError as error:
        advice = "Give the folder that a build wrote."
        raise ArtifactError(f"{Place(path)}: {system_reason(error)}. {advice}") from error
    except (ValueError, TypeError, RecursionError, pl.exceptions.PolarsError) as error:
        raise damaged(path, f"it is not JSON with a vocabulary's entries ({error})") from error


def _parsed(file: BufferedReader) -> tuple[Any, Iterator[bytes]]:
    """The header, and slices of the entries as JSON Lines. As objects they are ten times larger."""
    head = b"".join(takewhile(b'  "entries": [\n'.__ne__, file))
    if not file.peek().startswith(b'    {"id": 0, '):  # another program laid it out anew
        file.seek(0)
        header = dict(json.load(file))
        return header, iter(["\n".join(map(json.dumps, header.pop("entries", ()))).encode()])

    def slices() -> Iterator[bytes]:
        lines = takewhile(b"  ]\n".__ne__, file)
        while (block := b"".join(islice(lines, SLICE))) and b"}\n " not in block:
            yield block.replace(b"},\n", b"}\n")
        if block or file.read().strip() != b"}":
            raise ValueError("a comma or a bracket is missing")

    return json.loads(head.removesuffix(b",\n") + b"}"), slices()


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
    if any(entries.schema.get(name) != kind for name, kind in ENTRY_SCHEMA.items()):
        yield "its columns are not those of a vocabulary"
    if any(entries[name].has_nulls() for name in ENTRY_SCHEMA if name != "kind"):
        yield "an entry lacks its id, text, count or reserved"
    if not entries["id"].equals(pl.int_range(len(entries), dtype=pl.UInt32, eager=True)):
        yield "its IDs do not run from 0 without a gap"
    texts = entries["text"]  # their hashes first, which take far less memory than a table of them
    if texts.hash().sort().n_unique() < len(texts) and texts.n_unique() < len(texts):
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
