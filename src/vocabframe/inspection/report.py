"""`report`: one HTML file with the summary, the plots and every entry. It needs no network."""

import base64
import hashlib
import html
import json
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from string import Template
from typing import Any

import polars as pl

from vocabframe.corpus.groups import natural
from vocabframe.corpus.manifest import IS_ACCEPTED, describe_losses
from vocabframe.errors import require
from vocabframe.inspection.keywords import NULL, Groups, spoken
from vocabframe.inspection.plot import CHARTS, Subject
from vocabframe.methods import method_of
from vocabframe.methods.base import Method
from vocabframe.result import Vocabulary
from vocabframe.settings.inspecting import ReportJob
from vocabframe.settings.jobs import takes
from vocabframe.show.tables import number
from vocabframe.show.text import RULE, byte_size, escape, plural, printable
from vocabframe.storage.outputs import Output
from vocabframe.storage.staging import write_file

_GROUPS, _KEYWORDS = 20, 10  # that are shown
_FIRST = ("text", "spelling", "count", "documents", "kind", "script")
_ESCAPED = ("text", "spelling", "bytes")
_PHRASES = ("parts", "needed_by")  # whose tokens are quoted and escaped already
_TERMS = {
    "text": "what the entry stands for. <0xC3> is a byte that is only a part of a character",
    "count": "the entry's tokens: how often it occurs in the corpus",
    "spelling": "how tokenizer.json writes the entry",
    "documents": "the number of documents that have the entry",
    "kind": "the class of the text, such as word, number or space",
    "script": "the Unicode script of its first character that has one, or else Common",
    "left": "a merge's first part, and its ID",
    "right": "a merge's second part, and its ID",
    "origin": "a filter: whether the entry is new, or was in the original tokenizer",
    "reserved": "an entry with a role, such as the unknown token or a document's start",
    "partial": "an entry that holds only a part of a character",
}


@takes(ReportJob)
def report(job: ReportJob) -> None:
    """Write the report. The same vocabulary and libraries give the same bytes."""
    require("altair", "notebook")
    converter = require("vl_convert", "notebook")
    method = method_of(job.vocabulary)
    header = method.vocabulary.header
    Output.file(job.out).check(method.vocabulary.internal.inputs)
    table = columns(method)
    scripts = {"vega": converter.javascript_bundle(), "script": _page_file("report.js")}
    page = Template(_page_file("report.html")).substitute(
        scripts,
        # Nothing may be fetched, and only these two scripts may run, whatever the entries hold.
        allowed=" ".join(map(_script_hash, scripts.values())),
        style=_page_file("report.css"),
        title=f"{method.title} vocabulary",
        name=_text(header["vocabulary_id"][:12]),
        introduction=_text(" ".join(method.introduction())),
        origin=_text(_origin(method.vocabulary)),
        figures="".join(
            f"<div><dt>{_text(name)}</dt><dd>{_text(value)}</dd></div>"
            for name, value in _figures(method)
        ),
        terms=_definitions(terms(method, table)),
        facts=_definitions(_facts(method.vocabulary)),
        keywords=_keywords(method.vocabulary),
        rule=_text(RULE),
        absent=_text(method.in_place_of_absent()),
        charts=_json([chart.to_dict() for chart in _charts(method)]),
        entries=_json(table),
    )
    write_file(job.out, page.encode())


def _origin(vocabulary: Vocabulary) -> str:
    if vocabulary.counts is None:
        return "" if vocabulary.header["corpus_id"] else "Made without a corpus."
    manifest = vocabulary.counts.manifest
    read = manifest.filter(IS_ACCEPTED)
    documents = plural(vocabulary.counts.total_documents, "document")
    size = byte_size(int(read["bytes"].sum()))
    losses = "".join(f"; {phrase}" for phrase, _ in describe_losses(manifest))
    return f"Counted in {plural(len(read), 'source')}: {documents}, {size}{losses}."


def _figures(method: Method) -> Iterator[tuple[str, str]]:
    yield "entries", number(len(method.vocabulary))
    if tokens := method.vocabulary.header["total_tokens"]:
        yield "tokens in the corpus", number(tokens)
    yield from method.figures()


def _facts(vocabulary: Vocabulary) -> Iterator[tuple[str, str]]:
    header = vocabulary.header
    for name in ("vocabulary_id", "corpus_id", "config_id", "ordering"):
        yield name, header[name] or "none"
    for name, value in header["config"].items():
        yield name, json.dumps(value, ensure_ascii=False)


