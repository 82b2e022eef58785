"""A vocabulary in other tools' formats, with the same IDs or not at all."""

import csv
import io
from collections.abc import Callable

import polars as pl

from vocabframe.artifacts.outputs import Output
from vocabframe.artifacts.result import Vocabulary
from vocabframe.artifacts.staging import write_file
from vocabframe.config import EXPORT_FORMATS, StrPath
from vocabframe.display import escape, plural, quote, some
from vocabframe.errors import ArtifactError
from vocabframe.methods import as_vocabulary, method_of
from vocabframe.validation import check_choice

# Loaders differ in where they end a line, and some strip blanks or a BOM from it.
_UNFIT_FOR_A_LINE = r"[\n\r\x0B\x0C\x1C-\x1F\x{85}\x{2028}\x{2029}]|^\s|\s$"
_UNFIT_FOR_GENSIM = r"[\t\n]"
_FORMULA_STARTS = tuple("=+-@＝＋－＠'")


def export(vocabulary: Vocabulary | StrPath, *, format: str, out: StrPath) -> None:
    """Write one file for another tool: "huggingface", "vocab-txt", "csv" or "gensim"."""
    check_choice("format", format, EXPORT_FORMATS)
    writers: dict[str, Callable[[Vocabulary], str]] = {
        "huggingface": lambda vocabulary: method_of(vocabulary).tokenizer_json(),
        "vocab-txt": _vocab_txt,
        "csv": _csv,
        "gensim": _gensim,
    }
    vocabulary = as_vocabulary(vocabulary)
    Output.file(out).check(vocabulary._all_inputs)
    write_file(out, writers[format](vocabulary).encode())


def _vocab_txt(vocabulary: Vocabulary) -> str:
    _refuse_unfit(vocabulary, "vocab-txt", _UNFIT_FOR_A_LINE)
    return "".join(f"{text}\n" for text in vocabulary.frame["text"])


def _gensim(vocabulary: Vocabulary) -> str:
    """What `gensim.corpora.Dictionary.load_from_text` reads."""
    if "documents" not in vocabulary.frame.columns:
        raise ArtifactError("gensim's format needs document counts. Build again with --documents.")
    _refuse_unfit(vocabulary, "gensim", _UNFIT_FOR_GENSIM)
    rows = vocabulary.frame.select("id", "text", "documents").iter_rows()
    lines = [f"{id}\t{text}\t{documents}\n" for id, text, documents in rows]
    return "".join([f"{vocabulary.header['total_documents']}\n", *lines])


def _csv(vocabulary: Vocabulary) -> str:
    """The byte-order mark makes Excel read UTF-8."""
    frame = vocabulary.frame.with_columns(pl.col(pl.List(pl.String)).list.join(","))
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(frame.columns)
    writer.writerows([_cell(value) for value in row] for row in frame.iter_rows())
    return "\ufeff" + out.getvalue()


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return str(value).lower() if isinstance(value, bool) else value
    # A spreadsheet that splits at semicolons would find a cell's start after one.
    shown = escape(value).replace(";", "\\u{3B}") if len(value) > 1 else escape(value)
    return "'" + shown if shown.startswith(_FORMULA_STARTS) else shown


def _refuse_unfit(vocabulary: Vocabulary, name: str, pattern: str) -> None:
    unfit = vocabulary.frame.filter(pl.col("text").str.contains(pattern))
    if unfit.is_empty():
        return
    named = [f"{quote(text)} (ID {id})" for id, text in unfit.select("id", "text").iter_rows()]
    ways = method_of(vocabulary).ways_around(unfit)
    again = f"Build again with {' '.join(ways)}, or export" if ways else "Export"
    raise ArtifactError(
        f"{name} cannot hold {plural(len(unfit), 'entry', 'entries')}: {some(named, 8)}. "
        f"Leaving them out would shift the IDs. {again} as huggingface or csv."
    )
