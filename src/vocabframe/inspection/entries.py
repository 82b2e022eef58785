"""Entries of any method or tokenizer in one shape, by the text that each stands for."""

from pathlib import Path

import polars as pl

from vocabframe import scan
from vocabframe.artifacts import Vocabulary
from vocabframe.config import ScanConfig
from vocabframe.corpus.litter import output_files
from vocabframe.methods.frequency.huggingface import tokenizer_json
from vocabframe.methods.harris.invariants import checked_tokenizer
from vocabframe.scripts import scripts_of
from vocabframe.subword.spec import TokenizerSpec

PARTIAL = "partial"  # the kind and script of an entry that is only a part of a character


def is_result(path: Path) -> bool:
    """Whether a path names a vocabulary of ours, sound or not, and no tokenizer or corpus."""
    if not path.is_dir():
        return path.name in ("vocabulary.json", "vocabulary.parquet")
    ours = [path / name for name in ("vocabulary.json", "vocabulary.parquet")]
    return bool(output_files(path)) or all(file.exists() for file in ours)


def described(vocabulary: Vocabulary) -> pl.DataFrame:
    """The vocabulary's frame with `decoded`, `script`, and a `kind` for every ordinary entry."""
    frame, method = vocabulary.frame, vocabulary.header["method"]
    if method == "frequency":
        return _classify(frame.with_columns(decoded="text"))
    if method == "harris":
        decoded = [_whole(bytes.fromhex(data or "")) for data in frame["bytes"]]
    else:
        decoded = list(spec_of(vocabulary).decoded.values())
    return _classify(frame.with_columns(decoded=pl.Series(decoded, dtype=pl.String), kind=None))


def tokenizer_entries(spec: TokenizerSpec) -> pl.DataFrame:
    """(id, text, reserved, decoded, kind, script) of a Hugging Face tokenizer."""
    rows = [
        (id, text, id in spec.special_ids or id == spec.unk_id, spec.decoded[id], None)
        for id, text in spec.id_to_token.items()
    ]
    schema = {"id": pl.UInt32, "text": str, "reserved": bool, "decoded": str, "kind": str}
    return _classify(pl.DataFrame(rows, schema, orient="row"))


def spec_of(vocabulary: Vocabulary) -> TokenizerSpec:
    if vocabulary.header["method"] != "harris":
        return TokenizerSpec.from_json(tokenizer_json(vocabulary))
    spec = TokenizerSpec.from_json(checked_tokenizer(vocabulary))
    spec.tokenizer.encode_special_tokens = True  # BOS's own spelling is just text
    return spec


def spelled_bytes(entries: pl.DataFrame) -> int:
    """The size of the text that a Harris vocabulary's counts spell."""
    return int((entries["count"] * entries["bytes"].str.len_bytes()).sum()) // 2


def kinds_of(texts: pl.Series) -> pl.Series:
    """The kind that the default scanner would give each text."""
    return texts.to_frame("text").select(kind=scan.kind(ScanConfig())).to_series()


def _classify(entries: pl.DataFrame) -> pl.DataFrame:
    decoded, ordinary = entries["decoded"], ~pl.col("reserved")
    kind = pl.when(decoded.is_null()).then(pl.lit(PARTIAL)).otherwise(kinds_of(decoded))
    return entries.with_columns(
        kind=pl.when(ordinary).then(pl.coalesce("kind", kind)),
        script=pl.when(ordinary).then(scripts_of(decoded).fill_null(PARTIAL)),
    )


def _whole(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None
