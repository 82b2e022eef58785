"""A vocabulary in other tools' formats, with the same IDs or not at all."""

import json
import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from vocabframe.encoding.lists import LISTS
from vocabframe.encoding.opening import Opened, open_foreign, open_tokenizer
from vocabframe.errors import ArtifactError, ConfigError, Flag, Place, notify, words_of
from vocabframe.formats import sentencepiece, tiktoken
from vocabframe.formats.base import Configured, UnfitError, Written, chat_setting
from vocabframe.formats.gguf import writing
from vocabframe.formats.gguf.converting import convert
from vocabframe.formats.gguf.model import Base, Table, write_model
from vocabframe.formats.locating import TEMPLATES, TOKENIZER
from vocabframe.methods import method_of
from vocabframe.model.configs import standalone_settings, with_named_tokens
from vocabframe.model.original import ORIGINAL, original_tokenizer
from vocabframe.model.tensors import row_readers
from vocabframe.result.extra_files import StoredFile, is_as_written, json_in, warn_of_overrides
from vocabframe.result.result import Vocabulary
from vocabframe.settings.coding import ExportJob
from vocabframe.settings.jobs import takes
from vocabframe.show.text import some
from vocabframe.storage.outputs import Output, files_named, refuse_foreign
from vocabframe.storage.staging import replacing, write_file
from vocabframe.tokenizer.entries import Json
from vocabframe.tokenizer.roles import ROLE_FILES, SETTINGS, declaring
from vocabframe.tokenizer.spec import TokenizerSpec

_WRITERS = {"gguf": writing.write, "sentencepiece": sentencepiece.write, "tiktoken": tiktoken.write}
_OURS = "exported_by_vocabframe"  # by which a later export knows that it may replace the file
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin", "adapter_model.bin")


@takes(ExportJob)
def export(job: ExportJob) -> dict[str, Any]:
    """Write a file for another tool, and give back what was written and who checked it.

    Beside a tiktoken file goes OUT.json, and beside a tokenizer.json its tokenizer_config.json.
    `force` lets these replace a file that no export wrote.
    """
    out, is_whole = Path(job.out), job.base or job.converter
    if is_whole and (job.format != "gguf" or (job.base and job.converter)):
        flags = f"{Flag('base')} and {Flag('converter')}"
        raise ConfigError(f"Give one of {flags}, and only with {Flag('format', 'gguf')}.")
    opened = open_tokenizer(job.vocabulary, job.revision, job.pat_str)
    weights = _weights(opened)
    inputs = (*opened.inputs, *files_named(job.base, job.converter, *weights))
    Output.file(out).check(inputs)
    # The system's temporary folder may be too small for a model.
    with replacing(out.parent, out.name) if is_whole else nullcontext(out.parent) as scratch:
        try:
            written = _written(opened, job, weights, scratch)
        except UnfitError as error:
            raise ArtifactError(
                f"{words_of(error)} Nothing was written; huggingface holds any tokenizer."
            ) from None
        files = _beside(out, job, written.beside) if written.beside else {}
        for path in files:
            Output.file(path).check(inputs)
        write_file(out, written.content)
    for path, content in files.items():
        write_file(path, (json.dumps(content, indent=1) + "\n").encode())
    if files and job.format == "huggingface":
        warn_of_overrides(out.parent, ())
    if job.format == "gguf" and weights and not is_whole:
        notify(
            "left_out",
            f"{Place(job.out)} holds the tokenizer alone, and llama.cpp cannot run it; for the "
            f"whole model pass {Flag('converter')}, or {Flag('base')} after a trim or a growth",
        )
    return {"format": job.format, "out": os.fspath(job.out), **written.facts}


def _written(opened: Opened, job: ExportJob, weights: list[Path], scratch: Path) -> Written:
    if job.format in LISTS:
        if (ours := opened.vocabulary) is None:
            raise UnfitError(f"{job.format} lists only a vocabulary that vocabframe made.")
        return Written(LISTS[job.format](ours).encode(), {"size": len(ours)})
    if job.converter is not None and not (opened.folder and weights):
        raise ConfigError(
            f"{Flag('converter')} needs a model's folder, with its weights and its tokenizer. "
            "Leave it out to write the tokenizer alone."
        )
    # Training may have saved over our files, and the converter reads those that are there.
    source = _configured(open_foreign(opened.folder) if opened.folder and job.converter else opened)
    if (ours := opened.vocabulary) is not None and ORIGINAL in ours.internal.files:
        source = replace(source, new_tokens=frozenset(_new_entries(ours)["text"]))
    if job.format == "huggingface":
        settings = {**declaring(source.spec.added), **source.settings, _OURS: True}
        written = Written(source.spec.text.encode(), {}, settings)
    elif job.converter is not None and opened.folder:
        written = convert(source, opened.folder, Path(job.converter), scratch)
    elif job.base is not None:
        written = _resized(source, ours, Path(job.base), weights, scratch)
    else:
        written = _WRITERS[job.format](source)
    return replace(written, facts={"size": len(source.spec.id_to_token), **written.facts})


