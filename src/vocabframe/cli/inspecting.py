"""Runs the commands that check, measure and look into a result."""

import re
from collections.abc import Container
from typing import cast

import polars as pl

import vocabframe as vf
from vocabframe.cli.console import Console
from vocabframe.inspection.keywords import spoken
from vocabframe.settings import inspecting as jobs
from vocabframe.settings.jobs import call
from vocabframe.settings.training import LEVEL
from vocabframe.show.tables import percent, table
from vocabframe.show.text import plural, printable, quote, unescape, width

_KEYWORDS, _FOR_EACH = 20, 5  # that a table shows of one group, or of each


def verify(job: jobs.VerifyJob, console: Console) -> None:
    result = call(vf.verify, job)
    sound = "The files agree with each other" + (" and the corpus." if result.recounted else ".")
    if not result.has_counts:
        sound += " The counts were not checked, since the private folder is not at hand."
    text = "\n".join(result.problems) or sound
    console.show({"ok": result.ok, **vars(result)}, text, result.problems, are_in_text=True)


def audit(job: jobs.AuditJob, console: Console) -> None:
    result = call(vf.audit, job)
    console.show(result.facts if console.flags.json else {}, str(result), result.failures)


def compare(job: jobs.CompareJob, console: Console) -> None:
    result = call(vf.compare, job)
    console.show(result.facts, str(result))


def diff(job: jobs.DiffJob, console: Console) -> None:
    result, flags = call(vf.diff, job), cast(jobs.DiffFlags, console.flags)
    text = str(result)
    if flags.id_map is not None:
        result.save_id_map(flags.id_map)
        text += f"\n\nWrote the ID map to {flags.id_map}."
    failures = result.beyond_limits + (result.differences if flags.exit_code else ())
    console.show(result.facts if flags.json else {}, text, failures)


def sizes(job: jobs.SizesJob, console: Console) -> None:
    frame = call(vf.sizes, job)
    saving = ("tokens saved per 1,024 segments", percent)
    lines = table(frame, frame.drop("levelled", strict=False).columns, saving=saving)
    if "coverage" in frame:
        lines.append("Coverage is of the non-blank tokens, and unknown of all.")
    if "levelled" in frame and len(level := frame.filter("levelled")["segments"]):
        lines.append(
            f"Compression levels off at {level[0]:,} segments: "
            f"1,024 more save under {LEVEL:.0%} of the tokens."
        )
    console.show({"sizes": frame.to_dicts()}, "\n".join(lines))


def explain(job: jobs.ExplainJob, console: Console) -> None:
    from vocabframe.encoding.opening import open_tokenizer

    given = job.vocabulary if job.private is None else vf.load(job.vocabulary, job.private)
    known = (opened := open_tokenizer(given)).source.token_to_id
    token, other = (text and _as_typed(text, known) for text in (job.token, job.other))
    job = job.replace(vocabulary=opened, private=None, token=token, other=other)
    explanation = call(vf.explain, job)
    console.show(explanation.facts, explanation.text)


def _as_typed(text: str, entries: Container[str]) -> str:
    """A token may be typed as it is, or escaped as in vocabulary.txt."""
    return text if text in entries else unescape(text)


def report(job: jobs.ReportJob, console: Console) -> None:
    vocabulary = vf.load(job.vocabulary, job.private)
    vf.report(vocabulary, job.out)
    text = f"Wrote a report on {plural(len(vocabulary), 'entry', 'entries')} to {job.out}."
    console.show({"out": job.out, "size": len(vocabulary)}, text)


def keywords(job: jobs.KeywordsJob, console: Console) -> None:
    is_each = job.group is jobs.EACH_GROUP
    if job.top is None and not console.flags.json:
        job = job.replace(top=_FOR_EACH if is_each else _KEYWORDS)
    rows = call(vf.keywords, job)
    _show_types(console, rows, group=None if is_each else job.group, other=job.other)


def trends(job: jobs.TrendsJob, console: Console) -> None:
    vocabulary = vf.load(job.vocabulary)
    tokens = [_as_typed(token, vocabulary) for token in job.tokens]
    _show_types(console, call(vf.trends, job.replace(vocabulary=vocabulary, tokens=tokens)))


def _show_types(console: Console, rows: pl.DataFrame, **facts: object) -> None:
    if console.flags.json:
        return console.show(facts | {"rows": rows.to_dicts()}, "")
    lines = table(rows, [*rows.drop("text").columns, "text"], text=("text", spoken))
    console.show({}, "\n".join(lines))


def contexts(job: jobs.ContextsJob, console: Console) -> None:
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
