"""A vocabulary in other tools' formats, with the same IDs or not at all."""

import csv
import io
import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from vocabframe.corpus.sources import Source
from vocabframe.encoding.opening import open_tokenizer, ours_or_foreign, spec_of
from vocabframe.errors import ArtifactError, ConfigError, Flag, Place, notify, words_of
from vocabframe.formats.base import Configured, UnfitError, Written, chat_setting
from vocabframe.formats.formats import FORMATS, load_tokenizer
from vocabframe.formats.gguf.converting import convert
from vocabframe.formats.gguf.model import Base, Table, write_model
from vocabframe.methods import method_of
from vocabframe.methods.base import Method
from vocabframe.methods.tokenized import TokenizerMethod
from vocabframe.model.configs import standalone_settings, with_named_tokens
from vocabframe.model.original import ORIGINAL, configured, original_json
from vocabframe.model.tensors import row_readers
from vocabframe.result.extra_files import StoredFile, is_as_written, json_in, warn_of_overrides
from vocabframe.result.result import Vocabulary, file_bytes
from vocabframe.settings.coding import ExportJob
from vocabframe.settings.jobs import takes
from vocabframe.show.text import escape, plural, quote, some
from vocabframe.storage.outputs import Output, files_named, refuse_foreign
from vocabframe.storage.staging import write_file
from vocabframe.tokenizer.checkpoint import read_text
from vocabframe.tokenizer.roles import ROLE_FILES, SETTINGS, declaring
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.vocabulary import IS_BLANK

# Loaders differ in where they end a line, and some strip blanks or a BOM from it.
_UNFIT_FOR_A_LINE = r"[\n\r\x0B\x0C\x1C-\x1F\x{85}\x{2028}\x{2029}]|^\s|\s$"
_UNFIT_FOR_GENSIM = r"[\t\n]"
_OURS = "exported_by_vocabframe"  # by which a later export knows that it may replace the file
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin", "adapter_model.bin")
_TEMPLATES = "additional_chat_templates/*.jinja"
_FORMULA_STARTS = tuple("=+-@＝＋－＠'")


@takes(ExportJob)
def export(job: ExportJob) -> dict[str, Any]:
    """Write a file for another tool, and give back what was written and who checked it.

    Beside a tiktoken file goes OUT.json, and beside a tokenizer.json its tokenizer_config.json.
    `force` lets these replace a file that no export wrote.
    """
    out, beside = Path(job.out), _companion(job.format, Path(job.out))
    whole = [name for name in ("base", "converter") if getattr(job, name) is not None]
    if whole and job.format != "gguf":
        raise ConfigError(f"{Flag(whole[0])} is for {Flag('format', 'gguf')}. Leave it out.")
    if whole[1:]:
        raise ConfigError(f"Give one of {Flag('base')} and {Flag('converter')}.")
    source = _Source.open(job)
    inputs = (*source.inputs, *files_named(job.base, job.converter, *source.weights))
    Output.file(out).check(inputs)
    with ExitStack() as scratch:
        written = _written(source, job, scratch)
        files = _beside(beside, source, written.beside, job.force) if beside else {}
        for path in files:
            Output.file(path).check(inputs)
        write_file(out, written.content)
    for path, content in files.items():
        write_file(path, content.encode())
    if files and job.format == "huggingface":
        warn_of_overrides(out.parent, ())
    facts = {"format": job.format, "out": os.fspath(job.out), "size": source.size}
    checked = {"checked_by": written.checked_by} if job.format in FORMATS else {}
    return facts | checked | written.facts


