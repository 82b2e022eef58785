"""For `bpe --parity`: each language's words and parallel text, and the file that keeps them."""

import os
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from vocabframe.counts.counting import count_corpus, counted_apart, parts_of
from vocabframe.counts.counts import Counts, NamedCounts, merge, with_internal
from vocabframe.errors import ConfigError, CorpusError, Flag, Place, notify
from vocabframe.learners import sampling
from vocabframe.methods.train.words import check_counts, given_counts
from vocabframe.settings import FORMAT_VERSION
from vocabframe.settings.building import MixOptions
from vocabframe.settings.jobs import ReadingJob
from vocabframe.settings.training import BpeJob
from vocabframe.show.text import plural, printable, some
from vocabframe.storage.outputs import Output
from vocabframe.storage.parquet import StoredTable, write_parquet
from vocabframe.tokenizer.pretokens import PretokenTally

FILE = "parity.parquet"  # all that the merges are learned from, which a result keeps for `verify`
_UNEQUAL = 1.2  # times the cheapest language's tokens


def count_languages(
    job: BpeJob, tally: PretokenTally, output: Output
) -> tuple[Counts, bytes, list[str]]:
    """The counts of all the sources, `FILE`, and the identities of the parallel texts."""
    for name in ("superwords", "manifest", *MixOptions.options):
        if getattr(job, name) is not None:
            raise ConfigError(f"{Flag('parity')} cannot be combined with {Flag(name)}. Give one.")
    given = job.source if job.counts is None else job.counts
    files = {os.path.abspath(path) for path in job.parity}
    sources = list(given) if isinstance(given, list | tuple) else [given]
    if not 2 <= len(sources) == len(job.parity) == len(files):
        raise ConfigError(
            f"{Flag('parity')} has {plural(len(files), 'distinct file')} for "
            f"{plural(len(sources), 'source')}. Give two or more languages, each as one SOURCE or "
            "counts file, and for each one file, in the same order. A folder, or a glob in quotes, "
            "is one SOURCE."
        )

    def check(part: Counts, name: str) -> None:
        check_counts(tally.counted, output, part, name)
        if part.internal.counted.mix:
            raise ConfigError(f"{name} is a mix. Give the counts of each language.")

    parallel = _count_parallel(job, tally)
    is_counted = given_counts(job) is not None
    parts = parts_of(sources, check) if is_counted else counted_apart(sources, tally, job, output)
    counts, content = merge(parts, job), _written(parts, parallel, job.learn_from)
    inputs = sum((each.internal.inputs for each in parallel.values()), counts.internal.inputs)
    identities = [each.corpus_id for each in parallel.values()]
    return with_internal(counts, inputs=inputs), content, identities


def _count_parallel(job: BpeJob, tally: PretokenTally) -> dict[str, Counts]:
    """Each file's pre-tokens by its name, which is published. Equal names get numbers."""
    names = [printable(os.path.basename(os.path.abspath(path))) for path in job.parity]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    by_line = ReadingJob.of({"per_line": True, "encoding": job.encoding})
    found = [count_corpus(Path(path), tally, by_line) for path in job.parity]
    for path, counts in zip(job.parity, found, strict=True):
        lines, expected = counts.total_documents, found[0].total_documents
        if lines != expected or not counts.total_tokens:
            has = plural(lines, "line") if counts.total_tokens else "no text"
            raise CorpusError(
                f"{Place(path)} has {has}, and the first file has {plural(expected, 'line')}. "
                f"Give {Flag('parity')} translations of one text, line for line."
            )
    return dict(zip(names, found, strict=True))


def _written(parts: Sequence[NamedCounts], parallel: dict[str, Counts], most: int) -> bytes:
    """The sources share `most` bytes evenly, and a small one leaves its rest to the others."""
    sizes = [sampling.text_size(opened()) for _, opened in parts]
    if 0 in sizes:
        raise ConfigError(f"{parts[sizes.index(0)][0]} has no text to learn from. Give some.")
    shares = [0] * len(parts)
    for done, at in enumerate(sorted(range(len(parts)), key=sizes.__getitem__)):
        shares[at] = min(sizes[at], (most - sum(shares)) // (len(parts) - done))
    languages = list(zip(parallel, (opened for _, opened in parts), shares, strict=True))
    rows = (
        frame.select(language=pl.lit(name), parallel=at == 1, text="text", count="count")
        for name, opened, share in languages
        for at, frame in enumerate([sampling.kept(opened(), share), parallel[name].frame])
    )
    rest = (frame for _, opened, share in languages for frame in sampling.rest(opened(), share))
    header = {"format_version": FORMAT_VERSION, "left_out": None, **sampling.left_out(rest)}
    write_parquet(sink := pa.BufferOutputStream(), rows, header)
    return bytes(sink.getvalue())


def read_languages(content: bytes) -> tuple[pl.DataFrame, dict[str, dict[str, int]]]:
    """The pre-tokens (language, parallel, text, count), and what was left out of the sources'."""
    stored = StoredTable(Path(FILE), content)
    return stored.read(), {"left_out": rest} if (rest := stored.header["left_out"]) else {}


def warn_of_gaps(languages: list[dict[str, Any]]) -> None:
    cheapest, *_, dearest = sorted(languages, key=itemgetter("tokens"))
    if spent := [each["language"] for each in languages if each["ran_out"]]:
        notify("small_corpus", f"no pair was left to merge for {some(spent)}; give it more text")
    if (ratio := dearest["tokens"] / cheapest["tokens"]) > _UNEQUAL:
        notify(
            "unequal_costs",
            f"{dearest['language']} still takes {ratio:.2f} times the tokens of "
            f"{cheapest['language']}; check that the {Flag('parity')} files are in the order of "
            f"the sources, or raise {Flag('max_size')}",
        )
