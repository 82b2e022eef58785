"""Runs the commands that check, measure and look into a result."""

import re
from collections.abc import Container, Sequence
from typing import Any, cast

import polars as pl

import vocabframe as vf
from vocabframe.cli.console import Console, need_corpus, to_stderr
from vocabframe.errors import GateError, UsageError
from vocabframe.result import Vocabulary
from vocabframe.settings.inspecting import (
    AuditJob,
    CompareJob,
    ContextsJob,
    DiffFlags,
    DiffJob,
    ExplainJob,
    KeywordsJob,
    ReportJob,
    SizesJob,
    TrendsJob,
    VerifyJob,
)
from vocabframe.settings.jobs import call
from vocabframe.settings.training import LEVEL
from vocabframe.show.tables import number, percent, table
from vocabframe.show.text import plural, printable, quote, unescape, width

_MOST_SHOWN = 20  # failures of an audit, or keywords
_FOR_EACH = 5  # keywords, where every group has its own


def verify(job: VerifyJob, console: Console) -> int:
    result = call(vf.verify, job)
    sound = "The files agree with each other" + (" and the corpus." if result.recounted else ".")
    if not result.has_counts:
        sound += " The counts were not checked, since the private folder is not at hand."
    facts = {"ok": result.ok, **vars(result)}
    error = None if result.ok else GateError("\n".join(result.problems))
    console.show(facts, str(error or sound), error)
    if error and console.flags.quiet:
        to_stderr(f"failed: {error}")
    return 0 if result.ok else 1


def audit(job: AuditJob, console: Console) -> int:
    need_corpus(job)
    result = call(vf.audit, job)
    return _gate(console, result, str(result), result.failures)


def _gate(console: Console, result: Any, text: str, failures: Sequence[str]) -> int:
    """Show a result and the limits that it passed, and give the exit status."""
    shown = list(failures[:_MOST_SHOWN])
    if rest := len(failures) - len(shown):
        shown.append(f"{rest:,} more, which --json lists under failures")
    error = GateError("; ".join(shown)) if shown else None
    console.show(result.facts if console.flags.json else {}, text, error)
    for failure in shown:
        to_stderr(f"failed: {failure}")
    return 1 if shown else 0


def compare(job: CompareJob, console: Console) -> None:
    if not job.on and job.manifest is None:
        raise UsageError("give the text after the tokenizers, with --on SOURCE or --manifest")
    result = call(vf.compare, job)
    console.show(result.facts, str(result))


def diff(job: DiffJob, console: Console) -> int:
    result, flags = call(vf.diff, job), cast(DiffFlags, console.flags)
    text = str(result)
    if flags.id_map is not None:
        result.save_id_map(flags.id_map)
        text += f"\n\nWrote the ID map to {flags.id_map}."
    failures = (result.beyond_limits or ()) + (result.differences if flags.exit_code else ())
    return _gate(console, result, text, failures)


def sizes(job: SizesJob, console: Console) -> None:
    need_corpus(job)
    frame = call(vf.sizes, job)
    if "segments" in frame.columns:
        lines = _sweep(frame)
    elif "coverage" in frame.columns:
        lines = ["Coverage is of the non-blank tokens, and unknown of all."]
        lines += table(frame, frame.columns, least_count=("least count", number))
    else:
        lines = table(frame, frame.columns)
    console.show({"sizes": frame.to_dicts()}, "\n".join(lines))


def _sweep(frame: pl.DataFrame) -> list[str]:
    names = ["segments", "size", "tokens", "bytes_per_token", "saving"]
    lines = table(frame, names, saving=("tokens saved per 1,024 segments", percent))
    level = frame.filter("levelled")["segments"]
    if len(level):
        lines.append(
            f"Compression levels off at {level[0]:,} segments: "
            f"1,024 more save under {LEVEL:.0%} of the tokens."
        )
    elif len(frame) > 1:
        lines.append(
            f"Compression has not levelled off: each 1,024 still save {LEVEL:.0%} or more."
        )
    return lines


