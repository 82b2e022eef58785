"""Runs and sums up the commands that count a corpus, or make a vocabulary by frequency."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

import polars as pl

import vocabframe as vf
from vocabframe.cli.console import Console
from vocabframe.corpus.find.ignored import files_of
from vocabframe.corpus.manifest import IS_ACCEPTED, describe_losses, losses
from vocabframe.counts.counts import Counts
from vocabframe.methods.frequency.choosing import without_room
from vocabframe.methods.frequency.exclusions import excluded_words
from vocabframe.result import Vocabulary
from vocabframe.settings.building import BuildJob, CountJob
from vocabframe.settings.jobs import call
from vocabframe.show.tables import aligned, table
from vocabframe.show.text import byte_size, dropped_phrases, plural, quote
from vocabframe.storage.private import private_among, private_folder


def build(job: BuildJob, console: Console) -> None:
    vocabulary = call(vf.build, job)
    counts = cast(Counts, vocabulary.counts)
    facts, lines = counts_summary(counts)
    header, written = vocabulary_summary(vocabulary, job.out)
    facts |= header | excluded_words(vocabulary, counts)
    lines += _exclusions(facts) if facts["excluded_types"] else []
    if "parent" in header:
        types, first = without_room(vocabulary, counts)
        added = len(vocabulary) - header["parent"]["size"]
        facts |= {"added": added, "no_room_types": types, "no_room_rank": first and first["rank"]}
        lines.append(f"Added {plural(added, 'entry', 'entries')}.")
        if first:
            commonest = f"the commonest is {quote(first['text'])}, at rank {first['rank']:,}"
            lines.append(f"There was no room for {plural(types, 'type')}; {commonest}.")
    console.show(facts, "\n".join(lines + written))


def _exclusions(facts: Mapping[str, Any]) -> Iterator[str]:
    share, of = facts["excluded_word_share"], "words"
    if share is None:
        share, of = facts["excluded_tokens"] / facts["total_tokens"], "tokens"
    yield f"Excluded {plural(facts['excluded_types'], 'type')}, {share:.2%} of {of}."
    if worst := facts["worst_script"]:
        yield f"  {worst['share']:.2%} of the words in {worst['name']} script"
    if worst := facts["worst_group"]:
        yield f"  {worst['share']:.2%} of the words in the group {quote(worst['name'] or 'null')}"


def count(job: CountJob, console: Console) -> None:
    facts, lines = counts_summary(call(vf.count, job))
    console.show(facts | {"out": job.out}, "\n".join([*lines, f"Wrote {job.out}."]))


def corpus_summary(counts: Counts) -> tuple[dict[str, Any], list[str]]:
    """What was read, as facts and as lines."""
    manifest = counts.manifest
    read = manifest.filter(IS_ACCEPTED)
    facts: dict[str, Any] = {
        "corpus_id": counts.corpus_id,
        "sources": len(read),
        "documents": counts.total_documents,
        "bytes": int(read["bytes"].sum()),
        **losses(manifest),
        **counts.internal.work,
    }
    lines = [
        f"Read {plural(len(read), 'source')}: {plural(facts['documents'], 'document')}, "
        f"{byte_size(facts['bytes'])}.",
        *(f"  {phrase} (see the manifest)" for phrase, _ in describe_losses(manifest)),
    ]
    if counts.internal.work.get("reused_shards"):
        lines.append(
            f"  counted {byte_size(facts['counted_bytes'])}; {facts['reused_shards']:,} of "
            f"{plural(facts['shards'], 'shard')} came from the work folder"
        )
    if counts.internal.parts:  # of a mix: each one's share of the text, before and after weighing
        parts = pl.DataFrame(counts.internal.parts, ["source", "bytes"], orient="row")
        size, weight = parts["bytes"], pl.Series(counts.settings["weights"])
        share, weighted = size / size.sum(), size * weight / (size * weight).sum()
        parts = parts.with_columns(share=share, weight=weight, weighted_share=weighted)
        facts["parts"] = parts.to_dicts()
        lines += table(parts, [*parts.columns[1:], "source"], bytes=("text", byte_size))
    return facts, lines


def counts_summary(counts: Counts) -> tuple[dict[str, Any], list[str]]:
    facts, lines = corpus_summary(counts)
    facts |= {"total_types": counts.total_types, "total_tokens": counts.total_tokens}
    lines.append(
        f"Counted {plural(counts.total_tokens, 'token')} of {plural(counts.total_types, 'type')}."
    )
    lines += [f"  dropped {phrase}" for phrase in dropped_phrases(counts.internal.dropped)]
    return facts | {"dropped": dict(counts.internal.dropped)}, lines


def vocabulary_summary(
    vocabulary: Vocabulary, out: Any, private: Any = None
) -> tuple[dict[str, Any], list[str]]:
    """The header and where it went, as facts and as lines."""
    header = vocabulary.header
    lines = [
        f"Wrote {plural(len(vocabulary), 'entry', 'entries')} to {out}.",
        *aligned({name: header[name] for name in ("vocabulary_id", "corpus_id")}),
    ]
    facts = {**header, "size": len(vocabulary), "out": out}
    if out and private_among(files_of(header)):
        place = private_folder(out, private)
        facts["private"] = place and str(place)
        if place:
            lines.append(f"Its counts and sources are in {place}, which is not for publishing.")
    return facts, lines
