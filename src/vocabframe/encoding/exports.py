"""A vocabulary in other tools' formats, with the same IDs or not at all."""

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import polars as pl

from vocabframe.corpus.sources import Source
from vocabframe.encoding.lists import LISTS
from vocabframe.encoding.opening import open_tokenizer, ours_or_foreign, spec_of
from vocabframe.errors import (
    ArtifactError,
    ConfigError,
    Flag,
    Place,
    notify,
    system_reason,
    words_of,
)
from vocabframe.formats.base import Configured, UnfitError, Written, chat_setting
from vocabframe.formats.formats import FORMATS, load_tokenizer
from vocabframe.formats.gguf.converting import convert
from vocabframe.formats.gguf.model import Base, Table, write_model
from vocabframe.formats.locating import TOKENIZER
from vocabframe.methods import method_of
from vocabframe.methods.tokenized import TokenizerMethod
from vocabframe.model.configs import standalone_settings, with_named_tokens
from vocabframe.model.original import ORIGINAL, original_json
from vocabframe.model.tensors import row_readers
from vocabframe.result.extra_files import StoredFile, is_as_written, json_in, warn_of_overrides
from vocabframe.result.result import Vocabulary, file_bytes
from vocabframe.settings.coding import ExportJob
from vocabframe.settings.jobs import takes
from vocabframe.show.text import some
from vocabframe.storage.outputs import Output, files_named, refuse_foreign
from vocabframe.storage.staging import write_file
from vocabframe.tokenizer.checkpoint import read_bytes
from vocabframe.tokenizer.entries import Json
from vocabframe.tokenizer.roles import ROLE_FILES, SETTINGS, declaring
from vocabframe.tokenizer.spec import TokenizerSpec

_OURS = "exported_by_vocabframe"  # by which a later export knows that it may replace the file
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin", "adapter_model.bin")
_TEMPLATES = ("chat_template.jinja", "additional_chat_templates/*.jinja")


@takes(ExportJob)
def export(job: ExportJob) -> dict[str, Any]:
    """Write a file for another tool, and give back what was written and who checked it.

    Beside a tiktoken file goes OUT.json, and beside a tokenizer.json its tokenizer_config.json.
    `force` lets these replace a file that no export wrote.
    """
    out = Path(job.out)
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
        files = _beside(out, job, source, written)
        for path in files:
            Output.file(path).check(inputs)
        write_file(out, written.content)
    for path, content in files.items():
        write_file(path, (json.dumps(content, indent=1) + "\n").encode())
    if files and job.format == "huggingface":
        warn_of_overrides(out.parent, ())
    size = len(source.vocabulary or source.tokenizer.spec.id_to_token)
    facts = {"format": job.format, "out": os.fspath(job.out), "size": size}
    checked = {"checked_by": written.checked_by} if job.format in FORMATS else {}
    return facts | checked | written.facts


@dataclass(frozen=True)
class _Source:
    """What is exported: a result of ours, or any other tokenizer."""

    vocabulary: Vocabulary | None
    foreign: Configured | None
    folder: Path | None
    inputs: tuple[Source, ...]

    @classmethod
    def open(cls, job: ExportJob) -> Self:
        given, folder = job.vocabulary, None
        if isinstance(given, str | os.PathLike) and os.path.isdir(given):
            folder = Path(given)
        if job.converter is not None and not (folder and _weights_in(folder)):
            raise ConfigError(
                f"{Flag('converter')} needs a model's folder on this disk, with its weights and "
                "its tokenizer. Leave it out to write the tokenizer alone."
            )
        is_plain = job.revision is None and job.pat_str is None
        found = (
            ours_or_foreign(given) if is_plain else open_tokenizer(given, job.revision, job.pat_str)
        )
        if isinstance(found, Vocabulary):
            stored = [f.path.parent for f in found.internal.files.values() if type(f) is StoredFile]
            # Training may have saved over our files, and the converter reads those that are there.
            foreign = _configured(load_tokenizer(given), given) if job.converter else None
            return cls(found, foreign, min(stored, default=folder), found.internal.inputs)
        spec = replace(spec_of(found), markers_as_text=False)
        return cls(None, _configured(spec, given), folder, found.inputs)

    @property
    def weights(self) -> list[Path]:
        return _weights_in(self.folder) if self.folder else []

    @cached_property
    def tokenizer(self) -> Configured:
        if (vocabulary := self.vocabulary) is None:
            assert self.foreign
            return self.foreign
        files, new = vocabulary.internal.files, frozenset[str]()
        if ORIGINAL in files:
            new = frozenset(vocabulary.frame.filter(pl.col("old_id").is_null())["text"])
        if self.foreign:
            return replace(self.foreign, new_tokens=new)
        method = method_of(vocabulary)
        names = [name for name in files if any(map(Path(name).match, _TEMPLATES))]
        found = {name: file_bytes(vocabulary, name, as_written=False) for name in names}
        settings = {**method.tokenizer_settings(), **_chat_setting(found)}
        if isinstance(method, TokenizerMethod):
            return Configured(method.spec, settings, new)
        return Configured(TokenizerSpec.parse(method.tokenizer_json()), settings)


