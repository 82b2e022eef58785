"""Runs and sums up the commands that learn entries for a pipeline."""

from typing import Any, cast

import vocabframe as vf
from vocabframe.cli.building import corpus_summary, vocabulary_summary
from vocabframe.cli.console import Console, need_corpus
from vocabframe.counts.counts import Counts
from vocabframe.settings.jobs import call
from vocabframe.settings.retraining import RetrainJob, UnigramJob, WordpieceJob, WordsJob
from vocabframe.show.text import byte_size, plural


def retrain(job: RetrainJob, console: Console) -> None:
    note = "No weights are written: the entries are new, so a model must be trained for them."
    _run(vf.retrain, job, console, note)


def unigram(job: UnigramJob, console: Console) -> None:
    _run(vf.unigram, job, console)


def wordpiece(job: WordpieceJob, console: Console) -> None:
    _run(vf.wordpiece, job, console)


def _run(learn: Any, job: WordsJob, console: Console, *notes: str) -> None:
    if not job.counts:
        need_corpus(job)
    vocabulary = call(learn, job)
    counts = cast(Counts, vocabulary.counts)
    read, lines = corpus_summary(counts)
    facts, written = vocabulary_summary(vocabulary, job.out)
    learned = len(vocabulary) - vocabulary.frame["slab"].is_in(["kept", "byte"]).sum()
    lines.append(
        f"Learned {plural(learned, 'entry', 'entries')}: the corpus's "
        f"{plural(counts.total_tokens, 'word')} are {plural(facts['total_tokens'], 'token')}."
    )
    if unknown := facts["unknown_tokens"]:
        lines.append(f"  {unknown:,} of them the unknown token")
    if rest := facts.get("left_out"):
        lines.append(
            f"  --learn-from left out {plural(rest['types'], 'distinct word')} "
            f"({byte_size(rest['bytes'])}), each with a count of {rest['count']:,} or less"
        )
    console.show(read | facts | {"learned": learned}, "\n".join([*lines, *notes, *written]))
