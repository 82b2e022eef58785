"""Runs and sums up the commands that train a tokenizer."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import polars as pl

import vocabframe as vf
from vocabframe.cli.building import corpus_summary, vocabulary_summary
from vocabframe.cli.console import Console
from vocabframe.counts.counts import Counts
from vocabframe.methods.train.slabs import spelled_bytes
from vocabframe.result import Vocabulary
from vocabframe.settings.jobs import call
from vocabframe.settings.training import TrainingJob
from vocabframe.show.tables import number, table
from vocabframe.show.text import byte_size, plural


def _run(
    train: Callable[..., Vocabulary],
    job: TrainingJob,
    console: Console,
    slab: str | None = None,
    notes: Sequence[str] = (),
) -> None:
    """`slab` is that of the learned entries, for a tokenizer over bytes."""
    vocabulary = call(train, job)
    counts, entries = cast(Counts, vocabulary.counts), vocabulary.frame
    read, lines = corpus_summary(counts)
    facts, written = vocabulary_summary(vocabulary, job.out, job.private)
    tokens = plural(facts["total_tokens"], "token")
    if slab:
        found = facts[f"{slab}s"] = len(entries.filter(slab=slab))
        ratio = spelled_bytes(entries) / facts["total_tokens"] if facts["total_tokens"] else None
        facts["bytes_per_token"] = ratio
        fit = f": the corpus is {tokens} of {ratio:.2f} bytes each" if ratio else ""
        lines.append(f"Learned {plural(found, slab)}{fit}.")
    else:
        found = facts["learned"] = len(entries.remove(pl.col("slab").is_in(["kept", "byte"])))
        fit = f"the corpus's {plural(counts.total_tokens, 'word')} are {tokens}"
        lines.append(f"Learned {plural(found, 'entry', 'entries')}: {fit}.")
    lines += _details(facts, entries, "pre-token" if slab else "word")
    console.show(read | facts, "\n".join([*lines, *notes, *written]))


_NO_WEIGHTS = "No weights are written: the entries are new, so a model must be trained for them."
bpe = partial(_run, vf.bpe, slab="merge")
harris = partial(_run, vf.harris, slab="segment")
unigram = partial(_run, vf.unigram)
wordpiece = partial(_run, vf.wordpiece)
retrain = partial(_run, vf.retrain, notes=[_NO_WEIGHTS])


def _details(header: dict[str, Any], entries: pl.DataFrame, unit: str) -> list[str]:
    lines = []
    if unknown := header.get("unknown_tokens"):
        lines.append(f"  {unknown:,} of them the unknown token")
    if rest := header.get("left_out"):
        lines.append(
            f"  --learn-from left out {plural(rest['types'], f'distinct {unit}')} "
            f"({byte_size(rest['bytes'])}), each with a count of {rest['count']:,} or less"
        )
    if sample := header.get("sample"):
        lines.append(f"  the last {len(entries.filter(stage='superword')):,} could cross spaces")
        if rest := sample["of_bytes"] - sample["bytes"]:
            lines.append(
                f"  --learn-from left {byte_size(rest)} of distinct phrases out of that stage, "
                f"which saw an even sample of {byte_size(sample['bytes'])}"
            )
    if languages := header.get("languages"):
        costs = pl.DataFrame(languages).with_columns(ratio=pl.col("tokens") / pl.min("tokens"))
        names, ratio = (
            ["merges", "tokens", "ratio", "language"],
            ("to the cheapest", "{:.3f}".format),
        )
        lines += table(costs, names, tokens=("parallel tokens", number), ratio=ratio)
    return lines
