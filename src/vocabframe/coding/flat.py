"""A corpus as one flat file of IDs that NumPy can map, and a small JSON that describes it."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocabframe.artifacts import Vocabulary
from vocabframe.artifacts.parquet import check_version, damaged
from vocabframe.artifacts.staging import write_file
from vocabframe.coding.codecs import Codec, Ids
from vocabframe.config import FORMAT_VERSION, StrPath
from vocabframe.corpus import Corpus, CorpusSource, open_corpus
from vocabframe.corpus.manifest import corpus_id
from vocabframe.errors import ArtifactError, ConfigError, notify
from vocabframe.progress import Progress

_TYPES = {"uint16": "<u2", "uint32": "<u4"}


def description_of(path: StrPath) -> Path:
    """tokens.bin.json: with the suffix replaced, corpus.bin would overwrite corpus.json."""
    return Path(f"{os.fspath(path)}.json")


def write_tokens(
    vocabulary: Vocabulary,
    codec: Codec,
    source: CorpusSource | None,
    out: StrPath,
    bos: bool,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    """Write both files, or leave them as they were. Gives the description."""
    if os.path.exists(out) and not os.path.isfile(out):
        raise ConfigError(f"{out} is not a file. Give --out a name such as tokens.bin.")
    if bos and not codec.opening + codec.closing:
        notify("this tokenizer has no BOS, so nothing marks where a document begins")
    corpus = _without_output(open_corpus(source, options), out)
    dtype = "uint16" if len(vocabulary) <= 2**16 else "uint32"
    description: dict[str, Any] = {}

    def write(path: Path) -> None:
        tokens = 0
        with (
            path.open("wb") as file,
            Progress(corpus.size, shown=bool(options.get("progress"))) as progress,
        ):
            for ids in _encode(corpus, codec, bos, progress):
                file.write(ids.astype(_TYPES[dtype]).data)
                tokens += len(ids)
        manifest = corpus.manifest()
        description.update(
            format_version=FORMAT_VERSION,
            dtype=dtype,
            byte_order="little",
            tokens=tokens,
            documents=int(manifest["documents"].sum()),
            bos_id=codec.opening[0] if bos and codec.opening else None,
            vocabulary_size=len(vocabulary),
            vocabulary_id=vocabulary.header["vocabulary_id"],
            corpus_id=corpus_id(manifest),
        )
        # If we are cut off from here on, new IDs never stand beside an old description.
        description_of(out).unlink(missing_ok=True)

    write_file(out, write)
    write_file(description_of(out), (json.dumps(description, indent=2) + "\n").encode())
    return description


def read_tokens(path: StrPath, vocabulary: Vocabulary) -> NDArray[np.integer[Any]] | None:
    """The IDs in a flat file made with this vocabulary, or None if the file is not described."""
    about = description_of(path)
    try:
        description = json.loads(about.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    if not isinstance(description, dict) or "dtype" not in description:
        return None
    check_version(about, description)
    if description.get("vocabulary_id") != vocabulary.header["vocabulary_id"]:
        raise ArtifactError(f"{path} was encoded with another vocabulary. Give that one's folder.")
    if str(description["dtype"]) not in _TYPES:
        raise damaged(about, "its dtype is neither uint16 nor uint32")
    dtype, size = np.dtype(_TYPES[description["dtype"]]), os.path.getsize(path)
    if size / dtype.itemsize != description.get("tokens"):
        raise ArtifactError(f"{path} is not as long as {about} says. Encode the corpus again.")
    return np.memmap(path, dtype, mode="r") if size else np.empty(0, dtype)


def _without_output(corpus: Corpus, out: StrPath) -> Corpus:
    """Pass over an earlier run's files in a corpus folder, and never overwrite a source."""
    ours = {os.path.realpath(path) for path in (out, description_of(out))}
    sources = []
    for source in corpus.sources:
        if os.path.realpath(source.path) not in ours:
            sources.append(source)
        elif source.named or not description_of(out).exists():
            raise ConfigError(
                f"{source.path} is a source, and would be lost. Choose another --out."
            )
    return Corpus(sources, corpus.config, corpus.documents)


def _encode(corpus: Corpus, codec: Codec, bos: bool, progress: Progress) -> Iterator[Ids]:
    opening, closing = (codec.opening, codec.closing) if bos else ((), ())
    begun = False  # whether an earlier batch began this one's document
    for batch in corpus.batches(codec.cut, progress.advance):
        ids, offsets = codec.encode(batch.texts)
        before, after = () if begun else opening, () if batch.more else closing
        places = np.column_stack([offsets[:-1], offsets[1:]]).repeat([len(before), len(after)], 1)
        yield np.insert(ids, places.ravel(), (before + after) * len(places))
        begun = batch.more
