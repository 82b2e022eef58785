"""Runs the commands that check, measure and look into a result."""

import re
from collections.abc import Sequence
from typing import Any, cast

import polars as pl

import vocabframe as vf
from vocabframe.cli.console import Console, need_corpus, tell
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
from vocabframe.show.tables import Columns, number, percent, table
from vocabframe.show.text import one_line, plural, printable, quote, unescape, width

_MOST_TOLD = 20  # failures of an audit, or keywords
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
        tell(f"failed: {error}")
    return 0 if result.ok else 1


def audit(job: AuditJob, console: Console) -> int:
    need_corpus(job)
    result = call(vf.audit, job)
    return _gate(console, result, str(result), result.failures)


def _gate(console: Console, result: Any, text: str, failures: Sequence[str]) -> int:
    """Show a result and the limits that it passed, and give the exit status."""
    told = list(failures[:_MOST_TOLD])
    if rest := len(failures) - len(told):
        told.append(f"{rest:,} more, which --json lists under failures")
    error = GateError("; ".join(told)) if told else None
    console.show(result.facts if console.flags.json else {}, text, error)
    for failure in told:
        tell(f"failed: {failure}")
    return 1 if told else 0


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
        lines = _coverage(frame)
    else:
        lines = table(frame, {name: (name.replace("_per_", "/"), number) for name in frame.columns})
    console.show({"sizes": frame.to_dicts()}, "\n".join(lines))


def _coverage(frame: pl.DataFrame) -> list[str]:
    columns: Columns = {
        "size": ("size", number),
        "coverage": ("coverage", percent),
        "unknown_rate": ("unknown", percent),
        "least_count": ("least count", number),
    }
    return ["Coverage is of the non-blank tokens, and unknown of all.", *table(frame, columns)]


def _sweep(frame: pl.DataFrame) -> list[str]:

    columns: Columns = {
        **{name: (name, number) for name in ("segments", "size", "tokens")},
        "bytes_per_token": ("bytes/token", number),
        "saving": ("tokens saved per 1,024 segments", percent),
    }
    lines, level = table(frame, columns), frame.filter("levelled")["segments"]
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
    typed = [token for token in (job.token, job.other) if token is not None]
    tokens = [token if token in known.token_to_id else unescape(token) for token in typed]
    explanation = call(
        vf.explain,
        job.replace(vocabulary=vocabulary, **dict(zip(("token", "other"), tokens, strict=False))),
    )
    console.show(explanation.facts, explanation.text)


def report(job: ReportJob, console: Console) -> None:
    vocabulary = vf.load(job.vocabulary, job.private)
    vf.report(vocabulary, job.out)
    text = f"Wrote a report on {plural(len(vocabulary), 'entry', 'entries')} to {job.out}."
    console.show({"out": job.out, "size": len(vocabulary)}, text)


def keywords(job: KeywordsJob, console: Console) -> None:
    from vocabframe.inspection.keywords import spoken

    is_cut = "group" not in job.given and job.top is None and not console.flags.json
    rows = call(vf.keywords, job.replace(top=_FOR_EACH) if is_cut else job)
    columns: Columns = {
        "count": ("count", number),
        "other_count": ("other", number),
        "g2": ("G²", number),
        "log_ratio": ("log ratio", number),
        "text": ("text", spoken),
    }
    facts = {"group": job.group, "other": job.other}
    if "group" in rows.columns:
        shown = rows.filter(pl.int_range(pl.len()).over("group") < (job.top or _FOR_EACH))
        lines = table(shown, {"group": ("group", one_line)} | columns)
    else:
        lines = table(rows, columns, job.top or _MOST_TOLD)
    text = "\n".join(lines)
    console.show(facts | {"rows": rows.to_dicts() if console.flags.json else []}, text)


def trends(job: TrendsJob, console: Console) -> None:
    from vocabframe.inspection.keywords import spoken

    vocabulary = vf.load(job.vocabulary)
    tokens = [token if token in vocabulary else unescape(token) for token in job.tokens]
    rows = call(vf.trends, job.replace(vocabulary=vocabulary, tokens=tokens))
    columns: Columns = {
        "group": ("group", one_line),
        "count": ("count", number),
        "per_million": ("per million", number),
        "text": ("text", spoken),
    }
    console.show({"rows": rows.to_dicts()}, "\n".join(table(rows, columns)))


def contexts(job: ContextsJob, console: Console) -> None:
    need_corpus(job)
    vocabulary = vf.load(job.vocabulary)
    token = job.token if job.token in vocabulary else unescape(job.token)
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
