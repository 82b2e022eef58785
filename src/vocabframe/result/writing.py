"""The five files of a result, and its entries as a table for people to read."""

import html
import json
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from vocabframe.counts.counts import Counts, write_counts
from vocabframe.settings import FORMAT_VERSION
from vocabframe.show.tables import percent
from vocabframe.show.text import RULE, escape, plural, printable
from vocabframe.storage.parquet import write_parquet
from vocabframe.storage.staging import Content

# Valid inside JSON strings, but some tools end a line at them.
_LINE_BREAKS = {chr(code): f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_SHOWN = (
    *("method", "vocabulary_id", "corpus_id", "config_id", "ordering", "max_size"),
    *("excluded_types", "excluded_tokens", "total_tokens"),
)
_HTML_ROWS = 10
_WIDEST = 200  # a longer cell juts out, or one long entry would pad every row
SLICE = 2**14  # entries that are spelled out at a time
_UNUSUAL = r"[^ -~À-ɏА-я‐-‧一-龥]"  # common characters need no look at their category


def result_files(
    header: Mapping[str, Any], entries: pl.DataFrame, counts: Counts | None
) -> dict[str, Content]:
    """The largest come first, so that they are begun first."""
    files: dict[str, Content] = {}
    if counts is not None:
        about = {"format_version": FORMAT_VERSION, "corpus_id": counts.corpus_id}
        files["counts.parquet"] = partial(write_counts, counts)
        files["manifest.parquet"] = lambda path: write_parquet(path, [counts.manifest], about)
    return files | {
        "vocabulary.json": partial(_write_text, _vocabulary_json(header, entries)),
        "vocabulary.txt": partial(_write_text, text_table(header, entries)),
        "vocabulary.parquet": lambda path: write_parquet(path, [entries], header),
    }


def _write_text(parts: Iterator[str], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(map(str.encode, parts))


def _vocabulary_json(header: Mapping[str, Any], entries: pl.DataFrame) -> Iterator[str]:
    """One field or entry a line, so that diffs read well."""
    head = "".join(f'  "{n}": {json.dumps(v, ensure_ascii=False)},\n' for n, v in header.items())
    lead = "{\n" + head.translate(str.maketrans(_LINE_BREAKS)) + '  "entries": [\n'
    fields = [  # each is encoded as an object of its own, and then has a space after its name
        f'"{name}": ' + pl.struct(v=name).struct.json_encode().str.slice(len('{"v":')).str.head(-1)
        for name in entries.columns
    ]
    row = "    {" + pl.concat_str(fields, separator=", ").str.replace_many(_LINE_BREAKS) + "}"
    for part in entries.iter_slices(SLICE):
        yield lead + part.select(row.str.join(",\n")).item()
        lead = ",\n"
    yield "\n  ]\n}\n"


def text_table(header: Mapping[str, Any], entries: pl.DataFrame) -> Iterator[str]:
    """In parts. The text stands last, since no font agrees on its width."""
    yield f"# Display rule: {RULE}.\n"
    yield from (f"# {n}: {printable(str(header[n]))}\n" for n in ("format_version", *_SHOWN))
    others = entries.drop("text")
    longest = pl.all().str.len_chars().max()
    sizes = pl.concat(_cells(part).select(longest) for part in others.iter_slices(SLICE)).max()
    padded = []
    for name, kind in others.schema.items():
        text, width = pl.col(name).str, min(max(sizes[name].item(), len(name)), _WIDEST)
        padded.append(text.pad_start(width) if kind.is_numeric() else text.pad_end(width))
    line = pl.concat_str(*padded, "text", separator="  ") + "\n"
    names = pl.DataFrame({name: [name] for name in entries.columns})
    for cells in chain([names], map(_cells, entries.iter_slices(SLICE))):
        yield cells.select(line.str.join()).item()


def _cells(entries: pl.DataFrame) -> pl.DataFrame:
    cells = []
    for column in entries:
        if column.dtype == pl.Boolean:
            column = column.replace_strict({True: "yes", False: "no"}, default="no")
        texts = column.list.join(",") if column.dtype == pl.List else column.cast(pl.String)
        texts = texts.fill_null("-")
        cells.append(texts if column.dtype.is_numeric() else _escaped(texts))
    return pl.DataFrame(cells)


def _escaped(texts: pl.Series) -> pl.Series:
    """`escape` for each. Python is asked only about those with an unusual character."""
    rows = texts.str.contains(_UNUSUAL).arg_true()
    usual = texts.str.replace_many({character: escape(character) for character in "\\ "})
    return usual.scatter(rows, list(map(escape, texts[rows]))) if len(rows) else usual


def commonest(entries: pl.DataFrame, most: int) -> pl.DataFrame:
    """The commonest words among the entries, or if there are none, the commonest of any kind."""
    words = entries.filter(kind="word")
    chosen = words if len(words) else entries.filter(~pl.col("reserved"))
    return chosen.sort("count", descending=True, maintain_order=True).head(most)


def coverage(header: Mapping[str, Any], entries: pl.DataFrame, counts: Counts | None) -> str:
    """Of the words too, since the blanks between them are half of the tokens."""
    tokens, words = header["total_tokens"], pl.col("count").filter(kind="word").sum()
    missed = header.get("unknown_tokens", header["excluded_tokens"])
    said = f"{percent(1 - missed / tokens)} of the corpus's {plural(tokens, 'token')}"
    batches = counts.batches() if counts and header["excluded_types"] else ()
    if all_words := sum(batch.select(words).item() for batch in batches):
        said += f" and {percent(entries.select(words).item() / all_words)} of its words"
    return said


def html_summary(header: Mapping[str, Any], entries: pl.DataFrame, counts: Counts | None) -> str:
    def row(tag: str, *cells: object) -> str:
        shown = (html.escape(printable(str(cell))) for cell in cells)
        # Without the classes, a notebook takes text between two dollar signs for mathematics.
        opening = f'<{tag} class="tex2jax_ignore mathjax_ignore" style="text-align:left">'
        return "<tr>" + "".join(f"{opening}{cell}</{tag}>" for cell in shown) + "</tr>"

    said = f"<b>{plural(len(entries), 'entry', 'entries')}</b> ({html.escape(header['method'])})"
    if header["total_tokens"]:
        said += f", which cover {coverage(header, entries, counts)}"
    columns = _cells(commonest(entries, _HTML_ROWS))
    columns = columns.select("text", "count", pl.exclude("text", "count", "reserved"))
    rows = [row("th", *columns.columns), *(row("td", *cells) for cells in columns.rows())]
    said += ". All are in <code>.frame</code>, and these are the commonest words:"
    return f"<div><p>{said}</p><table>{''.join(rows)}</table></div>"
