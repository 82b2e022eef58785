"""`report`: one HTML file with the summary, the plots and every entry. It needs no network."""

import base64
import hashlib
import html
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import resources
from string import Template
from typing import Any

import polars as pl

from vocabframe.corpus.groups import natural
from vocabframe.corpus.manifest import IS_ACCEPTED, describe_losses
from vocabframe.errors import ConfigError, require
from vocabframe.inspection.keywords import NULL, Groups, spoken
from vocabframe.inspection.plot import OVERVIEW, Charts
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
_FACTS = ("vocabulary_id", "corpus_id", "config_id", "ordering")
_FIRST = ("text", "form", "spelling", "count", "documents", "kind", "script")
_ESCAPED = ("text", "form", "spelling", "bytes")
_PHRASES = ("parts", "needed_by")  # whose tokens are quoted and escaped already


@takes(ReportJob)
def report(job: ReportJob) -> None:
    """Write the report. The same vocabulary and libraries give the same bytes."""
    require("altair", "notebook")
    converter = require("vl_convert", "notebook")
    method = method_of(as_vocabulary(job.vocabulary, job.private))
    vocabulary, header, table = method.vocabulary, method.vocabulary.header, _columns(method)
    Output.file(job.out).check(vocabulary.internal.inputs)
    scripts = {"vega": converter.javascript_bundle(), "script": _page_file("report.js")}
    digests = (base64.b64encode(hashlib.sha256(s.encode()).digest()) for s in scripts.values())
    facts = {name: header[name] or "none" for name in _FACTS}
    facts |= {name: json.dumps(v, ensure_ascii=False) for name, v in header["config"].items()}
    page = Template(_page_file("report.html")).substitute(
        scripts,
        # Nothing may be fetched, and only these two scripts may run, whatever the entries hold.
        allowed=" ".join(f"'sha256-{digest.decode()}'" for digest in digests),
        style=_page_file("report.css"),
        title=f"{method.title} vocabulary",
        name=_text(header["vocabulary_id"][:12]),
        introduction=_text(" ".join([*method.introduction(), *_origin(vocabulary)])),
        figures="".join(f"<div>{_definitions([figure])}</div>" for figure in _figures(vocabulary)),
        terms=_definitions(_terms(table)),
        facts=_definitions(facts.items()),
        keywords=_keywords(vocabulary),
        rule=_text(RULE),
        absent=_text(_in_place_of_absent(method)),
        charts=_json([chart.to_dict() for chart in _charts(method) if chart is not None]),
        entries=_json(table),
    )
    write_file(job.out, page.encode())


def _origin(vocabulary: Vocabulary) -> Iterator[str]:
    if dropped := dropped_phrases(vocabulary.header.get("dropped", {})):
        yield f"Dropped, and in no total: {', '.join(dropped)}."
    if counts := vocabulary.counts:
        sizes = counts.manifest.filter(IS_ACCEPTED)["bytes"]
        amount = f"{plural(counts.total_documents, 'document')}, {byte_size(int(sizes.sum()))}"
        losses = "".join(f"; {phrase}" for phrase, _ in describe_losses(counts.manifest))
        yield f"Counted in {plural(len(sizes), 'source')}: {amount}{losses}."
    elif vocabulary.header["corpus_id"]:
        yield "The corpus's counts were not at hand."


