"""The tokenizer and model that a method starts from, and the folder that succeeds them."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from vocabframe.corpus.find.ignored import OUTPUT_FILES
from vocabframe.corpus.sources import Source
from vocabframe.errors import ArtifactError, ConfigError, Flag, Place, notify
from vocabframe.formats.base import Configured
from vocabframe.formats.formats import load_tokenizer
from vocabframe.formats.locating import COMPANIONS, TOKENIZER
from vocabframe.formats.siblings import siblings_of, written_anew
from vocabframe.model.configs import (
    full_config,
    rewrite_configs,
    standalone_settings,
    vocabulary_sizes,
    with_lowercase,
    with_named_tokens,
)
from vocabframe.model.keys import check_named_keys, check_unknown_keys
from vocabframe.model.tensors import Row, read_tensors
from vocabframe.model.weights import Model, Savings, open_model
from vocabframe.result import Vocabulary
from vocabframe.result.extra_files import StoredFile
from vocabframe.result.result import file_bytes
from vocabframe.settings.resizing import ResizingJob
from vocabframe.settings.training import RetrainJob
from vocabframe.storage.outputs import Output, files_named
from vocabframe.storage.staging import Content
from vocabframe.tokenizer.checkpoint import NO_FILES, Checkpoint
from vocabframe.tokenizer.roles import ROLE_FILES
from vocabframe.tokenizer.spec import TokenizerSpec

ORIGINAL = "original_tokenizer.json.gz"


@dataclass(frozen=True)
class Original:
    job: ResizingJob | RetrainJob
    spec: TokenizerSpec
    checkpoint: Checkpoint
    model: Model | None = None
    pad_to_multiple: int | None = None

    @classmethod
    def open(cls, job: ResizingJob | RetrainJob) -> Self:
        spec = with_named_tokens(load_tokenizer(job.tokenizer, job.revision, job.pat_str))
        checkpoint = replace(
            spec.checkpoint or NO_FILES, id_keys=job.id_key, copy_keys=job.copy_key
        )
        check_named_keys(checkpoint)
        spec = with_lowercase(replace(spec, checkpoint=checkpoint))
        if checkpoint.shortfall:
            notify(
                "left_out",
                f"{Place(checkpoint.name)}: the files that are not in the cache are neither "
                f"read nor copied. {checkpoint.shortfall}",
            )
        if isinstance(job, RetrainJob):
            return cls(job, spec, checkpoint)
        model = open_model(spec) if job.model else None
        original = cls(job, spec, checkpoint, model, job.pad_to_multiple)
        if job.pad_to_multiple and not original.rows:
            notify("unused_option", f"{Flag('pad_to_multiple')} needs a model or its config.json")
        return original

    @cached_property
    def rows(self) -> int:
        """Of the embedding, by the weights or else by the config. It is 0 without either."""
        if self.model:
            return self.model.rows
        return next(iter(vocabulary_sizes(full_config(self.checkpoint))), 0)

    @property
    def settings(self) -> dict[str, Any]:
        """Its part of a result's config."""
        keys = {"id_key": sorted(self.job.id_key), "copy_key": sorted(self.job.copy_key)}
        own = {"tokenizer_id": self.spec.tokenizer_id, "pad_to_multiple": self.pad_to_multiple}
        return {name: value for name, value in (own | keys).items() if value}

    @property
    def inputs(self) -> tuple[Source, ...]:
        present = map(self.checkpoint.path, self.checkpoint.present("*"))
        return files_named(self.checkpoint.tokenizer_file, *present)

    def output(self, extra_files: Iterable[str], has_counts: bool = True) -> Output:
        """The files that will be written, whatever the tokens."""
        job, names = self.job, [TOKENIZER, ORIGINAL, *extra_files]
        names += [*self._beside(self.spec, []), *self._siblings] if job.out else []
        usual = OUTPUT_FILES[0 if has_counts else 2 :]
        return Output.folder(
            job.out, job.force, names, self.inputs, usual, job.private, job.work_dir
        )

    def files(self, new: TokenizerSpec, rows: Sequence[Row]) -> dict[str, Content]:
        """The folder for a new tokenizer. `rows` are those of its model, before any padding."""
        check_unknown_keys(self.spec, new, self.rows)
        configs = {name: self.checkpoint.json(name) for name in ROLE_FILES}
        settings = standalone_settings(self.spec, configs)  # whose IDs are the old ones
        return {
            **written_anew(self._siblings, self.spec, Configured(new, settings)),
            TOKENIZER: new.text.encode(),
            ORIGINAL: gzip.compress(self.spec.text.encode(), 3, mtime=0),
            **self._beside(new, self._padded(rows)),
        }

    def savings(self, rows: Sequence[Row]) -> Savings | None:
        return self.model.savings(len(self._padded(rows))) if self.model else None

    @cached_property
    def _siblings(self) -> dict[str, Path]:
        return siblings_of(self.spec)

    def _padded(self, rows: Sequence[Row]) -> list[Row]:
        return [*rows, *[()] * (-len(rows) % (self.pad_to_multiple or 1))]

    def _beside(self, new: TokenizerSpec, rows: list[Row]) -> dict[str, Content]:
        """The configs, the weights and the files that are only copied."""
        copies = self.checkpoint.present(*COMPANIONS)
        return {
            **rewrite_configs(self.spec, new, self.rows, len(rows)),
            **(self.model.files(rows) if self.model else {}),
            **{name: self.checkpoint.path(name).read_bytes() for name in copies},
        }


def original_tokenizer(vocabulary: Vocabulary) -> TokenizerSpec:
    """The tokenizer that a trimmed or grown vocabulary was made from."""
    return TokenizerSpec.from_json(original_json(vocabulary))


def original_json(vocabulary: Vocabulary) -> str:
    try:
        content = gzip.decompress(file_bytes(vocabulary, ORIGINAL))
    except (EOFError, OSError, ValueError, zlib.error) as error:
        raise ArtifactError(f"{ORIGINAL} is damaged: {error}. Restore it.") from error
    if hashlib.sha256(content).hexdigest() != vocabulary.header["config"].get("tokenizer_id"):
        raise ArtifactError(f"{ORIGINAL} is not the tokenizer that was started from. Restore it.")
    return content.decode()


def stored_problems(vocabulary: Vocabulary) -> Iterator[str]:
    """Configs must be JSON, and the weights whole and of the size that the config states."""
    sizes, shapes = [], []
    for name, content in vocabulary.internal.files.items():
        try:
            if name.endswith(".json"):
                found = json.loads(file_bytes(vocabulary, name, as_written=False))
                sizes += vocabulary_sizes(dict(found)) if name == "config.json" else []
            elif name.endswith(".safetensors") and isinstance(content, StoredFile):
                shapes += [tensor.shape for tensor in read_tensors(content.path)]
        except (ConfigError, ValueError, TypeError, RecursionError):
            yield f"{name} is damaged: it is not what its name says."
            return
    if sizes and shapes and not any(sizes[0] in shape for shape in shapes):
        yield f"No tensor of the weights has the {sizes[0]:,} rows that config.json states."