def _keywords(vocabulary: Vocabulary) -> str:
    """A section, if there are groups to compare."""
    if vocabulary.counts is None or vocabulary.counts.internal.groups is None:
        return ""
    groups, items = Groups(vocabulary.counts), []
    if len(groups.sizes) < 2:
        return ""
    largest = sorted(list(groups.sizes)[:_GROUPS], key=natural)
    leading = groups.leading(largest, _KEYWORDS)
    for group in largest:
        name, tokens = group or NULL, groups.sizes[group]
        rows = leading.filter(pl.col("group").eq_missing(group))
        words = "".join(
            f"<li><bdi>{_text(spoken(text))}</bdi> <small>{g2:,.1f}</small></li>"
            for text, g2 in rows.select("text", "g2").iter_rows()
        )
        head = f"<bdi>{_text(name)}</bdi> <small>{plural(tokens, 'token')}</small>"
        items.append(f"<dt>{head}</dt><dd><ol>{words}</ol></dd>")
    which = f"The {_GROUPS} largest of {len(groups.sizes):,} groups" * (len(groups.sizes) > _GROUPS)
    return (
        '<section class="card" aria-label="Keywords"><h2>Keywords</h2>'
        f"<p>{which or 'Each group'}, with what it uses more than the rest, and G².</p>"
        f'<dl id="keywords">{"".join(items)}</dl></section>\n'
    )


def _charts(method: Method) -> list[Any]:
    kinds = ["rank", "coverage"] if method.vocabulary.header["total_tokens"] else []
    kinds += ["lengths", "kinds", "scripts"] if len(method.ordinary) else []
    subject = Subject(method)
    return [*method.charts(), *(CHARTS[kind](subject) for kind in kinds)]


def _definitions(pairs: Iterable[tuple[str, str]]) -> str:
    return "".join(f"<dt>{_text(name)}</dt><dd>{_text(value)}</dd>" for name, value in pairs)


def _json(value: Any) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _text(text: str) -> str:
    return html.escape(printable(text))


def _script_hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _page_file(name: str) -> str:
    return (resources.files("vocabframe.show") / "page" / name).read_text(encoding="utf-8")


def columns(method: Method) -> dict[str, Any]:
    """Column by column, and those with few values as codes. The row number is the ID."""
    kind = pl.when("reserved").then(pl.lit("reserved")).otherwise("kind")
    entries = method.listing().with_columns(kind=kind)
    names = (*_FIRST, *method.columns, *_PHRASES)
    table = {name: _column(entries[name]) for name in names if name in entries.columns}
    if "old_id" in table and 0 < entries["old_id"].null_count() < len(entries):
        origin = entries["old_id"].is_null().replace_strict({True: "new", False: "old"})
        table["origin"] = _column(origin.alias("origin")) | {"hidden": True}
    return table


def terms(method: Method, table: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The meaning of each column and each choice of a filter that this table has."""
    for name, column in table.items():
        if meaning := _TERMS.get(name) or method.terms.get(name):
            yield name, meaning
        for choice in column.get("choices", ()):
            stem = choice.partition(":")[0]  # of `preset:NAME`
            if meaning := method.terms.get(choice) or method.terms.get(stem) or _TERMS.get(choice):
                yield f"{name}: {choice}", meaning


def _column(column: pl.Series) -> dict[str, Any]:
    if column.dtype.is_float():
        return {"numbers": column.to_list(), "scores": True}
    if column.dtype.is_numeric():
        # JavaScript would round a number from 2^53 on.
        return {"numbers": [str(n) if n and n >= 2**53 else n for n in column]}
    if column.name in _ESCAPED:
        return {"texts": list(map(escape, column.fill_null("").to_list()))}
    if column.name in _PHRASES:
        return {"texts": column.to_list()}
    # An entry may have several values. Its code names the set, and a filter asks for a member.
    is_list = column.dtype == pl.List
    rows = [tuple(row or ()) if is_list else (row,) if row else () for row in column.to_list()]
    code_of = {row: code for code, row in enumerate(sorted(set(rows)))}
    sets = [list(map(printable, row)) for row in code_of]
    choices = sorted({value for row in sets for value in row})
    return {"choices": choices, "sets": sets, "codes": [code_of[row] for row in rows]}
