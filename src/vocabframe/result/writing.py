"""The five files of a result, and its entries as a table for people to read."""

import html
import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from vocabframe.counts.counts import Counts, write_counts
from vocabframe.settings import FORMAT_VERSION
from vocabframe.show.tables import align, percent
from vocabframe.show.text import RULE, escape, plural, printable
from vocabframe.storage.parquet import write_parquet
from vocabframe.storage.staging import Content

# Valid inside JSON strings, but some tools end a line at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_encode = json.JSONEncoder(ensure_ascii=False).encode
_SHOWN = (
    *("method", "vocabulary_id", "corpus_id", "config_id", "ordering", "max_size"),
    *("excluded_types", "excluded_tokens", "total_tokens"),
)
_HTML_ROWS = 10
_WIDEST = 200  # a longer cell juts out, or one long entry would pad every row
SLICE = 2**14  # entries that are spelled out at a time
_UNUSUAL = r"[^ -~À-ɏА-я‐-‧一-龥]"  # common characters need no look at their category


def result_files(
    header: Callable[[Path], Mapping[str, Any]], entries: pl.DataFrame, counts: Counts | None
) -> dict[str, Content]:
    """`header` is given the folder once the extra files lie in it."""

    def text(parts: Callable[[Mapping[str, Any], pl.DataFrame], Iterator[str]], path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(map(str.encode, parts(header(path.parent), entries)))

    files: dict[str, Content] = {}
    if counts is not None:
        about = {"format_version": FORMAT_VERSION, "corpus_id": counts.corpus_id}
        files["counts.parquet"] = partial(write_counts, counts)
        files["manifest.parquet"] = lambda path: write_parquet(path, [counts.manifest], about)
    return files | {
        "vocabulary.json": partial(text, _vocabulary_json),
        "vocabulary.txt": partial(text, text_table),
        "vocabulary.parquet": lambda path: write_parquet(path, [entries], header(path.parent)),
    }


def _vocabulary_json(header: Mapping[str, Any], entries: pl.DataFrame) -> Iterator[str]:
    """One field or entry a line, so that diffs read well."""
    yield "{\n" + "".join(f"  {_dump(name)}: {_dump(value)},\n" for name, value in header.items())
    lead = '  "entries": [\n'
    for part in entries.iter_slices(SLICE):
        fields = [f"{_dump(column.name)}: " + _as_json(column) for column in part]
        rows = pl.select("    {" + pl.concat_str(fields, separator=", ") + "}").to_series()
        yield lead + rows.str.join(",\n").item()
        lead = ",\n"
    yield "\n  ]\n}\n"


def _as_json(column: pl.Series) -> pl.Series:
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return column.cast(pl.String).fill_null("null")
    if column.dtype == pl.Float64 and column.is_finite().all():  # Python has its own exponents
        texts = column.cast(pl.String).fill_null("null")
        return respelled(texts, r"e|0\.0000", lambda text: _dump(float(text)))
    if column.dtype != pl.String:
        return pl.Series([_dump(value) for value in column.to_list()])
    unusual, usual = r"[\x00-\x1F\x{85}\x{2028}\x{2029}]", {"\\": "\\\\", '"': '\\"'}
    inner = respelled(column, unusual, lambda text: _dump(text)[1:-1], usual)
    return ('"' + inner + '"').fill_null("null")


def _dump(value: object) -> str:
    return _encode(value).translate(_LINE_BREAKS)


def text_table(header: Mapping[str, Any], entries: pl.DataFrame) -> Iterator[str]:
    """In parts. The text stands last, since no font agrees on its width."""
    yield f"# Display rule: {RULE}.\n"
    yield from (f"# {n}: {printable(str(header[n]))}\n" for n in ("format_version", *_SHOWN))
    others = entries.drop("text")
    names = pl.DataFrame({name: [name] for name in [*others.columns, "text"]})
    longest = pl.all().str.len_chars().max()
    parts = chain([names.drop("text")], map(_cells, others.iter_slices(SLICE)))
    widths = pl.concat(part.select(longest) for part in parts).max().row(0, named=True)
    widths = {name: min(width, _WIDEST) for name, width in widths.items()}
    numeric = [name for name, kind in entries.schema.items() if kind.is_numeric()]
    for cells in chain([names], map(_cells, entries.iter_slices(SLICE))):
        yield (align(cells, numeric, widths | {"text": 0}) + "\n").str.join().item()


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
    facts = "".join(row("td", name, header[name]) for name in _SHOWN)
    return (
        f"<div><p>{said}. All are in <code>.frame</code>, and these are the commonest words:</p>"
        f"<table>{''.join(rows)}</table>"
        f"<details><summary>Identities and totals</summary><table>{facts}</table></details></div>"
    )


def respelled(
    texts: pl.Series, unusual: str, spell: Callable[[str], str], usual: Mapping[str, str] = {}
) -> pl.Series:
    """`spell` on the texts that match a pattern. The others need only the `usual` replacements."""
    rows = texts.str.contains(unusual).arg_true()
    spelled = pl.Series([spell(text) for text in texts[rows]], dtype=pl.String)
    for old, new in usual.items():
        texts = texts.str.replace_all(old, new, literal=True)
    return texts.clone().scatter(rows, spelled) if len(rows) else texts


def _cells(entries: pl.DataFrame) -> pl.DataFrame:
    cells = []
    for column in sorted(entries, key=lambda column: column.name == "text"):
        if column.dtype == pl.Boolean:
            column = column.replace_strict({True: "yes", False: "no"}, default="no")
        texts = column.list.join(",") if column.dtype == pl.List else column.cast(pl.String)
        texts = texts.fill_null("-")
        usual = {character: escape(character) for character in "\\ "}
        cells.append(
            texts if column.dtype.is_numeric() else respelled(texts, _UNUSUAL, escape, usual)
        )
    return pl.DataFrame(cells)
