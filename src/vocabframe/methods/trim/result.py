"""A trim as a vocabulary, with the files of its tokenizer and model."""

import gzip
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from vocabframe.artifacts import Counts, Vocabulary, make_vocabulary
from vocabframe.artifacts.result import file_bytes
from vocabframe.artifacts.staging import Content
from vocabframe.checkpoint.configs import rewrite_configs
from vocabframe.checkpoint.weights import Model
from vocabframe.config import StrPath
from vocabframe.errors import ArtifactError
from vocabframe.methods.trim.comparing import Verification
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
    verification: Verification | None  # None without a corpus to check
    savings: Savings | None  # None without a model
    _original: Path | None

    def save(self, folder: StrPath) -> None:
        refuse_overwriting(self._original, folder)
        super().save(folder)


def refuse_overwriting(original: Path | None, folder: StrPath) -> None:
    if original is not None and original == Path(folder).resolve() / TOKENIZER:
        raise ArtifactError(f"{folder} holds the original tokenizer. Choose another --out.")


def assemble(
    spec: TokenizerSpec,
    trimmed: TokenizerSpec,
    model: Model | None,
    selection: Selection,
    config: SelectionConfig,
    counts: Counts | None,
    by_id: Mapping[int, int],
    verification: Verification | None,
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
        **rewrite_configs(spec, renumbering(kept)),
        **(model.files(kept) if model else {}),
    }
    original = None
    if checkpoint := spec.checkpoint:
        files |= {
            name: checkpoint.path(name).read_bytes() for name in checkpoint.present(*COMPANIONS)
        }
        original = checkpoint.tokenizer_file.parent.resolve() / checkpoint.tokenizer_file.name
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
    )
    savings = None
    if model:
        before, after = model.size(), model.size(kept)
        savings = Savings(before[0], after[0], before[1], after[1])
    return Trimmed(
        vocabulary._header,
        vocabulary._frame,
        counts,
        files,
        selection=selection,
        verification=verification,
        savings=savings,
        _original=original,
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
