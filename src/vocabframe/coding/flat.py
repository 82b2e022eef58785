"""A corpus as one flat file of IDs that NumPy can map, and a small JSON that describes it."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocabframe.artifacts import Vocabulary
from vocabframe.artifacts.outputs import Output, files_named, refuse_foreign
from vocabframe.artifacts.parquet import check_version, damaged
from vocabframe.artifacts.staging import write_file
from vocabframe.codec import Codec, Ids
from vocabframe.config import FORMAT_VERSION, StrPath
from vocabframe.corpus import Corpus, CorpusSource, open_corpus
from vocabframe.corpus.manifest import corpus_id
from vocabframe.errors import ArtifactError, ConfigError, notify
from vocabframe.progress import progress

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
    force: bool,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    """Write both files, or leave them as they were. Gives the description."""
    if os.path.exists(out) and not os.path.isfile(out):
        raise ConfigError(f"{out} is not a file. Give --out a name such as tokens.bin.")
    if bos and not codec.opening + codec.closing:
        notify("this tokenizer has no BOS, so nothing marks where a document begins")
    corpus, beside = open_corpus(source, options), description_of(out)
    is_ours = _description(out) is not None
    if is_ours:  # an earlier run's files may lie in the corpus's folder
        ours = {os.path.realpath(out), os.path.realpath(beside)}
        kept = [s for s in corpus.sources if s.named or os.path.realpath(s.location) not in ours]
        corpus = replace(corpus, sources=kept)
    inputs = (*corpus.sources, *files_named(options.get("manifest")), *vocabulary._inputs)
    for path in (out, beside):
        Output.file(path).check(inputs)
    refuse_foreign([] if is_ours else [beside], force)
    dtype = "uint16" if len(vocabulary) <= 2**16 else "uint32"
    description: dict[str, Any] = {}

    def write(path: Path) -> None:
        tokens = 0
        with (
            path.open("wb") as file,
            progress(corpus.size, shown=bool(options.get("progress"))) as advance,
        ):
            for ids in _encode(corpus, codec, bos, advance):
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
    if (description := _description(path)) is None:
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


def _description(path: StrPath) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, RecursionError):
        found = json.loads(description_of(path).read_bytes())
        if isinstance(found, dict) and {"dtype", "vocabulary_id"} <= found.keys():
            return found
    return None


def _encode(
    corpus: Corpus, codec: Codec, bos: bool, advance: Callable[[int], None]
) -> Iterator[Ids]:
    opening, closing = (codec.opening, codec.closing) if bos else ((), ())
    begun = False  # whether an earlier batch began this one's document
    for batch in corpus.batches(codec.cut, advance):
        ids, offsets = codec.encode(batch.texts)
        before, after = () if begun else opening, () if batch.more else closing
        places = np.column_stack([offsets[:-1], offsets[1:]]).repeat([len(before), len(after)], 1)
        yield np.insert(ids, places.ravel(), (before + after) * len(places))
        begun = batch.more
