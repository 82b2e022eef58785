"""`report`: one HTML file with the summary, the plots and every entry. It needs no network."""

import base64
import hashlib
import html
import json
from collections.abc import Iterator
from importlib import resources
from string import Template
from typing import Any

import polars as pl

from vocabframe.artifacts import Vocabulary
from vocabframe.artifacts.outputs import Output
from vocabframe.artifacts.staging import write_file
from vocabframe.config import StrPath
from vocabframe.corpus.manifest import IS_ACCEPTED, describe_losses
from vocabframe.display import RULE, byte_size, escape, plural, printable
from vocabframe.errors import require
from vocabframe.inspection.charts import CHARTS, Subject
from vocabframe.inspection.keyness import Groups, spoken
from vocabframe.layout import number
from vocabframe.methods import method_of
from vocabframe.methods.base import Method

_COLUMNS = ("text", "count", "documents", "kind", "script")
_GROUPS, _KEYWORDS = 20, 10  # that are shown


def report(vocabulary: Vocabulary | StrPath, out: StrPath = "report.html") -> None:
    """Write the report. The same vocabulary and libraries give the same bytes."""
    require("altair", "notebook")
    converter = require("vl_convert", "notebook")
    method = method_of(vocabulary)
    header = method.vocabulary.header
    Output.file(out).check(method.vocabulary._all_inputs)
    scripts = {"vega": converter.javascript_bundle(), "script": _page_file("report.js")}
    page = Template(_page_file("report.html")).substitute(
        scripts,
        # Nothing may be fetched, and only these two scripts may run, whatever the entries hold.
        allowed=" ".join(map(_script_hash, scripts.values())),
        style=_page_file("report.css"),
        title=f"{method.title} vocabulary",
        name=_text(header["vocabulary_id"][:12]),
        origin=_text(_origin(method.vocabulary)),
        figures="".join(
            f"<div><dt>{_text(name)}</dt><dd>{_text(value)}</dd></div>"
            for name, value in _figures(method)
        ),
        facts="".join(
            f"<dt>{_text(name)}</dt><dd>{_text(value)}</dd>"
            for name, value in _facts(method.vocabulary)
        ),
        keywords=_keywords(method.vocabulary),
        rule=_text(RULE),
        charts=_json([chart.to_dict() for chart in _charts(method)]),
        entries=_json(_columns(method)),
    )
    write_file(out, page.encode())


def _origin(vocabulary: Vocabulary) -> str:
    if vocabulary.counts is None:
        return ""
    manifest = vocabulary.counts.manifest
    read = manifest.filter(IS_ACCEPTED)
    documents = plural(vocabulary.counts.total_documents, "document")
    size = byte_size(int(read["bytes"].sum()))
    losses = "".join(f"; {phrase}" for phrase, _ in describe_losses(manifest))
    return f"From {plural(len(read), 'source')}: {documents}, {size}{losses}."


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
    if vocabulary.counts is None or vocabulary.counts._groups is None:
        return ""
    groups, items = Groups(vocabulary.counts), []
    for name, tokens, rows in groups.leading(_GROUPS, _KEYWORDS):
        words = "".join(
            f"<li><bdi>{_text(spoken(text))}</bdi> <small>{g2:,.1f}</small></li>"
            for text, g2 in rows.select("text", "g2").iter_rows()
        )
        head = f"<bdi>{_text(name)}</bdi> <small>{plural(tokens, 'token')}</small>"
        items.append(f"<dt>{head}</dt><dd><ol>{words}</ol></dd>")
    which = f"The {_GROUPS} largest of {len(groups.sizes):,} groups" * (len(groups.sizes) > _GROUPS)
    return bool(items) * (
        '<section class="card" aria-label="Keywords"><h2>Keywords</h2>'
        f"<p>{which or 'Each group'}, with what it uses more than the rest, and G².</p>"
        f'<dl id="keywords">{"".join(items)}</dl></section>\n'
    )


def _charts(method: Method) -> list[Any]:
    kinds = ["rank", "coverage"] if method.vocabulary.header["total_tokens"] else []
    kinds += ["lengths", "kinds", "scripts"] if len(method.ordinary) else []
    subject = Subject(method)
    return [*method.charts(), *(CHARTS[kind](subject) for kind in kinds)]


def _columns(method: Method) -> dict[str, Any]:
    """Column by column, and those with few values as codes. The row number is the ID."""
    kind = pl.when("reserved").then(pl.lit("reserved")).otherwise("kind")
    entries, columns = method.entries.with_columns(kind=kind), dict[str, Any]()
    for name in (name for name in (*_COLUMNS, *method.columns) if name in entries.columns):
        column = entries[name]
        if column.dtype.is_float():
            columns[name] = {"numbers": column.to_list(), "scores": True}
        elif column.dtype.is_numeric():
            # JavaScript would round a number from 2^53 on.
            columns[name] = {"numbers": [n if n < 2**53 else str(n) for n in column.fill_null(0)]}
        elif name in ("text", "bytes"):
            columns[name] = {"texts": list(map(escape, column.fill_null("").to_list()))}
        else:
            column = (column.list.join(", ") if column.dtype == pl.List else column).fill_null("")
            names = column.unique().sort().to_list()
            codes = column.cast(pl.Enum(names)).to_physical().to_list()
            columns[name] = {"names": list(map(printable, names)), "codes": codes}
    return columns


def _json(value: Any) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _text(text: str) -> str:
    return html.escape(printable(text))


def _script_hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _page_file(name: str) -> str:
    return (resources.files("vocabframe.inspection") / "page" / name).read_text(encoding="utf-8")
