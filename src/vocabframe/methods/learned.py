"""What the methods share that learn a tokenizer over bytes from counts of pre-tokens."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

import polars as pl

from vocabframe.counts.counting import add_counts, count_sources
from vocabframe.counts.counts import Counts, differences
from vocabframe.engine import Tally
from vocabframe.errors import ConfigError, Flag
from vocabframe.learners import slabs
from vocabframe.methods.tokenized import TokenizerMethod
from vocabframe.result import Vocabulary, make_vocabulary
from vocabframe.settings.building import LearningJob
from vocabframe.settings.counted import CountKind
from vocabframe.settings.jobs import CorpusJob
from vocabframe.storage.outputs import Output, files_named
from vocabframe.tokenizer.codec import ByteCodec
from vocabframe.tokenizer.markers import Markers
from vocabframe.tokenizer.pretokens import PretokenTally, tell_of_cut_words
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.splits import Split


def output_folder(job: LearningJob, *extra_files: str) -> Output:
    return Output.folder(job.out, job.force, [*slabs.FILES, *extra_files], files_named(*job.files))


def counts_for(
    job: CorpusJob, tally: Tally, output: Output, check: Callable[[Counts, str], None]
) -> Counts:
    """Count the job's corpus, or open its counts, which `check` sees with their names."""
    options = job.given
    source, counts = options.get("source"), options.get("counts")
    if counts is None and not isinstance(source, Counts):
        return count_sources(source, tally, job, output)
    if isinstance(source, Counts) and counts is None:
        source, counts = None, source
    if counts is None or source is not None or options.get("manifest") is not None:
        raise ConfigError(f"Give one of: sources (or {Flag('manifest')}), {Flag('counts')}.")

    def checked(part: Counts, name: str) -> None:
        output.check(part.internal.inputs)
        check(part, name)

    return add_counts(counts, job, checked)


def pretoken_counts(job: LearningJob, output: Output, rule: type[Split] = Split) -> Counts:
    """Counts that are given have their own rule for splitting."""
    check = partial(check_split, job, rule)
    counts = counts_for(job, PretokenTally(rule.pick(job.given)), output, check)
    if rule is Split:
        tell_of_cut_words(counts, split_of(counts))
    return counts


def check_split(job: LearningJob, rule: type[Split], part: Counts, name: str) -> None:
    if type(split := split_of(part, name)) is not rule:
        held = "phrases, which serve only" if rule is Split else "words, which do not suffice for"
        raise ConfigError(
            f"{name} has counts of {held} {Flag('superwords')}. Give the corpus itself."
        )
    made = split.as_json()
    if changes := differences(made, rule.pick(made | job.given).as_json()):
        raise ConfigError(
            f"{name} was split otherwise than is asked for now ({changes}). "
            f"Leave out {Flag('split')} and {Flag('digits')}, or count again."
        )


def split_of(counts: Counts, name: str = "The table of counts") -> Split:
    if counts.internal.counted.kind is not CountKind.PRETOKENS:
        raise ConfigError(
            f"{name} is not of pre-tokens. "
            f"Count again with {Flag('split')}, or give the corpus itself."
        )
    return Split.from_json(counts.internal.counted.rules)


def learned_vocabulary(
    method: str,
    entries: pl.DataFrame,
    model: Mapping[str, Any],
    counts: Counts,
    *,
    config: Mapping[str, Any],
    ordering: str,
    max_size: int,
    header: Mapping[str, Any] | None = None,
    extra_files: Mapping[str, bytes] | None = None,
) -> Vocabulary:
    """`config` is the method's own, with that of its markers."""
    files = slabs.tokenizer_files(model, split_of(counts), Markers.from_json(config))
    return make_vocabulary(
        method,
        entries,
        config={**counts.settings, **config},
        ordering=ordering,
        max_size=max_size,
        counts=counts,
        header={
            "excluded_types": 0,  # bytes spell whatever longer entries do not
            "excluded_tokens": 0,
            "total_tokens": int(entries["count"].sum()),
            "tokenizer_sha256": hashlib.sha256(files["tokenizer.json"]).hexdigest(),
            **(header or {}),
        },
        files={**files, **(extra_files or {})},
    )


class LearnedMethod(TokenizerMethod):
    columns: ClassVar[Mapping[str, Any]] = {"bytes": pl.String, "slab": pl.String}

    @property
    def split(self) -> Split:
        return Split.from_json(self.vocabulary.header["config"])

    def tally(self) -> PretokenTally:
        return PretokenTally(self.split)

    def codec(self) -> ByteCodec:
        spec = self.spec.with_markers_as_text()
        return ByteCodec(spec, self.vocabulary, self.tally())

    def tokenizer_settings(self) -> Mapping[str, Any]:
        return slabs.settings(Markers.from_json(self.vocabulary.header["config"]))

    def mismatches(self, spec: TokenizerSpec) -> Iterator[str]:
        # A checkout on Windows may have changed the line ends, which does no harm.
        content = spec.text.replace("\r\n", "\n").encode()
        if hashlib.sha256(content).hexdigest() != self.vocabulary.header.get("tokenizer_sha256"):
            yield "tokenizer.json is not the one that vocabulary.json names."

    def introduction(self) -> Iterator[str]:
        yield "It leaves nothing out: single bytes spell whatever longer entries do not."