@dataclass(frozen=True)
class _Source:
    """What is exported: a result of ours, or any other tokenizer."""

    held: Method | Configured
    inputs: tuple[Source, ...]
    size: int
    folder: Path | None  # where it was opened from

    @classmethod
    def open(cls, job: ExportJob) -> Self:
        is_plain = job.revision is None and job.pat_str is None
        given = job.vocabulary
        if job.converter is not None:
            return cls._of_model(given, job)
        found = (
            ours_or_foreign(given) if is_plain else open_tokenizer(given, job.revision, job.pat_str)
        )
        if isinstance(found, Vocabulary):
            stored = found.internal.files.values()
            paths = [each.path.parent for each in stored if isinstance(each, StoredFile)]
            paths += [Path(given)] if isinstance(given, str | os.PathLike) else []
            return cls(
                method_of(found), found.internal.inputs, len(found), min(paths, default=None)
            )
        spec = replace(spec_of(found), markers_as_text=False)
        if spec.checkpoint:
            held = configured(with_named_tokens(spec), spec.checkpoint)
        else:  # an object, perhaps of transformers
            roles = dict(getattr(given, "special_tokens_map", {}))
            roles |= {"chat_template": t} if (t := getattr(given, "chat_template", None)) else {}
            held = Configured(spec, standalone_settings(spec, {SETTINGS: roles}))
        folder = spec.checkpoint.folder if spec.checkpoint else None
        return cls(held, found.inputs, len(held.spec.id_to_token), folder)

    @classmethod
    def _of_model(cls, given: Any, job: ExportJob) -> Self:
        """As transformers has it, since training may have saved over a result of ours."""
        if not (isinstance(given, str | os.PathLike) and _weights_in(Path(given))):
            raise ConfigError(
                f"{Flag('converter')} needs a model's folder on this disk, with its weights and "
                "its tokenizer. Leave it out to write the tokenizer alone."
            )
        spec = with_named_tokens(load_tokenizer(given, job.revision, job.pat_str))
        assert spec.checkpoint
        inputs = files_named(spec.checkpoint.tokenizer_file, *Path(given).glob("*.json"))
        return cls(configured(spec, spec.checkpoint), inputs, len(spec.id_to_token), Path(given))

    @property
    def weights(self) -> list[Path]:
        return _weights_in(self.folder) if self.folder else []

    @property
    def text(self) -> str:
        return self.held.tokenizer_json() if isinstance(self.held, Method) else self.held.spec.text

    @property
    def settings(self) -> Mapping[str, Any]:
        held = self.held
        if isinstance(held, Method):
            settings, vocabulary = held.tokenizer_settings(), held.vocabulary
            names = [
                Path(name) for name in vocabulary.internal.files if Path(name).match(_TEMPLATES)
            ]
            found = ((n, file_bytes(vocabulary, n.as_posix(), as_written=False)) for n in names)
            others = {name.stem: content.decode(errors="replace") for name, content in found}
        else:
            paths = sorted(self.folder.glob(_TEMPLATES)) if self.folder else []
            settings, others = held.settings, {path.stem: read_text(path) for path in paths}
        default = settings.get("chat_template")
        return {**settings, **chat_setting(default if isinstance(default, str) else None, others)}

    def configured(self) -> Configured:
        held = self.held
        if isinstance(held, Configured):
            return Configured(held.spec, self.settings)
        spec = (
            held.spec if isinstance(held, TokenizerMethod) else TokenizerSpec.from_json(self.text)
        )
        new: list[str] = []
        if ORIGINAL in held.vocabulary.internal.files:
            new = held.vocabulary.frame.filter(pl.col("old_id").is_null())["text"].to_list()
        return Configured(spec, self.settings, frozenset(new))


def _weights_in(folder: Path) -> list[Path]:
    return sorted(path for pattern in _WEIGHTS for path in folder.glob(pattern))


def _written(source: _Source, job: ExportJob, scratch: ExitStack) -> Written:
    if job.format == "huggingface":
        return Written(source.text.encode())
    format = FORMATS.get(job.format)
    if not (format and format.write):
        if not isinstance(source.held, Method):
            raise ConfigError(
                f"{job.format} lists a vocabulary that vocabframe made, and this tokenizer is from "
                "elsewhere. Export it as huggingface."
            )
        lists = {"vocab-txt": _vocab_txt, "csv": _csv, "gensim": _gensim}
        return Written(lists[job.format](source.held.vocabulary).encode())
    try:
        if job.converter is not None and source.folder:
            # Beside the output, since the system's temporary folder may be too small for a model.
            (place := Path(job.out).absolute().parent).mkdir(parents=True, exist_ok=True)
            folder = scratch.enter_context(
                tempfile.TemporaryDirectory(prefix=".vocabframe-", dir=place)
            )
            written = convert(source.configured(), source.folder, Path(job.converter), Path(folder))
        elif job.base is not None:
            written = _model(source, Path(job.base), scratch)
        else:
            written = format.write(source.configured())
    except UnfitError as error:
        raise ArtifactError(
            f"{words_of(error)} Nothing was written; huggingface holds any tokenizer."
        ) from None
    if written.checked_by is None:
        notify("unchecked", "the export was not checked, since llama-tokenize is not on the PATH")
    if job.format == "gguf" and "tensors" not in written.facts and source.weights:
        notify(
            "left_out",
            f"{Place(job.out)} holds the tokenizer alone, and llama.cpp cannot run it; for the "
            f"whole model pass {Flag('converter')}, or {Flag('base')} after a trim or a growth",
        )
    return written


