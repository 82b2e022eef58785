"""`verify`: a result's files against each other, and against the corpus."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from vocabframe.artifacts import Counts, Vocabulary
from vocabframe.artifacts.loading import read_folder, read_parquet
from vocabframe.artifacts.parquet import StoredTable
from vocabframe.artifacts.result import scan_config, vocabulary_id
from vocabframe.artifacts.staging import reading_folder
from vocabframe.artifacts.table import text_table
from vocabframe.config import FORMATS, CorpusOptions, RunConfig, StrPath, VocabularyConfig, given
from vocabframe.corpus import CorpusSource, open_corpus
from vocabframe.corpus.manifest import IS_ACCEPTED
from vocabframe.counting import count_corpus, count_token_records
from vocabframe.display import plural, quote, some
from vocabframe.engine.budget import Budget
from vocabframe.engine.scanning import ScanTally
from vocabframe.engine.store import CountStore
from vocabframe.errors import ArtifactError, why
from vocabframe.inspection.sources import source_changes
from vocabframe.methods.frequency.api import from_counts
from vocabframe.validation import check_known


@dataclass(frozen=True)
class Verification:
    """True if there are no `problems`."""

    problems: tuple[str, ...]
    recounted: bool

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


def verify(
    folder: StrPath, source: CorpusSource | None = None, **options: Unpack[CorpusOptions]
) -> Verification:
    """Check a result's files. With a corpus, count it again and name what changed."""
    check_known(options, CorpusOptions.__annotations__)
    folder = Path(folder)
    if not folder.is_dir():
        raise ArtifactError(f"{folder} is not a folder. Give the one that a build wrote.")
    problems: list[str] = []
    with reading_folder(folder):
        try:
            vocabulary = read_folder(folder)
        except (ArtifactError, OSError) as error:
            missing = f"{folder / 'vocabulary.json'} cannot be read. Check the path."
            return Verification((missing if isinstance(error, OSError) else str(error),), False)
        for check in (_parquet, _table, _manifest, _counts, _further_files):
            problems += _attempt(partial(check, folder, vocabulary))
    recount = (source is not None or options.get("manifest") is not None) and not problems
    if recount:
        problems += _against_corpus(vocabulary, source, options)
    return Verification(tuple(problems), recount)


def _attempt(check: Callable[[], Iterator[str]]) -> list[str]:
    try:
        return list(check())
    except ArtifactError as error:
        return [str(error)]
    except OSError as error:
        return [f"{error.filename}: {why(error)}."]


def _parquet(folder: Path, vocabulary: Vocabulary) -> Iterator[str]:
    if Vocabulary(*read_parquet(folder / "vocabulary.parquet")) != vocabulary:
        yield "vocabulary.parquet does not hold what vocabulary.json holds."


def _table(folder: Path, vocabulary: Vocabulary) -> Iterator[str]:
    # A later Python knows more characters, and so escapes fewer.
    def plain(table: str) -> str:
        return re.sub(r"\\u\{(10[0-9A-F]{4}|[0-9A-F]{1,5})\}", lambda m: chr(int(m[1], 16)), table)

    stored = (folder / "vocabulary.txt").read_text(encoding="utf-8", errors="replace")
    if plain(stored) != plain(text_table(vocabulary.header, vocabulary.frame)):
        yield "vocabulary.txt does not show what vocabulary.json holds."


def _manifest(folder: Path, vocabulary: Vocabulary) -> Iterator[str]:
    counts = vocabulary.counts
    if counts and not StoredTable(folder / "manifest.parquet").read().equals(counts.manifest):
        yield "manifest.parquet does not list the sources that were counted."


def _counts(_: Path, vocabulary: Vocabulary) -> Iterator[str]:
    header, counts = vocabulary.header, vocabulary.counts
    if counts is None:
        yield from ["counts.parquet is missing."] if header["corpus_id"] else []
    elif header["method"] == "frequency":
        parent = None
        if "parent" in header:
            kept = vocabulary.frame.head(header["parent"]["size"])
            parent = Vocabulary({"vocabulary_id": vocabulary_id(kept)}, kept)
        if from_counts(counts, VocabularyConfig.pick(header["config"]), parent) != vocabulary:
            yield "counts.parquet and the config do not give what vocabulary.json holds."
    else:
        for _batch in counts.batches():  # reading them checks them
            pass


