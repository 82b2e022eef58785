"""`verify`: a result's files against each other, and against the corpus."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from vocabframe.corpus import as_recorded
from vocabframe.corpus.find.paths import GoneError
from vocabframe.corpus.manifest import IS_ACCEPTED, source_changes
from vocabframe.counts.counts import Counts, by_weight, with_internal
from vocabframe.engine.budget import Budget
from vocabframe.errors import ArtifactError, ConfigError, Place, system_reason
from vocabframe.inspection.figures import side_by_side
from vocabframe.methods import checked, columns_of, method_of
from vocabframe.result import Vocabulary
from vocabframe.result.extra_files import is_as_written, not_as_written
from vocabframe.result.loading import read_file, read_folder
from vocabframe.result.result import needed_counts
from vocabframe.result.writing import text_table
from vocabframe.settings import RunConfig
from vocabframe.settings.inspecting import VerifyJob
from vocabframe.settings.jobs import takes
from vocabframe.show.text import plural, quote, some, unescape
from vocabframe.storage.parquet import StoredTable
from vocabframe.storage.private import MARKER, PRIVATE_FILES
from vocabframe.storage.staging import reading_folder
from vocabframe.stored import current_groups, options_shown


@dataclass(frozen=True)
class Verification:
    """True if there are no `problems`."""

    problems: tuple[str, ...]
    recounted: bool
    has_counts: bool = True  # if not, a tokenizer was checked without its private folder

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


@takes(VerifyJob)
def verify(job: VerifyJob) -> Verification:
    """Check a result's files. With a corpus, count it again and name what changed."""
    folder = Path(job.folder)
    if not folder.is_dir():
        raise ArtifactError(f"{Place(folder)} is not a folder. Give the one that a build wrote.")
    with suppress(ArtifactError):  # damage is reported below
        Budget.of(job).require_entries(len(StoredTable(folder / "vocabulary.parquet")))
    with reading_folder(folder):
        try:
            vocabulary = checked(read_folder(folder, columns_of, job.private), folder)
        except ArtifactError as error:
            return Verification((str(error),), False)
        problems = _attempt(_parquet(folder, vocabulary)) + _attempt(_table(folder, vocabulary))
        if vocabulary.counts or job.private != "none":
            problems += _attempt(_counts(folder, vocabulary))
        problems += _attempt(_extra_files(folder, vocabulary))
    has_counts = vocabulary.counts is not None or not vocabulary.header["corpus_id"]
    recount = (job.source is not None or job.manifest is not None) and not problems
    if recount:
        problems += _against_corpus(vocabulary, job)
    return Verification(tuple(dict.fromkeys(problems)), recount, has_counts)


def _attempt(problems: Iterator[str]) -> list[str]:
    try:
        return list(problems)
    except (ArtifactError, ConfigError) as error:
        return [str(error)]
    except OSError as error:
        return [f"{error.filename}: {system_reason(error)}."]


def _parquet(folder: Path, vocabulary: Vocabulary) -> Iterator[str]:
    stored, _ = read_file(folder / "vocabulary.parquet", columns_of)
    if stored != vocabulary or stored.internal.digests != vocabulary.internal.digests:
        yield "vocabulary.parquet does not hold what vocabulary.json holds."


def _table(folder: Path, vocabulary: Vocabulary) -> Iterator[str]:
    # A later Python knows more characters, and so escapes fewer. Padding is no content.
    def plain(table: str) -> str:
        return unescape(re.sub(" +", " ", table))

    parts = text_table(vocabulary.header, vocabulary.frame)
    with (folder / "vocabulary.txt").open(encoding="utf-8", errors="replace") as file:
        pairs = ((part, "".join(islice(file, part.count("\n")))) for part in parts)
        if any(a != b and plain(a) != plain(b) for a, b in pairs) or file.read(1):
            yield "vocabulary.txt does not show what vocabulary.json holds."