def explain(job: ExplainJob, console: Console) -> None:
    from vocabframe.encoding.opening import ours_or_foreign, spec_of

    if (job.token is None) == (job.id is None):
        raise UsageError("give one TOKEN, two, or --id")
    vocabulary = ours_or_foreign(
        job.vocabulary if job.private is None else vf.load(job.vocabulary, job.private)
    )
    known = vocabulary if isinstance(vocabulary, Vocabulary) else spec_of(vocabulary)
    token, other = (text and _as_typed(text, known.token_to_id) for text in (job.token, job.other))
    explanation = call(vf.explain, job.replace(vocabulary=vocabulary, token=token, other=other))
    console.show(explanation.facts, explanation.text)


def _as_typed(text: str, entries: Container[str]) -> str:
    """A token may be typed as it is, or escaped as in vocabulary.txt."""
    return text if text in entries else unescape(text)


def report(job: ReportJob, console: Console) -> None:
    vocabulary = vf.load(job.vocabulary, job.private)
    vf.report(vocabulary, job.out)
    text = f"Wrote a report on {plural(len(vocabulary), 'entry', 'entries')} to {job.out}."
    console.show({"out": job.out, "size": len(vocabulary)}, text)


def keywords(job: KeywordsJob, console: Console) -> None:
    from vocabframe.inspection.keywords import spoken

    is_cut = "group" not in job.given and job.top is None and not console.flags.json
    rows = call(vf.keywords, job.replace(top=_FOR_EACH) if is_cut else job)
    names = [n for n in ("group", "count", "other_count", "g2", "log_ratio", "text") if n in rows]
    shown, most = rows, job.top or _MOST_SHOWN
    if "group" in rows:
        shown = rows.filter(pl.int_range(pl.len()).over("group") < (job.top or _FOR_EACH))
        most = len(shown)
    lines = table(shown, names, most, other_count=("other", number), text=("text", spoken))
    facts, text = {"group": job.group, "other": job.other}, "\n".join(lines)
    console.show(facts | {"rows": rows.to_dicts() if console.flags.json else []}, text)


def trends(job: TrendsJob, console: Console) -> None:
    from vocabframe.inspection.keywords import spoken

    vocabulary = vf.load(job.vocabulary)
    tokens = [_as_typed(token, vocabulary) for token in job.tokens]
    rows = call(vf.trends, job.replace(vocabulary=vocabulary, tokens=tokens))
    names = ["group", "count", "per_million", "text"]
    lines = table(rows, names, per_million=("per million", number), text=("text", spoken))
    console.show({"rows": rows.to_dicts()}, "\n".join(lines))


def contexts(job: ContextsJob, console: Console) -> None:
    need_corpus(job)
    vocabulary = vf.load(job.vocabulary)
    token = _as_typed(job.token, vocabulary)
    rows = call(vf.contexts, job.replace(vocabulary=vocabulary, token=token))
    lines = _lines(rows, job.columns) if len(rows) else [f"{quote(token)} does not occur."]
    console.show({"rows": rows.fill_nan(None).to_dicts()}, "\n".join(lines))


def _lines(rows: pl.DataFrame, columns: tuple[str, ...]) -> list[str]:
    """Where each stands, and then the texts with the occurrences one below the other."""
    cells, with_rows = [], {*rows.filter(rows["row"] > 0)["source"]}
    for hit in rows.iter_rows(named=True):
        row = f", row {hit['row']}" if hit["source"] in with_rows else ""
        place = f"{hit['source']}{row}, line {hit['line']}"
        place += "".join(f", {hit[name]}" for name in columns)
        parts = (place, hit["before"], f"[{hit['text']}]{hit['after']}")
        cells.append([printable(re.sub(r"\s", " ", part)) for part in parts])
    room = max(width(place + before) for place, before, _ in cells) + 2
    return [p + " " * (room - width(p + before)) + before + rest for p, before, rest in cells]