def _further_files(folder: Path, vocabulary: Vocabulary) -> Iterator[str]:
    header = vocabulary.header
    missing = [name for name in header.get("files", ()) if not (folder / name).is_file()]
    yield from (f"{name} is missing." for name in missing)
    if header["method"] == "harris" and not missing:
        from vocabframe.methods.harris.invariants import checked_tokenizer

        checked_tokenizer(vocabulary)


def _against_corpus(
    vocabulary: Vocabulary, source: CorpusSource | None, options: Mapping[str, Any]
) -> Iterator[str]:
    before = vocabulary.counts
    if before is None:
        yield "This vocabulary was made without a corpus, so there is none to compare."
        return
    now = _recount(vocabulary, source, _as_read(before.manifest) | given(options))
    changes = source_changes(before.manifest, now.manifest)
    yield from (f"{path}: {change}." for path, change in changes.iter_rows())
    if now.corpus_id != before.corpus_id and changes.is_empty():
        yield "The sources are the same, but not their order or number."
    total, examples = _count_changes(before, now, RunConfig.pick(options))
    if total:
        yield f"The counts of {plural(total, 'type')} differ, among them {some(examples)}."


def _as_read(manifest: pl.DataFrame) -> dict[str, Any]:
    """The options for reading that the manifest shows were used, so that they need no repeating."""
    readings = manifest.filter(IS_ACCEPTED)["reading"].drop_nulls().unique().to_list()
    words = [reading.partition(' "')[0].split() for reading in readings]
    forms = {"text" if form == "lines" else form for form, *_ in words}
    legacy = {name for _, *names in words for name in names if not name.startswith("utf")}
    fields = {tuple(map(json.loads, re.findall(r'"(?:[^"\\]|\\.)*"', r))) for r in readings} - {()}
    skipped, replaced = manifest["skipped_documents"].sum(), manifest["replacements"].sum()
    return given(
        {
            "per_line": any(form == "lines" for form, *_ in words),
            "format": forms.pop() if len(forms) == 1 and forms <= set(FORMATS) else None,
            "encoding": legacy.pop() if len(legacy) == 1 else None,
            "text_field": fields.pop() if len(fields) == 1 else None,
            "on_error": "replace" if replaced else "skip" if skipped else None,
        }
    )


def _recount(vocabulary: Vocabulary, source: Any, options: Any) -> Counts:
    method, config = vocabulary.header["method"], vocabulary.header["config"]
    if method == "harris":
        from vocabframe.methods.harris import api as morphemes

        return morphemes.recount(vocabulary, source, options)
    if method == "trim":
        from vocabframe.methods.trim import api as trimming

        return trimming.recount(vocabulary, source, options)
    documents = config.get("documents", False)
    if config["scanner"] == "records":
        records = source[0] if isinstance(source, list) else source
        return count_token_records(records, config["drop_kind"], documents, RunConfig.pick(options))
    return count_corpus(
        open_corpus(source, options),
        ScanTally(scan_config(vocabulary), documents),
        RunConfig.pick(options),
    )


def _count_changes(before: Counts, now: Counts, run: RunConfig) -> tuple[int, list[str]]:
    """How many types have another count, and those that moved most."""
    store, zero = CountStore(Budget.of(run)), pl.lit(0, pl.UInt64)
    for frame in before.batches():
        store.add(frame.select("text", was="count", now=zero))
    for frame in now.batches():
        store.add(frame.select("text", was=zero, now="count"))
    moved = pl.max_horizontal("was", "now") - pl.min_horizontal("was", "now")
    total, largest = 0, []
    for part in store.parts():
        changed = part.filter(moved > 0)
        total += len(changed)
        largest.append(changed.sort(moved, "text", descending=[True, False]).head(5))
    rows = pl.concat(largest).sort(moved, "text", descending=[True, False]).head(5).rows()
    return total, [f"{quote(text)} ({was:,} to {now:,})" for text, was, now in rows]
