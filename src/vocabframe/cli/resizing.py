"""Runs and sums up the commands that change an existing tokenizer and its model."""

import json
import shlex
from collections import Counter
from dataclasses import asdict
from typing import Any, cast

import polars as pl

import vocabframe as vf
from vocabframe.cli.building import corpus_summary, counts_summary, vocabulary_summary
from vocabframe.cli.console import Console
from vocabframe.errors import UsageError
from vocabframe.methods.resizing import Resized
from vocabframe.methods.trim.settings import PRESETS
from vocabframe.settings.jobs import call
from vocabframe.settings.resizing import GrowJob, ResizingJob, ScoreJob, TrimFlags, TrimJob, TuneJob
from vocabframe.show.tables import Column, aligned, number, table
from vocabframe.show.text import byte_size, plural, quote
from vocabframe.tokenizer.comparing import Figures, HeldOut

_BY_SOURCE: dict[str, Column] = {
    "changed_documents": ("changed", number),
    "token_growth": ("tokens", "{:+.2%}".format),
    "new_unknowns": ("new unks", number),
}
_SCORES: dict[str, Column] = {
    "bytes": ("scored", byte_size),
    "source_bytes": ("of", byte_size),
    "tokens": ("tokens", number),
    "bits_per_byte": ("bits/byte", "{:.3f}".format),
    "cosine": ("cosine", "{:.4f}".format),
    "lowest_cosine": ("lowest", "{:.4f}".format),
}


def trim(job: TrimJob, console: Console) -> None:
    if cast(TrimFlags, console.flags).list_presets:
        text = "\n".join(f"{name:<18} {what}" for name, what in PRESETS.items())
        # Not through the console, which would add keys that are no presets.
        print(json.dumps(PRESETS, indent=2) if console.flags.json else text)
        return
    result = call(vf.trim, job)
    facts, lines = counts_summary(result.counts) if result.counts else ({}, [])
    header, selection = result.header, result.selection
    size = header["original_size"]
    lines.append(f"Kept {len(result):,} of {plural(size, 'token')} ({len(result) / size:.1%}).")
    lines += _counted(header["counts_by_reason"])
    if types := header["excluded_types"]:
        share = f"{header['excluded_tokens'] / header['total_tokens']:.2%} of its tokens"
        lines.append(f"Removed {plural(types, 'type')} that the corpus uses, {share}.")
    if guess := result.estimate:
        share = f"{guess.broken_share:.2%} of its tokens would break up"
        lines.append(f"Estimate for new text of this kind: {share}. --held-out measures it.")
    facts["unknown_tokens"] = selection.unknown_tokens
    facts["dropped_requested"] = {i: sorted(why) for i, why in selection.dropped_requested.items()}
    facts["estimate"] = guess and asdict(guess)
    _show(job, console, result, facts, lines)


def grow(job: GrowJob, console: Console) -> None:
    if job.add and not job.has("source", "manifest"):
        raise UsageError("--add needs a SOURCE or a --manifest")
    result = call(vf.grow, job)
    facts, lines = corpus_summary(result.counts) if result.counts else ({}, [])
    header = result.header
    before, after = header["tokens_before"], header["total_tokens"]
    lines.append(f"Added {plural(header['added'], 'token')} to {header['original_size']:,}.")
    lines += _counted(Counter(result.frame["reasons"][header["original_size"] :].list.first()))
    if before:
        lines.append(f"The corpus goes from {before:,} to {after:,} tokens ({after / before:.1%}).")
    if longer := header.get("longer_words"):
        lines.append(f"  {longer:,} of its distinct words take more tokens than before.")
    if header["added"]:
        lines.append("The model now needs further training: it has never seen the new tokens.")
    _show(job, console, result, facts, lines)


