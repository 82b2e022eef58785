"""A vocabulary in other tools' formats, with the same IDs or not at all."""

import csv
import io
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from vocabframe.artifacts.further import json_in, tell_of_overrides
from vocabframe.artifacts.result import Vocabulary
from vocabframe.errors import ArtifactError, Flag, Place, notify
from vocabframe.methods import method_of
from vocabframe.settings.coding import ExportJob
from vocabframe.settings.jobs import takes
from vocabframe.show.text import escape, plural, quote, some
from vocabframe.storage.outputs import Output, refuse_foreign
from vocabframe.storage.staging import write_file
from vocabframe.subword.roles import declaring

# Loaders differ in where they end a line, and some strip blanks or a BOM from it.
_UNFIT_FOR_A_LINE = r"[\n\r\x0B\x0C\x1C-\x1F\x{85}\x{2028}\x{2029}]|^\s|\s$"
_UNFIT_FOR_GENSIM = r"[\t\n]"
_OURS = "exported_by_vocabframe"  # by which a later export knows that it may replace the file
_FORMULA_STARTS = tuple("=+-@＝＋－＠'")


@takes(ExportJob)
def export(job: ExportJob) -> None:
    """Write a file for another tool: "huggingface", "tiktoken", "vocab-txt", "csv" or "gensim".

    Beside a tiktoken file goes OUT.json, and beside a tokenizer.json its tokenizer_config.json.
    `force` lets these replace a file that no export wrote.
    """
    writers: dict[str, Callable[[Vocabulary], str]] = {
        "huggingface": lambda vocabulary: method_of(vocabulary).tokenizer_json(),
        "tiktoken": _tiktoken,
        "vocab-txt": _vocab_txt,
        "csv": _csv,
        "gensim": _gensim,
    }
    method, out = method_of(job.vocabulary), Path(job.out)
    vocabulary, beside = method.vocabulary, _companion(job.format, out)
    Output.file(out).check(vocabulary.inside.inputs)
    about = method.tiktoken() if job.format == "tiktoken" else None
    text = writers[job.format](vocabulary)
    files = {}
    if beside and about:
        files[beside] = _json(about)
        refuse_foreign([] if json_in(beside).keys() == about.keys() else [beside], job.force)
    elif beside and (job.force or _OURS in json_in(beside) or not os.path.lexists(beside)):
        declared = declaring(json.loads(text).get("added_tokens") or [])
        files[beside] = _json({**declared, **method.tokenizer_settings(), _OURS: True})
    elif beside:  # the tokenizer is of use without it
        notify(
            "kept_file",
            Place(beside),
            " stays, and may give other roles than ours; ",
            Flag("force", True),
            " replaces it",
        )
    for path in files:
        Output.file(path).check(vocabulary.inside.inputs)
    for path, content in ({out: text} | files).items():
        write_file(path, content.encode())
    if files and job.format == "huggingface":
        tell_of_overrides(out.parent, ())


def _companion(format: str, out: Path) -> Path | None:
    """The further file of an export. transformers finds its files by their names."""
    if format == "tiktoken":
        if out.exists() and not out.is_file():
            raise ArtifactError(
                Place(out), " is not a file. Give ", Flag("out"), " a name such as bpe.tiktoken."
            )
        return Path(f"{out}.json")
    is_found = format == "huggingface" and out.name == "tokenizer.json"
    return out.with_name("tokenizer_config.json") if is_found else None


def _json(settings: Mapping[str, Any]) -> str:
    return json.dumps(settings, indent=1) + "\n"


def _tiktoken(vocabulary: Vocabulary) -> str:
    """What `tiktoken.load.load_tiktoken_bpe` reads."""
    spelled = pl.col("bytes").str.decode("hex").bin.encode("base64")
    lines = vocabulary.frame.filter(reserved=False).select(pl.format("{} {}\n", spelled, "id"))
    return str(lines.to_series().str.join().item())


def _vocab_txt(vocabulary: Vocabulary) -> str:
    _refuse_unfit(vocabulary, "vocab-txt", _UNFIT_FOR_A_LINE)
    return "".join(f"{text}\n" for text in vocabulary.frame["text"])


def _gensim(vocabulary: Vocabulary) -> str:
    """What `gensim.corpora.Dictionary.load_from_text` reads."""
    if "documents" not in vocabulary.frame.columns:
        raise ArtifactError(
            "gensim's format needs document counts. Build again with ", Flag("documents", True), "."
        )
    _refuse_unfit(vocabulary, "gensim", _UNFIT_FOR_GENSIM)
    # Tf-idf divides by these numbers. Leaving such entries out would make gaps among the IDs,
    # and gensim takes a dictionary's length for its next ID.
    absent = vocabulary.frame.filter(documents=0, reserved=False)
    if absent.height:
        notify(
            "adjusted",
            f"gensim cannot weigh an entry in no document, so {absent.height:,} say 1 document",
        )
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
    ways = method_of(vocabulary).ways_around(unfit)
    listed = tuple((" ", way) for way in ways)
    again = ("Build again with", listed, ", or export") if ways else "Export"
    raise ArtifactError(
        f"{name} cannot hold {plural(len(unfit), 'entry', 'entries')}: {some(named, 8)}. "
        "Leaving them out would shift the IDs. ",
        again,
        " as huggingface or csv.",
    )
