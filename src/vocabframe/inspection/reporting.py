"""`report`: one HTML file with the summary, the plots and every entry. It needs no network."""

import base64
import hashlib
import html
import json
from collections.abc import Iterable, Iterator
from importlib import resources
from string import Template
from typing import Any

from vocabframe.artifacts import Vocabulary
from vocabframe.artifacts.outputs import Output
from vocabframe.artifacts.staging import write_file
from vocabframe.config import StrPath
from vocabframe.corpus.manifest import IS_ACCEPTED, describe_losses
from vocabframe.display import RULE, byte_size, plural, printable
from vocabframe.errors import require
from vocabframe.inspection.charts import CHARTS, Subject
from vocabframe.inspection.keyness import Groups, spoken
from vocabframe.inspection.listing import columns, terms
from vocabframe.layout import number
from vocabframe.methods import method_of
from vocabframe.methods.base import Method

_GROUPS, _KEYWORDS = 20, 10  # that are shown


def report(vocabulary: Vocabulary | StrPath, out: StrPath = "report.html") -> None:
    """Write the report. The same vocabulary and libraries give the same bytes."""
    require("altair", "notebook")
    converter = require("vl_convert", "notebook")
    method = method_of(vocabulary)
    header = method.vocabulary.header
    Output.file(out).check(method.vocabulary._all_inputs)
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
        charts=_json([chart.to_dict() for chart in _charts(method)]),
        entries=_json(table),
    )
    write_file(out, page.encode())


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
    return (resources.files("vocabframe.inspection") / "page" / name).read_text(encoding="utf-8")