def _counts(folder: Path, vocabulary: Vocabulary) -> Iterator[str]:
    header, counts, private = vocabulary.header, vocabulary.counts, vocabulary.internal.private
    if counts is None:
        if private and any((private / name).exists() for name in (MARKER, "counts.parquet")):
            yield f"{private} belongs to another result, or lacks its {MARKER} or counts.parquet."
        elif header["corpus_id"] and not private:
            yield "counts.parquet is missing."
        return
    if not StoredTable((private or folder) / "manifest.parquet").read().equals(counts.manifest):
        yield "manifest.parquet does not list the sources that were counted."
    if any(header["config"].get(name, value) != value for name, value in counts.settings.items()):
        yield "counts.parquet was made under other settings than vocabulary.json's."
    for _batch in counts.batches():  # reading them checks them
        pass


def _extra_files(folder: Path, vocabulary: Vocabulary) -> Iterator[str]:
    """Only if they are as they were written is the method asked about their content."""
    internal, problems = vocabulary.internal, []
    for name in (n for n in internal.files if vocabulary.counts or n not in PRIVATE_FILES):
        home = internal.private if name in PRIVATE_FILES else None
        path, sha256 = (home or folder) / name, internal.digests.get(name)
        if not path.is_file():
            problems.append(f"{name} is missing.")
        elif sha256 and not is_as_written(name, path, sha256):
            problems.append(not_as_written(name))
    yield from problems or method_of(vocabulary).verify()


def _against_corpus(vocabulary: Vocabulary, job: VerifyJob) -> Iterator[str]:
    before = needed_counts(vocabulary, "Comparing with the corpus")
    again = job.as_build(before.internal.read or options_shown(before.manifest))
    try:
        with as_recorded(before.manifest):
            now = method_of(vocabulary).recount(again)
    except GoneError as error:
        yield from (f"{path}: removed." for path in error.paths)
        return
    changes = source_changes(before.manifest, now.manifest)
    yield from (f"{path}: {change}." for path, change in changes.iter_rows())
    if now.corpus_id != before.corpus_id and changes.is_empty():
        yield "The sources are the same, but not their order or number."
    pairs = {"counts": (before, now)}
    if before.internal.counted.mix:
        pairs["weighted counts"] = by_weight(before), by_weight(now)
    if before.internal.groups and now.corpus_id == before.corpus_id:
        old, new = (each.manifest.filter(IS_ACCEPTED)["path"] for each in (before, now))
        moved = dict(zip(new, old, strict=True)) if "by_source" in before.settings else {}
        group = pl.col("group")  # sources that were only moved are the groups that they were
        pairs["counts by group"] = (
            _by(before, current_groups(group)),
            _by(now, group.replace(moved)),
        )
    for name, pair in pairs.items():
        if changed := _changed_types(*pair, job.part(RunConfig)):
            yield f"The {name} of {changed}."
            return


def _by(counts: Counts, group: pl.Expr) -> Counts:
    """With a type for each text in each group."""
    text = pl.format("{}/{}", group.fill_null(""), "text").alias("text")
    rows = counts.internal.rows
    return with_internal(counts, ranking=lambda: (each.select(text, "count") for each in rows()))


def _changed_types(before: Counts, now: Counts, run: RunConfig) -> str:
    """How many types have another count, and those that moved most. Empty if none has."""
    moved = pl.max_horizontal("was", "now") - pl.min_horizontal("was", "now")
    total, largest = 0, []
    for part in side_by_side(before, now, run):
        changed = part.filter(moved > 0)
        total += len(changed)
        largest.append(changed.sort(moved, "text", descending=[True, False]).head(5))
    rows = pl.concat(largest).sort(moved, "text", descending=[True, False]).head(5).rows()
    examples = some([f"{quote(text)} ({was:,} to {now:,})" for text, was, now in rows])
    return f"{plural(total, 'type')} differ, among them {examples}" if total else ""
