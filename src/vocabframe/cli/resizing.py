"""Runs and sums up the commands that change an existing tokenizer and its model."""

import json
from dataclasses import asdict
from typing import Any, cast

import polars as pl

import vocabframe as vf
from vocabframe.checkpoint.original import Savings
from vocabframe.cli.building import corpus_summary, counts_summary, vocabulary_summary
from vocabframe.cli.console import Console, need_corpus
from vocabframe.counts.counts import Counts
from vocabframe.methods.resizing import Resized
from vocabframe.methods.trim.result import Trimmed
from vocabframe.methods.trim.settings import describe_presets
from vocabframe.settings.jobs import call
from vocabframe.settings.resizing import GrowJob, ResizingJob, TrimFlags, TrimJob
from vocabframe.show.tables import Columns, number, table
from vocabframe.show.text import byte_size, plural, printable, quote
from vocabframe.subword.comparing import HeldOut, Verified

_BY_SOURCE: Columns = {
    "source": ("source", printable),
    "documents": ("documents", number),
    "changed_documents": ("changed", number),
    "token_growth": ("tokens", "{:+.2%}".format),
    "new_unknowns": ("new unks", number),
}


def trim(job: TrimJob, console: Console) -> None:
    if cast(TrimFlags, console.flags).list_presets:
        presets = describe_presets()
        text = "\n".join(f"{name:<18} {what}" for name, what in presets.items())
        # Not through the console, which would add keys that are no presets.
        print(json.dumps(presets, indent=2) if console.flags.json else text)
        return
    result = call(vf.trim, job)
    read, lines = counts_summary(result.counts) if result.counts else ({}, [])
    lines += [*_totals(result), *_model_lines(job, result.savings)]
    if result.verification:
        lines += _verified_lines(result.verification)
    elif result.counts and not job.dry_run:
        lines.append("No document was verified, since no SOURCE was given.")
    if guess := result.estimate:
        lines.append(
            f"Estimate for new text of this kind: {guess.broken_share:.2%} of its tokens would "
            f"break up, going by the {plural(guess.seen_once, 'token')} that the corpus has only "
            "once. --held-out measures it."
        )
    _show(job, console, result, read | _facts(result), lines)


def _facts(result: Trimmed) -> dict[str, Any]:
    dropped = result.selection.dropped_requested
    return {
        "unknown_tokens": result.selection.unknown_tokens,
        "dropped_requested": {old_id: sorted(reasons) for old_id, reasons in dropped.items()},
        "estimate": result.estimate and asdict(result.estimate),
    }


def _totals(result: Trimmed) -> list[str]:
    header = result.header
    size, reasons = header["original_size"], header["counts_by_reason"]
    lines = [f"Kept {len(result):,} of {plural(size, 'token')} ({len(result) / size:.1%})."]
    lines += [f"  {times:>9,}  {reason}" for reason, times in reasons.items()]
    if header["excluded_types"]:
        share = header["excluded_tokens"] / header["total_tokens"]
        lines.append(
            f"Removed {plural(header['excluded_types'], 'type')} that the corpus uses, "
            f"{share:.2%} of its tokens."
        )
    return lines


def grow(job: GrowJob, console: Console) -> None:
    need_corpus(job)
    result = call(vf.grow, job)
    facts, lines = corpus_summary(cast(Counts, result.counts))
    header = result.header
    before, after = header["tokens_before"], header["total_tokens"]
    lines.append(f"Added {plural(header['added'], 'token')} to {header['original_size']:,}.")
    if before:
        lines.append(f"The corpus goes from {before:,} to {after:,} tokens ({after / before:.1%}).")
    lines += _model_lines(job, result.savings)
    if header["added"]:
        lines.append("The model now needs further training: it has never seen the new tokens.")
    lines += _verified_lines(result.verification) if result.verification else []
    _show(job, console, result, facts, lines)


def _model_lines(job: ResizingJob, savings: Savings | None) -> list[str]:
    if savings is None:
        return ["No weights came with the tokenizer, so there is no model."] if job.model else []
    change = savings.bytes_after / savings.bytes_before - 1
    return [
        f"The model goes from {savings.parameters_before:,} to "
        f"{savings.parameters_after:,} parameters, {byte_size(savings.bytes_before)} to "
        f"{byte_size(savings.bytes_after)} ({change:+.1%})."
    ]


def _verified_lines(checked: Verified) -> list[str]:
    what = "the whole corpus" if checked.whole else "a sample of the corpus"
    return _compared(f"Verified {what}", checked, checked.growth)


def _show(
    job: ResizingJob, console: Console, result: Resized, facts: dict[str, Any], lines: list[str]
) -> None:
    header, written = vocabulary_summary(result, job.out)
    if job.dry_run:
        header["out"], written = None, ["This was a dry run: nothing was written."]
    for name in ("savings", "verification", "held_out"):
        facts[name] = (figures := getattr(result, name)) and asdict(figures)
    lines += _held_out_lines(result.held_out) if result.held_out else []
    console.show(facts | header, "\n".join(lines + written))


def _held_out_lines(held: HeldOut) -> list[str]:
    lines = _compared("Held out", held, held.token_growth)
    lines += table(pl.DataFrame(held.rows), _BY_SOURCE, 20) if len(held.rows) > 1 else []
    lines += ["  the commonest new unks:"] if held.unknown_texts else []
    lines += [f"  {unk['count']:>9,}  {quote(unk['text'])}" for unk in held.unknown_texts]
    lines += ["  the commonest words that now break:"] if held.broken_words else []
    return lines + [
        f"  {word.count:>9,}  {quote(word.text)}: {' '.join(map(quote, word.pieces))}"
        for word in held.broken_words
    ]


def _compared(title: str, figures: Verified | HeldOut, growth: float) -> list[str]:
    return [
        f"{title}: {byte_size(figures.bytes)} of {plural(figures.documents, 'document')}.",
        f"  {plural(figures.changed_documents, 'document')} changed, {growth:+.2%} tokens, "
        f"{plural(figures.new_unknowns, 'new unk')}",
    ]
