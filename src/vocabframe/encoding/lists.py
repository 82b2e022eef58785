"""A vocabulary as a plain list, for tools that run no tokenizer."""

import csv
import io

import polars as pl

from vocabframe.errors import ArtifactError, Flag
from vocabframe.result.result import Vocabulary
from vocabframe.show.text import escape, plural, quote, some

# Loaders differ in where they end a line, and some strip blanks or a BOM from it.
_UNFIT_FOR_A_LINE = r"[\n\r\x0B\x0C\x1C-\x1F\x{85}\x{2028}\x{2029}]|^\s|\s$"
_UNFIT_FOR_GENSIM = r"[\t\n]"
_FORMULA_STARTS = tuple("=+-@＝＋－＠'")


def _vocab_txt(vocabulary: Vocabulary) -> str:
    _refuse_unfit(vocabulary, "vocab-txt", _UNFIT_FOR_A_LINE)
    return "".join(f"{text}\n" for text in vocabulary.frame["text"])


def _gensim(vocabulary: Vocabulary) -> str:
    """What `gensim.corpora.Dictionary.load_from_text` reads."""
    if "documents" not in vocabulary.frame.columns:
        raise ArtifactError(
            f"gensim's format needs document counts. Build again with {Flag('documents', True)}."
        )
    _refuse_unfit(vocabulary, "gensim", _UNFIT_FOR_GENSIM)
    # Tf-idf divides by these numbers. Leaving such entries out would make gaps among the IDs,
    # and gensim takes a dictionary's length for its next ID.
    rows = vocabulary.frame.select("id", "text", pl.col("documents").clip(1)).iter_rows()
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
    raise ArtifactError(
        f"{name} cannot hold {plural(len(unfit), 'entry', 'entries')}: {some(named, 8)}. Leaving "
        "them out would shift the IDs. Export as huggingface or csv, or build a vocabulary of "
        f"words without them, as with {Flag('drop_kind', ('space', 'newline'))}."
    )


LISTS = {"vocab-txt": _vocab_txt, "csv": _csv, "gensim": _gensim}