def _configured(spec: TokenizerSpec, given: Any) -> Configured:
    """With the settings that transformers would gather from its files, or has in its object."""
    if not (checkpoint := spec.checkpoint):
        roles = dict(getattr(given, "special_tokens_map", {}))
        roles |= {"chat_template": t} if (t := getattr(given, "chat_template", None)) else {}
        return Configured(spec, standalone_settings(spec, {SETTINGS: roles}))
    spec, configs = with_named_tokens(spec), {name: checkpoint.json(name) for name in ROLE_FILES}
    found = {name: read_bytes(checkpoint.path(name)) for name in checkpoint.present(*_TEMPLATES)}
    return Configured(spec, standalone_settings(spec, configs) | _chat_setting(found))


def _chat_setting(files: Mapping[str, bytes]) -> dict[str, Any]:
    texts = {Path(name).stem: data.decode("utf-8-sig", "replace") for name, data in files.items()}
    return chat_setting(texts.pop("chat_template", None), texts)


def _weights_in(folder: Path) -> list[Path]:
    return sorted(path for pattern in _WEIGHTS for path in folder.glob(pattern))


def _written(source: _Source, job: ExportJob, scratch: ExitStack) -> Written:
    if job.format == "huggingface":
        return Written(source.tokenizer.spec.text.encode())
    format = FORMATS.get(job.format)
    if not (format and format.write):
        if source.vocabulary is None:
            raise ConfigError(
                f"{job.format} lists a vocabulary that vocabframe made, and this tokenizer is from "
                "elsewhere. Export it as huggingface."
            )
        return Written(LISTS[job.format](source.vocabulary).encode())
    try:
        if job.converter is not None and source.folder:
            folder = scratch.enter_context(_folder_beside(Path(job.out)))
            written = convert(source.tokenizer, source.folder, Path(job.converter), Path(folder))
        elif job.base is not None:
            written = _model(source, Path(job.base), scratch)
        else:
            written = format.write(source.tokenizer)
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


def _folder_beside(out: Path) -> tempfile.TemporaryDirectory[str]:
    """The system's temporary folder may be too small for a model."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix=".vocabframe-", dir=out.parent)
    except OSError as error:
        raise ArtifactError(f"{Place(out)} cannot be written: {system_reason(error)}.") from None


def _model(source: _Source, base: Path, scratch: ExitStack) -> Written:
    """A trim or a growth, in the original's GGUF."""
    refusal = ConfigError(
        f"{Flag('base')} is for the result of `trim` or `grow`, whose model keeps its rows. "
        f"Pass {Flag('converter')} for any other model."
    )
    if (vocabulary := source.vocabulary) is None or ORIGINAL not in vocabulary.internal.files:
        raise refusal
    old_ids = vocabulary.frame["old_id"].to_list()
    new = vocabulary.frame.filter(pl.col("old_id").is_null())
    if len(new) and len(old_ids) - len(new) < vocabulary.header["original_size"]:  # retrained
        raise refusal
    # A fine-tuning may have changed any tensor, and only the rows of new tokens would be carried.
    changed = [path.name for path in source.weights if path.name not in vocabulary.internal.files]
    if changed := changed or _changed(vocabulary, _WEIGHTS):
        raise ConfigError(
            f"The weights have changed since this result was written ({some(changed)}), and "
            f"{Flag('base')} would keep the original's. Pass {Flag('converter')} in its place."
        )
    opened = Base.open(base, TokenizerSpec.parse(original_json(vocabulary)))
    ids = vocabulary.token_to_id
    parts = {row["id"]: [ids[text] for text in row["parts"]] for row in new.to_dicts()}
    tables = _tables(vocabulary, scratch) if len(new) else []
    is_edited = bool(_changed(vocabulary, (*ROLE_FILES[:2], *_TEMPLATES)))
    return write_model(source.tokenizer, opened, old_ids, tables, parts, is_edited)


def _changed(vocabulary: Vocabulary, patterns: tuple[str, ...]) -> list[str]:
    """Those of a result's files that match, and that are there but not as they were written."""
    changed = []
    for name, sha256 in vocabulary.internal.digests.items():
        stored = vocabulary.internal.files.get(name)
        content = stored.path if isinstance(stored, StoredFile) and stored.stamp else stored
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


def _beside(out: Path, job: ExportJob, source: _Source, written: Written) -> dict[Path, Json]:
    """The further file of an export, if it has one. transformers finds its files by their names."""
    if about := written.beside:
        if out.exists() and not out.is_file():
            raise ArtifactError(
                f"{Place(out)} is not a file. Give {Flag('out')} a name such as bpe.tiktoken."
            )
        path = Path(f"{out}.json")
        refuse_foreign([] if json_in(path).keys() == about.keys() else [path], job.force)
        return {path: about}
    if job.format != "huggingface" or out.name != TOKENIZER:
        return {}
    path, tokenizer = out.with_name(SETTINGS), source.tokenizer
    if job.force or _OURS in json_in(path) or not os.path.lexists(path):
        return {path: {**declaring(tokenizer.spec.added), **tokenizer.settings, _OURS: True}}
    advice = f"{Flag('force', True)} replaces it"
    notify("kept_file", f"{Place(path)} stays, and may give other roles than ours; {advice}")
    return {}