def _configured(opened: Opened) -> Configured:
    """With the settings that transformers would gather from its files, or has in its object."""
    if isinstance(opened.source, Vocabulary):
        method = method_of(opened.source)
        spec = getattr(method, "spec", None) or TokenizerSpec.parse(method.tokenizer_json())
        settings = method.tokenizer_settings()
    else:
        spec = with_named_tokens(replace(opened.source, markers_as_text=False))
        settings = standalone_settings(spec, opened.configs)
    return Configured(spec, {**settings, **chat_setting(opened.templates)})


def _weights(opened: Opened) -> list[Path]:
    """Those that lie in its folder now, whoever wrote them."""
    files = opened.vocabulary.internal.files.values() if opened.vocabulary else ()
    folder = min((f.path.parent for f in files if type(f) is StoredFile), default=opened.folder)
    return sorted(path for pattern in _WEIGHTS for path in folder.glob(pattern)) if folder else []


def _new_entries(vocabulary: Vocabulary) -> pl.DataFrame:
    return vocabulary.frame.filter(pl.col("old_id").is_null())


def _resized(
    source: Configured, ours: Vocabulary | None, base: Path, weights: list[Path], scratch: Path
) -> Written:
    """A trim or a growth, in the original's GGUF."""
    refusal = ConfigError(
        f"{Flag('base')} is for the result of `trim` or `grow`, whose model keeps its rows. "
        f"Pass {Flag('converter')} for any other model."
    )
    if ours is None or ORIGINAL not in ours.internal.files:
        raise refusal
    new, tables = _new_entries(ours).to_dicts(), list[Table]()
    if new and len(ours) - len(new) < ours.header["original_size"]:  # it was retrained
        raise refusal
    # A fine-tuning may have changed any tensor, and only the rows of new tokens would be carried.
    changed = [path.name for path in weights if path.name not in ours.internal.files]
    if changed := changed or _changed(ours, _WEIGHTS):
        raise ConfigError(
            f"The weights have changed since this result was written ({some(changed)}), and "
            f"{Flag('base')} would keep the original's. Pass {Flag('converter')} in its place."
        )
    opened = Base.open(base, original_tokenizer(ours))
    for name, content in ours.internal.files.items():
        if new and name.endswith(".safetensors"):
            if not isinstance(content, StoredFile):  # of a result that was not loaded from a folder
                write_file(scratch / name, content)
            tables += row_readers(getattr(content, "path", scratch / name), len(ours))
    parts = {row["id"]: [ours.token_to_id[text] for text in row["parts"]] for row in new}
    is_edited = bool(_changed(ours, (*ROLE_FILES[:2], *TEMPLATES)))
    return write_model(source, opened, ours.frame["old_id"].to_list(), tables, parts, is_edited)


def _changed(vocabulary: Vocabulary, patterns: tuple[str, ...]) -> list[str]:
    """Those of a result's files that match, and that are there but not as they were written."""
    changed = []
    for name, sha256 in vocabulary.internal.digests.items():
        stored = vocabulary.internal.files.get(name)
        content = stored.path if isinstance(stored, StoredFile) and stored.stamp else stored
        if any(map(Path(name).match, patterns)) and isinstance(content, Path | bytes):
            changed += [] if is_as_written(name, content, sha256) else [name]
    return changed


def _beside(out: Path, job: ExportJob, content: Json) -> dict[Path, Json]:
    """The further file of an export, if it is due. transformers finds its files by their names."""
    if job.format == "tiktoken":
        if out.exists() and not out.is_file():
            raise ArtifactError(f"{Place(out)} is not a file. Give {Flag('out')} a file's name.")
        path = Path(f"{out}.json")
        refuse_foreign([] if json_in(path).keys() == content.keys() else [path], job.force)
        return {path: content}
    if out.name != TOKENIZER:
        return {}
    if _OURS in json_in(path := out.with_name(SETTINGS)) or job.force or not os.path.lexists(path):
        return {path: content}
    advice = f"{Flag('force', True)} replaces it"
    notify("kept_file", f"{Place(path)} stays, and may give other roles than ours; {advice}")
    return {}
