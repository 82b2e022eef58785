"""The tokenizer and model that a method starts from, and the folder that succeeds them."""

import gzip
import hashlib
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

from vocabframe.corpus.find.ignored import OUTPUT_FILES
from vocabframe.errors import ArtifactError, Place, notify
from vocabframe.formats.base import Configured
from vocabframe.formats.formats import load_tokenizer
from vocabframe.formats.locating import COMPANIONS, TOKENIZER
from vocabframe.formats.siblings import siblings_of, written_anew
from vocabframe.model import configs
from vocabframe.model.keys import check_named_keys, check_unknown_keys
from vocabframe.model.tensors import Row
from vocabframe.model.weights import Savings, open_model
from vocabframe.result import Vocabulary
from vocabframe.result.result import file_bytes
from vocabframe.settings.resizing import ResizingJob
from vocabframe.settings.training import RetrainJob
from vocabframe.storage.outputs import Output, files_named
from vocabframe.storage.staging import Content
from vocabframe.tokenizer.checkpoint import NO_FILES
from vocabframe.tokenizer.roles import ROLE_FILES
from vocabframe.tokenizer.spec import TokenizerSpec

ORIGINAL = "original_tokenizer.json.gz"


class Original:
    def __init__(
        self, job: ResizingJob | RetrainJob, has_model: bool = False, multiple: int | None = None
    ) -> None:
        """The new model's rows are rounded up to a `multiple`."""
        spec = configs.with_named_tokens(load_tokenizer(job.tokenizer, job.revision, job.pat_str))
        files = replace(spec.checkpoint or NO_FILES, id_keys=job.id_key, copy_keys=job.copy_key)
        check_named_keys(files)
        if files.shortfall:
            what = "the files that are not in the cache are neither read nor copied"
            notify("left_out", f"{Place(files.name)}: {what}. {files.shortfall}")
        self.job, self.checkpoint, self._multiple = job, files, multiple or 1
        self.spec = configs.with_lowercase(replace(spec, checkpoint=files))
        self.model = open_model(self.spec) if has_model else None
        # Of the embedding, by the weights or else by the config. It is 0 without either.
        sizes = configs.vocabulary_sizes(configs.full_config(files))
        self.rows = self.model.rows if self.model else next(iter(sizes), 0)
        self._siblings = siblings_of(self.spec)
        self.inputs = files_named(files.tokenizer_file, *map(files.path, files.present("*")))
        own = {"tokenizer_id": self.spec.tokenizer_id, "pad_to_multiple": multiple}
        keys = {"id_key": sorted(job.id_key), "copy_key": sorted(job.copy_key)}
        # Its part of a result's config.
        self.settings = {name: value for name, value in (own | keys).items() if value}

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
        stored = {name: self.checkpoint.json(name) for name in ROLE_FILES}
        settings = configs.standalone_settings(self.spec, stored)  # whose IDs are the old ones
        return {
            **written_anew(self._siblings, self.spec, Configured(new, settings)),
            TOKENIZER: new.text.encode(),
            ORIGINAL: gzip.compress(self.spec.text.encode(), 3, mtime=0),
            **self._beside(new, self._padded(rows)),
        }

    def savings(self, rows: Sequence[Row]) -> Savings | None:
        return self.model.savings(len(self._padded(rows))) if self.model else None

    def _padded(self, rows: Sequence[Row]) -> list[Row]:
        return [*rows, *[()] * (-len(rows) % self._multiple)]

    def _beside(self, new: TokenizerSpec, rows: list[Row]) -> dict[str, Content]:
        """The configs, the weights and the files that are only copied."""
        copies = self.checkpoint.present(*COMPANIONS)
        return {
            **configs.rewrite_configs(self.spec, new, self.rows, len(rows)),
            **(self.model.files(rows) if self.model else {}),
            **{name: self.checkpoint.path(name).read_bytes() for name in copies},
        }


def original_tokenizer(vocabulary: Vocabulary) -> TokenizerSpec:
    """The tokenizer that a trimmed or grown vocabulary was made from."""
    try:
        content = gzip.decompress(file_bytes(vocabulary, ORIGINAL))
    except (EOFError, OSError, ValueError, zlib.error) as error:
        raise ArtifactError(f"{ORIGINAL} is damaged: {error}. Restore it.") from error
    if hashlib.sha256(content).hexdigest() != vocabulary.header["config"].get("tokenizer_id"):
        raise ArtifactError(f"{ORIGINAL} is not the tokenizer that was started from. Restore it.")
    return TokenizerSpec.from_json(content.decode())