def _model(source: _Source, base: Path, scratch: ExitStack) -> Written:
    """A trim or a growth, in the original's GGUF."""
    refusal = ConfigError(
        f"{Flag('base')} is for the result of `trim` or `grow`, whose model keeps its rows. "
        f"Pass {Flag('converter')} for any other model."
    )
    if not isinstance(source.held, Method) or ORIGINAL not in source.held.vocabulary.internal.files:
        raise refusal
    vocabulary = source.held.vocabulary
    old_ids = vocabulary.frame["old_id"].to_list()
    new = vocabulary.frame.filter(pl.col("old_id").is_null())
    if len(new) and len(old_ids) - len(new) < vocabulary.header["original_size"]:  # retrained
        raise refusal
    # A fine-tuning may have changed any tensor, and only the rows of new tokens would be carried.
    ours = {
        each.path for each in vocabulary.internal.files.values() if isinstance(each, StoredFile)
    }
    changed = [path.name for path in source.weights if path.absolute() not in ours]
    if changed := changed or _changed(vocabulary, _WEIGHTS):
        raise ConfigError(
            f"The weights have changed since this result was written ({some(changed)}), and "
            f"{Flag('base')} would keep the original's. Pass {Flag('converter')} in its place."
        )
    opened = Base.open(base, TokenizerSpec.parse(original_json(vocabulary)))
    ids = vocabulary.token_to_id
    parts = {row["id"]: [ids[text] for text in row["parts"]] for row in new.to_dicts()}
    tables = _tables(vocabulary, scratch) if len(new) else []
    is_edited = bool(_changed(vocabulary, (*ROLE_FILES[:2], "*.jinja")))
    return write_model(source.configured(), opened, old_ids, tables, parts, is_edited)


def _changed(vocabulary: Vocabulary, patterns: tuple[str, ...]) -> list[str]:
    """Those of a result's files that match, and that are there but not as they were written."""
    changed = []
    for name, sha256 in vocabulary.internal.digests.items():
        stored = vocabulary.internal.files.get(name)
        content = (
            stored.path if isinstance(stored, StoredFile) and stored.path.is_file() else stored
        )
        if any(map(Path(name).match, patterns)) and isinstance(content, Path | bytes):
            changed += [] if is_as_written(name, content, sha256) else [name]
    return changed


def _tables(vocabulary: Vocabulary, scratch: ExitStack) -> list[Table]:
    """The tensors of a result's weights that may have a row for each token."""
    tables: list[Table] = []
    for name, content in vocabulary.internal.files.items():
        if name.endswith(".safetensors"):
            if isinstance(content, StoredFile):
                path = content.path
            else:  # a result that was not loaded from its folder
                path = Path(scratch.enter_context(tempfile.TemporaryDirectory()), name)
                write_file(path, content)
            tables += row_readers(path, len(vocabulary))
    return tables


def _beside(
    path: Path, source: _Source, about: Mapping[str, Any] | None, force: bool
) -> dict[Path, str]:
    if about:
        refuse_foreign([] if json_in(path).keys() == about.keys() else [path], force)
        return {path: _json(about)}
    if force or _OURS in json_in(path) or not os.path.lexists(path):
        declared = declaring(source.configured().spec.added)
        return {path: _json({**declared, **source.settings, _OURS: True})}
    notify(
        "kept_file",
        f"{Place(path)} stays, and may give other roles than ours; {Flag('force', True)} replaces "
        "it",
    )
    return {}


def _companion(format: str, out: Path) -> Path | None:
    """The further file of an export. transformers finds its files by their names."""
    if format == "tiktoken":
        if out.exists() and not out.is_file():
            raise ArtifactError(
                f"{Place(out)} is not a file. Give {Flag('out')} a name such as bpe.tiktoken."
            )
        return Path(f"{out}.json")
    is_found = format == "huggingface" and out.name == "tokenizer.json"
    return out.with_name("tokenizer_config.json") if is_found else None


def _json(settings: Mapping[str, Any]) -> str:
    return json.dumps(settings, indent=1) + "\n"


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
    ways, is_blank = [], unfit.select(IS_BLANK).to_series()
    if "tokenizer.json" not in vocabulary.internal.files:  # so a scanner made its entries
        ways += [f"{Flag('drop_kind', ('space', 'newline'))}"] * is_blank.any()
        pattern = f"(or a {Flag('pattern')} that leaves the others out)"
        ways += [f"{Flag('drop_kind', 'symbol')} {pattern}"] * (not is_blank.all())
    again = f"Build again with {' '.join(ways)}, or export" if ways else "Export"
    raise ArtifactError(
        f"{name} cannot hold {plural(len(unfit), 'entry', 'entries')}: {some(named, 8)}. "
        f"Leaving them out would shift the IDs. {again} as huggingface or csv."
    )
