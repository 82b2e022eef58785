"""A trim as a vocabulary, with the files of its tokenizer and model."""

import gzip
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from vocabframe.artifacts import Counts, Vocabulary, make_vocabulary
from vocabframe.artifacts.outputs import Output, files_named
from vocabframe.artifacts.result import file_bytes
from vocabframe.artifacts.staging import Content
from vocabframe.checkpoint.configs import rewrite_configs
from vocabframe.checkpoint.weights import Model
from vocabframe.config import StrPath
from vocabframe.corpus.litter import OUTPUT_FILES
from vocabframe.corpus.sources import Source
from vocabframe.errors import ArtifactError
from vocabframe.methods.trim.comparing import Comparison
from vocabframe.methods.trim.decisions import DECISIONS, decide
from vocabframe.methods.trim.rewrite import renumbering
from vocabframe.methods.trim.selection import Selection, SelectionConfig
from vocabframe.subword.locating import COMPANIONS, TOKENIZER
from vocabframe.subword.spec import TokenizerSpec
from vocabframe.subword.tally import token_kind

ORIGINAL = "original_tokenizer.json.gz"
ORDERING = "the order of the original tokenizer's IDs"


@dataclass(frozen=True)
class Savings:
    """The size of the model's stored tensors."""

    parameters_before: int
    parameters_after: int
    bytes_before: int
    bytes_after: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trimmed(Vocabulary):
    """What `trim` gives: a vocabulary whose `save` writes the tokenizer and the model too."""

    selection: Selection
    verification: Comparison | None  # None without a corpus to check
    savings: Savings | None  # None without a model


def planned_output(
    out: StrPath | None, force: bool, spec: TokenizerSpec, model: Model | None, has_counts: bool
) -> Output:
    """The files that a trim will write, whichever tokens it keeps."""
    everything = {id: id for id in spec.id_to_token}
    names = [TOKENIZER, ORIGINAL, DECISIONS, *_beside(spec, model, everything)] if out else []
    return Output.folder(
        out, force, names, _originals(spec), OUTPUT_FILES[0 if has_counts else 2 :]
    )


def _beside(spec: TokenizerSpec, model: Model | None, ids: Mapping[int, int]) -> dict[str, Content]:
    """The configs, the weights and the files that are only copied."""
    files = {**rewrite_configs(spec, ids), **(model.files(ids) if model else {})}
    if checkpoint := spec.checkpoint:
        files |= {n: checkpoint.path(n).read_bytes() for n in checkpoint.present(*COMPANIONS)}
    return files


def _originals(spec: TokenizerSpec) -> tuple[Source, ...]:
    checkpoint = spec.checkpoint
    if checkpoint is None:
        return ()
    return files_named(checkpoint.tokenizer_file, *map(checkpoint.path, checkpoint.present("*")))


def assemble(
    spec: TokenizerSpec,
    trimmed: TokenizerSpec,
    model: Model | None,
    selection: Selection,
    config: SelectionConfig,
    counts: Counts | None,
    by_id: Mapping[int, int],
    verification: Comparison | None,
) -> Trimmed:
    kept = sorted(selection.kept_ids)
    entries = pl.DataFrame(
        {
            "text": [spec.id_to_token[old] for old in kept],
            "count": [by_id.get(old, 0) for old in kept],
            "reserved": [old in spec.special_ids for old in kept],
            "old_id": kept,
            "reasons": [sorted(selection.provenance[old]) for old in kept],
        },
        schema_overrides={"count": pl.UInt64, "old_id": pl.UInt32, "reasons": pl.List(pl.String)},
    )
    files: dict[str, Content] = {
        TOKENIZER: trimmed.text.encode(),
        ORIGINAL: gzip.compress(spec.text.encode(), 3, mtime=0),
        DECISIONS: decide(spec, selection, by_id, config),
        **_beside(spec, model, renumbering(kept)),
    }
    vocabulary = make_vocabulary(
        "trim",
        entries.with_row_index("id").with_columns(kind=token_kind(trimmed)),
        config={"tokenizer_id": spec.tokenizer_id, **config.as_json()},
        ordering=ORDERING,
        max_size=config.max_vocab_size,
        counts=counts,
        header={
            "original_size": len(spec.id_to_token),
            "counts_by_reason": selection.counts_by_reason(),
        },
        files=files,
        inputs=_originals(spec),
    )
    savings = None
    if model:
        before, after = model.size(), model.size(kept)
        savings = Savings(before[0], after[0], before[1], after[1])
    return Trimmed(
        **vars(vocabulary), selection=selection, verification=verification, savings=savings
    )


def original_tokenizer(vocabulary: Vocabulary) -> TokenizerSpec:
    """The tokenizer that a trimmed vocabulary was cut from."""
    try:
        text = gzip.decompress(file_bytes(vocabulary, ORIGINAL)).decode()
    except (EOFError, OSError, ValueError, zlib.error) as error:
        raise ArtifactError(f"{ORIGINAL} is damaged: {error}. Restore it.") from error
    spec = TokenizerSpec.from_json(text)
    if spec.tokenizer_id != vocabulary.header["config"].get("tokenizer_id"):
        raise ArtifactError(f"{ORIGINAL} is not the tokenizer that was trimmed. Restore it.")
    return spec
