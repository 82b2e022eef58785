"""For `bpe --parity`: each language's words and parallel text, and the file that keeps them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

import polars as pl
import pyarrow as pa

from vocabframe.corpus import open_corpus
from vocabframe.counts.counting import counted_apart, parts_of, summed
from vocabframe.counts.counts import Counts, NamedCounts, from_ranking, merge, with_internal
from vocabframe.errors import ConfigError, CorpusError, Flag, Place, notify
from vocabframe.learners import sampling
from vocabframe.methods.train.words import check_counts, given_counts
from vocabframe.settings import FORMAT_VERSION, ReadConfig, StrPath
from vocabframe.settings.building import MixOptions
from vocabframe.settings.training import BpeJob
from vocabframe.show.text import plural, printable, some
from vocabframe.storage.outputs import Output
from vocabframe.storage.parquet import StoredTable, damaged, write_parquet
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.vocabulary import merge_counts, rank

FILE = "parity.parquet"
_UNEQUAL = 1.2  # times the cheapest language's tokens
_SCHEMA = {"language": pl.String, "parallel": pl.Boolean, "text": pl.String, "count": pl.UInt64}


@dataclass(frozen=True)
class Languages:
    """All that the merges are learned from, which the result keeps for `verify`."""

    rows: pl.DataFrame  # `_SCHEMA`: the pre-tokens of each source, and of its parallel text
    left_out: dict[str, dict[str, int]]

    @classmethod
    def of(cls, parts: Sequence[NamedCounts], parallel: dict[str, Counts], most: int) -> Self:
        """The sources share `most` bytes evenly, and a small one leaves its rest to the others."""
        sizes = [sampling.text_size(opened()) for _, opened in parts]
        if 0 in sizes:
            raise ConfigError(f"{parts[sizes.index(0)][0]} has no text to learn from. Give some.")
        shares = [0] * len(parts)
        for done, at in enumerate(sorted(range(len(parts)), key=sizes.__getitem__)):
            shares[at] = min(sizes[at], (most - sum(shares)) // (len(parts) - done))
        rows, shared = [], list(zip((opened for _, opened in parts), shares, strict=True))
        for (opened, share), name in zip(shared, parallel, strict=True):
            for is_parallel, each in enumerate(
                (sampling.kept(opened(), share), parallel[name].frame)
            ):
                labelled = each.with_columns(language=pl.lit(name), parallel=bool(is_parallel))
                rows.append(labelled.select(*_SCHEMA))
        rest = (frame for opened, share in shared for frame in sampling.rest(opened(), share))
        return cls(pl.concat(rows), sampling.left_out(rest))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = StoredTable(Path(FILE), content)
        with stored.reporting():
            if (rows := stored.read()).schema != _SCHEMA:
                raise damaged(stored.path, "it has other columns")
            rest = stored.header["left_out"]
            return cls(rows, {"left_out": rest} if rest else {})

    def as_bytes(self) -> bytes:
        sink, rest = pa.BufferOutputStream(), self.left_out.get("left_out")
        write_parquet(sink, [self.rows], {"format_version": FORMAT_VERSION, "left_out": rest})
        return bytes(sink.getvalue())

    def problems(self, counts: Counts) -> Iterator[str]:
        """The sources' rows are a part of the counts, and with what was left out, all of them."""
        own = self.rows.filter(parallel=False).group_by("text").agg(own=pl.sum("count"))
        fits = pl.col("own") <= pl.col("count")
        found = sum(len(frame.join(own, on="text").filter(fits)) for frame in counts.batches())
        tokens = int(own["own"].sum()) + self.left_out.get("left_out", {}).get("tokens", 0)
        if (found, tokens) != (len(own), counts.total_tokens):
            yield f"{FILE} does not add up to counts.parquet."


def count_languages(
    job: BpeJob, tally: PretokenTally, output: Output
) -> tuple[Counts, Languages, list[str]]:
    """The counts of all the sources, those of each, and the identities of the parallel texts."""
    for name in ("superwords", "manifest", *MixOptions.options):
        if getattr(job, name) is not None:
            raise ConfigError(
                f"{Flag('parity')} cannot be combined with {Flag(name)}. Leave one of them out."
            )
    given = job.source if job.counts is None else job.counts
    sources = list(given) if isinstance(given, list | tuple) else [given]
    if len(sources) != len(job.parity) or len(sources) < 2:
        raise ConfigError(
            f"{Flag('parity')} has {plural(len(job.parity), 'file')} for "
            f"{plural(len(sources), 'source')}. Give two or more languages, each as one SOURCE or "
            "counts file, and for each one file, in the same order. A folder, or a glob in quotes, "
            "is one SOURCE."
        )

    def check(part: Counts, name: str) -> None:
        check_counts(tally.counted, output, part, name)
        if part.internal.counted.mix:
            raise ConfigError(f"{name} is a mix. Give the counts of each language.")

    parallel = _count_parallel(job.parity, tally, job.encoding)
    with (
        counted_apart(sources, tally, job, output)
        if given_counts(job) is None
        else nullcontext(parts_of(sources, check))
    ) as parts:
        counts = merge(parts, partial(summed, run=job))
        languages = Languages.of(parts, parallel, job.learn_from)
    inputs = sum((each.internal.inputs for each in parallel.values()), counts.internal.inputs)
    identities = [each.corpus_id for each in parallel.values()]
    return with_internal(counts, inputs=inputs), languages, identities


def _count_parallel(
    paths: Sequence[StrPath], tally: PretokenTally, encoding: str | None
) -> dict[str, Counts]:
    """Each file's pre-tokens by its name, which is published. Equal names get numbers."""
    whole = [os.path.abspath(path) for path in paths]
    names = [printable(os.path.basename(path)) for path in whole]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    found: dict[str, Counts] = {}
    for path, name in zip(paths, names, strict=True):
        if whole.count(os.path.abspath(path)) > 1:
            raise ConfigError(
                f"{Place(path)} is given twice. Put one language's files in one folder or glob."
            )
        counts = found[name] = _count_lines(Path(path), tally, encoding)
        lines, expected = counts.total_documents, next(iter(found.values())).total_documents
        if lines != expected:
            raise CorpusError(
                f"{Place(path)} has {plural(lines, 'line')}, and "
                f"{printable(os.fsdecode(paths[0]))} has {expected:,}. "
                f"Give {Flag('parity')} translations of one text, line for line."
            )
        if not counts.total_tokens:
            raise CorpusError(f"{Place(path)} has no text. Give a translation of the others.")
    return found


def _count_lines(path: Path, tally: PretokenTally, encoding: str | None) -> Counts:
    """Without the engine, which takes longer to start than such a short text takes to count."""
    corpus = open_corpus(path, ReadConfig(per_line=True, encoding=encoding))
    types = [tally.types(batch.counted()) for batch in corpus.batches(tally.cut)]
    ranked = rank(merge_counts([tally.schema.to_frame(), *types]))
    inputs = tuple(corpus.sources)
    return from_ranking(lambda: iter([ranked]), corpus.manifest(), tally.counted, inputs=inputs)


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