def tune(job: TuneJob, console: Console) -> None:
    result = call(vf.tune, job)
    header, written = vocabulary_summary(result, job.out, job.private)
    record = header["tuning"][-1]
    bits = record["bits_per_byte"]
    lines = [
        f"Trained {plural(header['added'], 'new row')} on {plural(record['tokens'], 'token')} "
        f"({record['device']}). {record['new_tokens_seen']:,} of the new tokens occurred in them.",
        f"Bits per byte on {byte_size(record['set_aside_bytes'])} that was set aside:",
        *aligned({name: f"{figure:.3f}" for name, figure in bits.items()}),
        _verdict(bits["after"] / bits["original"] - 1),
        *written,
        f"Next, try other text: vocabframe score ORIGINAL {shlex.quote(str(job.out))} --on SOURCE",
    ]
    console.show(header, "\n".join(lines))


def _verdict(change: float) -> str:
    if change <= 0:
        return f"On this text the model now takes {-change:.1%} fewer bits than the original."
    return (
        f"The model is still worse than the original: it takes {change:.1%} more bits. "
        "Tune it further, with more --tokens or more text."
    )


def score(job: ScoreJob, console: Console) -> None:
    rows = call(vf.score, job)
    names = [name for name in ("source", "model", *_SCORES) if name in rows]
    first_place = pl.col("index").min().over("source")  # so that figures to compare are neighbours
    lines = table(rows.with_row_index().sort(first_place, "index"), names, None, **_SCORES)
    if (rows["bytes"] < rows["source_bytes"]).any():
        lines.append("The text is an even sample of each source. A larger --sample scores more.")
    console.show({"rows": rows.to_dicts()}, "\n".join(lines))


def _counted(counts: dict[str, int]) -> list[str]:
    return [f"  {count:>9,}  {what}" for what, count in counts.items()]


def _show(
    job: ResizingJob, console: Console, result: Resized, facts: dict[str, Any], lines: list[str]
) -> None:
    header, written = vocabulary_summary(result, job.out, job.private)
    if job.dry_run:
        header |= {"out": None, "private": None}
        written = ["This was a dry run: nothing was written."]
    for name in ("savings", "verification", "held_out"):
        facts[name] = (figures := getattr(result, name)) and asdict(figures)
    if model := result.savings:
        lines.append(
            f"The model goes from {model.parameters_before:,} to {model.parameters_after:,} "
            f"parameters, {byte_size(model.bytes_before)} to {byte_size(model.bytes_after)} "
            f"({model.bytes_after / model.bytes_before - 1:+.1%})."
        )
    elif job.model:
        lines.append("No weights came with the tokenizer, so there is no model.")
    if checked := result.verification:
        lines += _compared("Verified the corpus" if checked.whole else "Verified a sample", checked)
    lines += _held_out_lines(result.held_out) if result.held_out else []
    if model and not job.dry_run:
        old, new = shlex.quote(str(job.tokenizer)), shlex.quote(str(job.out))
        written.append(f"Next, measure what this cost: vocabframe score {old} {new} --on SOURCE")
        if header.get("added"):
            written.append(f"Train a causal model's rows: vocabframe tune {new} SOURCE --out DIR")
    console.show(facts | header, "\n".join(lines + written))


def _held_out_lines(held: HeldOut) -> list[str]:
    lines = _compared("Held out", held)
    if len(held.rows) > 1:
        names = ["source", "documents", *_BY_SOURCE]
        lines += table(pl.DataFrame(held.rows), names, 20, **_BY_SOURCE)
    unks = {quote(unk["text"]): unk["count"] for unk in held.unknown_texts}
    cut = {f"{quote(w.text)}: {' '.join(map(quote, w.pieces))}": w.count for w in held.broken_words}
    for what, counts in {"new unks": unks, "words that now break": cut}.items():
        lines += [f"  the commonest {what}:", *_counted(counts)] if counts else []
    return lines


def _compared(title: str, figures: Figures) -> list[str]:
    return [
        f"{title}: {byte_size(figures.bytes)} of {plural(figures.documents, 'document')}.",
        f"  {plural(figures.changed_documents, 'document')} changed, "
        f"{figures.token_growth:+.2%} tokens, {plural(figures.new_unknowns, 'new unk')}",
    ]