def _figures(vocabulary: Vocabulary) -> Iterator[tuple[str, str]]:
    header, entries = vocabulary.header, vocabulary.frame
    yield "entries", number(len(entries))
    if not (tokens := header["total_tokens"]):
        return
    yield "tokens in the corpus", number(tokens)
    if "tokens_before" in header:
        yield "fewer tokens for the corpus", percent(1 - tokens / header["tokens_before"])
    elif "bytes" in entries:
        sizes = entries["count"].cast(pl.Int128) * (entries["bytes"].str.len_bytes() // 2)
        yield "bytes per token", number(sizes.filter(~entries["reserved"]).sum() / tokens)
    else:
        missed = header.get("unknown_tokens", header["excluded_tokens"])
        yield "of all tokens covered", percent(1 - missed / tokens)
    if header["excluded_types"]:
        yield "types excluded", number(header["excluded_types"])
    else:
        yield "entries never seen", number(len(entries.filter(count=0, reserved=False)))


def _in_place_of_absent(method: Method) -> str:
    if not isinstance(method, TokenizerMethod) or method.spec.model_type == "WordLevel":
        return "Such text is unknown, or is cut into several tokens."
    spec = method.spec
    fate = "is dropped" if spec.unk_id is None else f"becomes {spec.id_to_token[spec.unk_id]}"
    return f"Such text is spelled in smaller pieces{'' if spec.byte_ids else f', or else {fate}'}."


def _keywords(vocabulary: Vocabulary) -> str:
    """A section, if there are groups to compare."""
    try:
        groups = Groups(vocabulary)
        largest = sorted(list(groups.sizes)[:_GROUPS], key=natural)
        leading, items = groups.leading(largest, _KEYWORDS), []
    except ConfigError:
        return ""
    for group in largest:
        rows = leading.filter(pl.col("group").eq_missing(group)).select("text", "g2").rows()
        words = "".join(f"<li>{_noted(spoken(text), f'{g2:,.1f}')}</li>" for text, g2 in rows)
        head = _noted(group or NULL, plural(groups.sizes[group], "token"))
        items.append(f"<dt>{head}</dt><dd><ol>{words}</ol></dd>")
    which = f"The {_GROUPS} largest of {len(groups.sizes):,} groups" * (len(groups.sizes) > _GROUPS)
    return (
        '<section class="card" aria-label="Keywords"><h2>Keywords</h2>'
        f"<p>{which or 'Each group'}, with what it uses more than the rest, and G².</p>"
        f'<dl id="keywords">{"".join(items)}</dl></section>\n'
    )


def _noted(text: str, note: str) -> str:
    return f"<bdi>{_text(text)}</bdi> <small>{note}</small>"


def _charts(method: Method) -> Iterator[Any]:
    yield from (draw(method.vocabulary) for draw in method.plots.values())
    charts = Charts(method)
    for kind in OVERVIEW:
        with suppress(ConfigError):  # it has no counts, or no entries
            yield getattr(charts, kind)()


def _definitions(pairs: Iterable[tuple[str, str]]) -> str:
    return "".join(f"<dt>{_text(name)}</dt><dd>{_text(value)}</dd>" for name, value in pairs)


def _json(value: Any) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _text(text: str) -> str:
    return html.escape(printable(text))


def _page_file(name: str) -> str:
    return (resources.files("vocabframe.show") / "page" / name).read_text(encoding="utf-8")


def _columns(method: Method) -> dict[str, Any]:
    """Column by column, and those with few values as codes. The row number is the ID."""
    kind = pl.when("reserved").then(pl.lit("reserved")).otherwise("kind")
    entries = method.entries.with_columns(kind=kind)
    texts = pl.Series(method.readable(entries["text"].to_list()), dtype=pl.String)
    if (texts != entries["text"]).any():
        entries = entries.with_columns(text=texts, spelling="text")
    if "parts" in entries:
        parts = [quoted(method.readable(row or ())) for row in entries["parts"].to_list()]
        entries = entries.with_columns(parts=pl.Series(parts))
    names = [name for name in (*_FIRST, *method.columns, *_PHRASES) if name in entries]
    filled = [
        n for n in names if n == "kind" or any(v not in (None, "") for v in entries[n].to_list())
    ]
    table = {name: _column(entries[name]) for name in filled}
    if "old_id" in table and entries["old_id"].has_nulls():
        origin = entries["old_id"].is_null().replace_strict({True: "new", False: "old"})
        table["origin"] = _column(origin.alias("origin")) | {"hidden": True}
    return table


def _terms(table: dict[str, Any]) -> Iterator[tuple[str, str]]:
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
