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
from vocabframe.methods import as_vocabulary, method_of
from vocabframe.methods.base import Method
from vocabframe.methods.tokenized import TokenizerMethod
from vocabframe.result import Vocabulary
from vocabframe.result.glossary import meaning
from vocabframe.settings.inspecting import ReportJob
from vocabframe.settings.jobs import takes
from vocabframe.show.tables import number, percent
from vocabframe.show.text import RULE, byte_size, dropped_phrases, escape, plural, printable
from vocabframe.storage.outputs import Output
from vocabframe.storage.staging import write_file
from vocabframe.tokenizer.explaining import quoted

_GROUPS, _KEYWORDS = 20, 10  # that are shown
_FIRST = ("text", "form", "spelling", "count", "documents", "kind", "script")
_ESCAPED = ("text", "form", "spelling", "bytes")
_PHRASES = ("parts", "needed_by")  # whose tokens are quoted and escaped already


@takes(ReportJob)
def report(job: ReportJob) -> None:
    """Write the report. The same vocabulary and libraries give the same bytes."""
    require("altair", "notebook")
    converter = require("vl_convert", "notebook")
    method = method_of(as_vocabulary(job.vocabulary, job.private))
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
        origin=_text(f"{_dropped(header)} {_origin(method.vocabulary)}".strip()),
        figures="".join(
            f"<div><dt>{_text(name)}</dt><dd>{_text(value)}</dd></div>"
            for name, value in _figures(method.vocabulary)
        ),
        terms=_definitions(terms(table)),
        facts=_definitions(_facts(method.vocabulary)),
        keywords=_keywords(method.vocabulary),
        rule=_text(RULE),
        absent=_text(_in_place_of_absent(method)),
        charts=_json([chart.to_dict() for chart in _charts(method)]),
        entries=_json(table),
    )
    write_file(job.out, page.encode())


def _dropped(header: Mapping[str, Any]) -> str:
    dropped = dropped_phrases(header.get("dropped", {}))
    return f"Dropped, and in no total: {', '.join(dropped)}." if dropped else ""


def _origin(vocabulary: Vocabulary) -> str:
    if vocabulary.counts is None:
        has_corpus = vocabulary.header["corpus_id"]
        return "The corpus's counts were not at hand." if has_corpus else "Made without a corpus."
    manifest = vocabulary.counts.manifest
    read = manifest.filter(IS_ACCEPTED)
    documents = plural(vocabulary.counts.total_documents, "document")
    size = byte_size(int(read["bytes"].sum()))
    losses = "".join(f"; {phrase}" for phrase, _ in describe_losses(manifest))
    return f"Counted in {plural(len(read), 'source')}: {documents}, {size}{losses}."


def _figures(vocabulary: Vocabulary) -> Iterator[tuple[str, str]]:
    header, ordinary = vocabulary.header, vocabulary.frame.filter(~pl.col("reserved"))
    yield "entries", number(len(vocabulary))
    if "original_size" in header:
        yield "entries before", number(header["original_size"])
    if not (tokens := header["total_tokens"]):
        return
    yield "tokens in the corpus", number(tokens)
    if "tokens_before" in header:
        yield "fewer tokens for the corpus", percent(1 - tokens / header["tokens_before"])
    elif "bytes" in ordinary.columns:
        size = pl.col("count").cast(pl.Int128) * (pl.col("bytes").str.len_bytes() // 2)
        yield "bytes per token", number(ordinary.select(size.sum()).item() / tokens)
    else:
        missed = header.get("unknown_tokens", header["excluded_tokens"])
        yield "of all tokens covered", percent(1 - missed / tokens)
    if header["excluded_types"]:
        yield "types excluded", number(header["excluded_types"])
    if least := ordinary.select(pl.min("count")).item():
        yield "count of the rarest entry", number(least)
    else:
        yield "entries never seen", number(len(ordinary.filter(count=0)))


def _in_place_of_absent(method: Method) -> str:
    if not isinstance(method, TokenizerMethod) or method.spec.model_type == "WordLevel":
        return "Such text is unknown, or is cut into several tokens."
    spec = method.spec
    if spec.byte_ids:
        return "Such text is spelled in smaller pieces."
    fate = "is dropped" if spec.unk_id is None else f"becomes {spec.id_to_token[spec.unk_id]}"
    if spec.model_type == "WordPiece":
        return f"Such a word {fate}, unless smaller pieces spell all of it."
    return f"Such text is cut into smaller pieces, and a character that has none {fate}."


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
    groups, items = Groups.of(vocabulary), []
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
    subject = Subject(method)
    kinds += ["lengths", "kinds", "scripts"] if len(subject.ordinary) else []
    own = [draw(method.vocabulary) for draw in method.plots.values()]
    return [*(chart for chart in own if chart is not None), *(CHARTS[k](subject) for k in kinds)]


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
    entries = _listing(method).with_columns(kind=kind)
    names = dict.fromkeys([*_FIRST, *method.columns, *_PHRASES])
    filled = [entries[name] for name in names if name in entries and not _is_empty(entries[name])]
    table = {column.name: _column(column) for column in filled}
    if "old_id" in table and 0 < entries["old_id"].null_count() < len(entries):
        origin = entries["old_id"].is_null().replace_strict({True: "new", False: "old"})
        table["origin"] = _column(origin.alias("origin")) | {"hidden": True}
    return table


def _is_empty(column: pl.Series) -> bool:
    blank = column == "" if column.dtype == pl.String else column.is_null()
    return column.name != "kind" and blank.fill_null(True).all()


def _listing(method: Method) -> pl.DataFrame:
    """The entries for a reader: `text` is decoded, and a `spelling` is beside it if need be."""
    entries = method.entries
    texts = pl.Series(method.readable(entries["text"].to_list()), dtype=pl.String)
    if "parts" in entries.columns:
        parts = [quoted(method.readable(row or ())) for row in entries["parts"].to_list()]
        entries = entries.with_columns(parts=pl.Series(parts))
    is_plain = (texts == entries["text"]).all()
    return entries if is_plain else entries.with_columns(text=texts, spelling="text")


def terms(table: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The meaning of each column and each choice of a filter that this table has."""
    for name, column in table.items():
        for choice in [None, *column.get("choices", ())]:
            if said := meaning(name, choice):
                yield name if choice is None else f"{name}: {choice}", said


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
