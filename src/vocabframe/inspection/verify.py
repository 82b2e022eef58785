"""`verify`: a result's files against each other, and against the corpus."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from vocabframe.corpus import as_recorded, open_corpus
from vocabframe.corpus.find.paths import GoneError
from vocabframe.corpus.manifest import IS_ACCEPTED, new_paths, source_changes
from vocabframe.counts.counts import Counts, by_weight
from vocabframe.engine.budget import Budget
from vocabframe.engine.store import CountStore
from vocabframe.errors import ArtifactError, ConfigError, CorpusError, Place, system_reason
from vocabframe.inspection.figures import side_by_side
from vocabframe.methods import checked, columns_of, method_of
from vocabframe.result import Vocabulary
from vocabframe.result.extra_files import is_as_written, not_as_written
from vocabframe.result.loading import read_folder, read_parquet
from vocabframe.result.result import needed_counts
from vocabframe.result.writing import text_table
from vocabframe.settings import RunConfig
from vocabframe.settings.building import BuildJob
from vocabframe.settings.inspecting import VerifyJob
from vocabframe.settings.jobs import takes
from vocabframe.show.text import plural, quote, some
from vocabframe.storage.outputs import header_in, holds_counts
from vocabframe.storage.parquet import StoredTable
from vocabframe.storage.private import MARKER, PRIVATE_FILES, belongs, marker_in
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
        entries = len(StoredTable(folder / "vocabulary.parquet"))
        Budget.of(job).require_entries(entries)
    problems: list[str] = []
    with reading_folder(folder):
        try:
            vocabulary = checked(read_folder(folder, columns_of, job.private), folder)
        except (ArtifactError, OSError) as error:
            missing = f"{folder / 'vocabulary.json'} cannot be read. Check the path."
            return Verification((missing if isinstance(error, OSError) else str(error),), False)
        for check in (_parquet, _table, _manifest, _counts):
            problems += _attempt(partial(check, folder, vocabulary))
        damage = _attempt(partial(_extra_files, folder, vocabulary))
        problems += damage or _attempt(method_of(vocabulary).verify)
    has_counts = vocabulary.counts is not None or not vocabulary.header["corpus_id"]
    recount = (job.source is not None or job.manifest is not None) and not problems
    if recount:
        problems += _against_corpus(vocabulary, job)
    return Verification(tuple(dict.fromkeys(problems)), recount, has_counts)


def _attempt(check: Callable[[], Iterator[str]]) -> list[str]:
    try:
        return list(check())
    except (ArtifactError, ConfigError) as error:
        return [str(error)]
    except OSError as error:
        return [f"{error.filename}: {system_reason(error)}."]


def _parquet(folder: Path, vocabulary: Vocabulary) -> Iterator[str]:
    stored = read_parquet(folder / "vocabulary.parquet", columns_of)
    if stored != vocabulary or stored.internal.digests != vocabulary.internal.digests:
        yield "vocabulary.parquet does not hold what vocabulary.json holds."


def _table(folder: Path, vocabulary: Vocabulary) -> Iterator[str]:
    # A later Python knows more characters, and so escapes fewer. Padding is no content.
    def plain(table: str) -> str:
        table = re.sub(" +", " ", table)
        return re.sub(r"\\u\{(10[0-9A-F]{4}|[0-9A-F]{1,5})\}", lambda m: chr(int(m[1], 16)), table)

    parts = text_table(vocabulary.header, vocabulary.frame)
    with (folder / "vocabulary.txt").open(encoding="utf-8", errors="replace") as file:
        pairs = ((part, "".join(islice(file, part.count("\n")))) for part in parts)
        if any(a != b and plain(a) != plain(b) for a, b in pairs) or file.read(1):
            yield "vocabulary.txt does not show what vocabulary.json holds."


def _manifest(folder: Path, vocabulary: Vocabulary) -> Iterator[str]:
    counts, home = vocabulary.counts, vocabulary.internal.private or folder
    if counts and not StoredTable(home / "manifest.parquet").read().equals(counts.manifest):
        yield "manifest.parquet does not list the sources that were counted."


def _counts(folder: Path, vocabulary: Vocabulary) -> Iterator[str]:
    header, counts = vocabulary.header, vocabulary.counts
    if counts is None:
        private = vocabulary.internal.private
        if private and marker_in(private) and not belongs(private, header):
            yield f"{private} belongs to another result."
        elif private and holds_counts(private / "counts.parquet") and not marker_in(private):
            yield f"{private / MARKER} is missing or damaged."
        elif header["corpus_id"] and (
            marker_in(private) if private else "private" not in header_in(folder)
        ):
            yield "counts.parquet is missing."
        return
    if any(header["config"].get(name, value) != value for name, value in counts.settings.items()):
        yield "counts.parquet was made under other settings than vocabulary.json's."
    for _batch in counts.batches():  # reading them checks them
        pass


def _extra_files(folder: Path, vocabulary: Vocabulary) -> Iterator[str]:
    for name in vocabulary.internal.files:
        if name in PRIVATE_FILES and vocabulary.counts is None:
            continue
        home = vocabulary.internal.private if name in PRIVATE_FILES else None
        path, sha256 = (home or folder) / name, vocabulary.internal.digests.get(name)
        if not path.is_file():
            yield f"{name} is missing."
        elif sha256 and not is_as_written(name, path, sha256):
            yield not_as_written(name)


def _against_corpus(vocabulary: Vocabulary, job: VerifyJob) -> Iterator[str]:
    if not vocabulary.header["corpus_id"]:
        yield "This vocabulary was made without a corpus, so there is none to compare."
        return
    before = needed_counts(vocabulary, "Comparing with the corpus")
    again = BuildJob.of({**(before.internal.read or options_shown(before.manifest)), **job.given})
    try:
        with as_recorded(before.manifest):
            now = method_of(vocabulary).recount(again)
    except GoneError as error:
        yield from (f"{path}: removed." for path in error.paths)
        return
    except CorpusError as error:  # a new file need not be readable as the others were
        if error.file not in (added := _added(before, again)):
            raise
        yield from (f"{path}: added." for path in added)
        return
    changes = source_changes(before.manifest, now.manifest)
    yield from (f"{path}: {change}." for path, change in changes.iter_rows())
    if now.corpus_id != before.corpus_id and changes.is_empty():
        yield "The sources are the same, but not their order or number."
    total, examples = _count_changes(before, now, run := job.part(RunConfig))
    if total:
        yield f"The counts of {plural(total, 'type')} differ, among them {some(examples)}."
    elif before.internal.counted.mix and _count_changes(by_weight(before), by_weight(now), run)[0]:
        yield "The weighted counts differ: the sources fall into other parts than they did."
    elif (
        before.internal.groups
        and now.corpus_id == before.corpus_id
        and _groups_differ(before, now, run)
    ):
        yield "The counts by group differ, though their sums do not."


def _added(before: Counts, job: BuildJob) -> list[str]:
    with as_recorded(before.manifest):
        sources = open_corpus(job.source, job, job.manifest).sources
    found = [each.path for each in sources if not each.ignored]
    return new_paths(before.manifest["path"].to_list(), found)


def _groups_differ(before: Counts, now: Counts, run: RunConfig) -> bool:
    """Sources that were only moved are the groups that they were."""
    old, new = (each.manifest.filter(IS_ACCEPTED)["path"] for each in (before, now))
    moved = dict(zip(new, old, strict=True)) if "by_source" in before.settings else {}
    store, zero = CountStore(Budget.of(run)), pl.lit(0, pl.UInt64)
    group = current_groups(pl.col("group"))
    for rows in before.internal.rows():
        store.add(rows.select(group, "text", was="count", now=zero))
    for rows in now.internal.rows():
        store.add(rows.select(group.replace(moved), "text", was=zero, now="count"))
    return any((part["was"] != part["now"]).any() for part in store.parts())


def _count_changes(before: Counts, now: Counts, run: RunConfig) -> tuple[int, list[str]]:
    """How many types have another count, and those that moved most."""
    moved = pl.max_horizontal("was", "now") - pl.min_horizontal("was", "now")
    total, largest = 0, []
    for part in side_by_side(before, now, run):
        changed = part.filter(moved > 0)
        total += len(changed)
        largest.append(changed.sort(moved, "text", descending=[True, False]).head(5))
    rows = pl.concat(largest).sort(moved, "text", descending=[True, False]).head(5).rows()
    return total, [f"{quote(text)} ({was:,} to {now:,})" for text, was, now in rows]
