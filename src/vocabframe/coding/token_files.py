"""A corpus as a flat file of IDs that NumPy can map, with its offsets and its description."""

import hashlib
import itertools
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Self

import filelock
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.coding.framing import Framing
from vocabframe.coding.opening import Opened
from vocabframe.corpus import Batch, CorpusSource, open_corpus
from vocabframe.corpus.manifest import corpus_id
from vocabframe.corpus.sources import Source
from vocabframe.errors import ArtifactError, ConfigError, Flag, Place, notify, system_reason
from vocabframe.settings import FORMAT_VERSION, StrPath
from vocabframe.show.progress import progress
from vocabframe.storage.outputs import Output, files_named, refuse_foreign
from vocabframe.storage.parquet import check_version, damaged
from vocabframe.storage.staging import write_file
from vocabframe.text.hashing import buffers

UNFINISHED = "unfinished"  # as a dtype, it stops any program that reads the description
_TYPES = {"uint16": "<u2", "uint32": "<u4"}
_OFFSET = np.dtype("<i8")


@dataclass(frozen=True)
class TokenFile:
    ids: Path

    @property
    def about(self) -> Path:
        """tokens.bin.json: with the suffix replaced, corpus.bin would overwrite corpus.json."""
        return Path(f"{self.ids}.json")

    @property
    def offsets(self) -> Path:
        return Path(f"{self.ids}.offsets")

    @property
    def validation(self) -> Self:
        return type(self)(self.ids.with_name(f"{self.ids.stem}.validation{self.ids.suffix}"))

    def further(self, validation: bool) -> list[Path]:
        """The files beside the IDs and their description."""
        held = self.validation
        return [self.offsets, *([held.offsets, held.ids, held.about] if validation else [])]

    def description(self) -> dict[str, Any] | None:
        with suppress(OSError, ValueError, RecursionError):
            found = json.loads(self.about.read_bytes()) if self.about.is_file() else None
            if isinstance(found, dict) and {"dtype", "vocabulary_id"} <= found.keys():
                return found
        return None

    def owned(self) -> list[Path]:
        """What an earlier run left here. A description that was copied or renamed owns no more."""
        if (description := self.description()) is None:
            return []
        listed = description.get("files")
        names = listed if isinstance(listed, list) else []
        return [self.ids, self.about, *(path for path in self.further(True) if path.name in names)]

    def check(self, validation: bool, inputs: Sequence[Source], force: bool) -> None:
        """The output guard, for all that would be replaced or removed."""
        beside, owned = [self.about, *self.further(validation)], self.owned()
        for path in (self.ids, *beside, *owned):
            if os.path.exists(path) and not os.path.isfile(path):
                raise ConfigError(
                    Place(path), " is not a file. Give ", Flag("out"), " a name such as tokens.bin."
                )
            Output.file(path).check(inputs)
        refuse_foreign([path for path in beside if path not in owned], force)
        stem = re.sub(r"(\.validation(\.[^.]*?)??)?(\.json|\.offsets)?$", r"\2", self.ids.name)
        if stem != self.ids.name and self.ids in TokenFile(self.ids.parent / stem).owned():
            raise ArtifactError(
                Place(self.ids),
                f" is a part of {stem}, which would be damaged. Choose another ",
                Flag("out"),
                ".",
            )

    @contextmanager
    def staging(self) -> Iterator[Self]:
        """The same names in a hidden folder, which the next run clears if this one is killed."""
        real = self.ids.resolve()
        folder = real.with_name(f".vocabframe-{real.name}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(folder / ".lock", blocking=False):
                try:
                    yield type(self)(folder / self.ids.name)
                finally:
                    shutil.rmtree(folder, ignore_errors=True)
        except filelock.Timeout:
            raise ArtifactError(f"Another run is writing {self.ids}. Wait for its end.") from None
        except OSError as error:
            raise ArtifactError(
                Place(self.ids),
                f" cannot be written: {system_reason(error)}. Mend that, or choose another ",
                Flag("out"),
                ".",
            ) from error

    def replace_with(self, staged: Self, description: Mapping[str, Any]) -> None:
        """Every old file goes before a new one comes, and meanwhile the description says so."""
        new = [path for path in self.further(True) if path.name in description["files"]]
        further = [path for path in self.further(True) if path in new or path in self.owned()]
        claim = {
            "format_version": FORMAT_VERSION,
            "dtype": UNFINISHED,
            "vocabulary_id": description["vocabulary_id"],
            "files": [path.name for path in further],
        }
        write_file(self.about, as_json(claim))
        real = self.ids.resolve()  # a link may lead to a larger disk
        for path in (real, *reversed(further)):
            path.unlink(missing_ok=True)
        for path in new:
            shutil.move(staged.ids.with_name(path.name), path)
        os.replace(staged.ids, real)
        write_file(self.about, as_json(description))


def as_json(description: Mapping[str, Any]) -> bytes:
    return (json.dumps(description, indent=2) + "\n").encode()


def write_tokens(
    opened: Opened,
    framing: Framing,
    source: CorpusSource | None,
    out: StrPath,
    validation: float | None,
    force: bool,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    """Write all the files, or leave them as they were. Gives the description."""
    if os.path.isdir(out) or not os.path.basename(out):
        raise ConfigError(
            Place(out) if out else Flag("out"),
            " is not a file. Give ",
            Flag("out"),
            " a name such as tokens.bin.",
        )
    target, splits = TokenFile(Path(out)), validation is not None
    corpus = open_corpus(source, options)
    if ours := set(map(os.path.realpath, target.owned())):  # they may lie in the corpus's folder
        kept = [s for s in corpus.sources if s.named or os.path.realpath(s.location) not in ours]
        corpus = replace(corpus, sources=kept)
    inputs = (*corpus.sources, *files_named(options.get("manifest")), *opened.inputs)
    target.check(splits, inputs, force)
    dtype = "uint16" if opened.codec.size <= 2**16 else "uint32"

    with target.staging() as staged:
        with ExitStack() as stack:
            files = [staged, staged.validation] if splits else [staged]
            sinks = [_Sink.open(file, np.dtype(_TYPES[dtype]), stack) for file in files]
            shown = stack.enter_context(progress(corpus.size, shown=bool(options.get("progress"))))
            _pour(corpus.batches(framing.codec.cut, shown), framing, sinks, validation or 0)
            for sink in sinks:
                sink.sync()
        read = corpus_id(corpus.manifest())

        def describe(file: TokenFile, sink: _Sink, further: list[Path]) -> dict[str, Any]:
            return {
                "format_version": FORMAT_VERSION,
                "dtype": dtype,
                "byte_order": "little",
                "tokens": sink.tokens,
                "documents": sink.documents,
                "bos_id": next(iter(framing.opening), None),
                "eos_id": framing.eos_id,
                "allow_special": framing.allow_special,
                "vocabulary_size": opened.codec.size,
                "vocabulary_id": opened.vocabulary_id,
                "corpus_id": read,
                "offsets": file.offsets.name,
                "files": [path.name for path in further],
            }

        description = describe(target, sinks[0], target.further(splits))
        if splits:
            held, aside = target.validation, sinks[1]
            write_file(staged.validation.about, as_json(describe(held, aside, [held.offsets])))
            description["validation"] = {
                "share": validation,
                "file": held.ids.name,
                "tokens": aside.tokens,
                "documents": aside.documents,
            }
        target.check(splits, inputs, force)
        target.replace_with(staged, description)
    for file, sink in zip((target, target.validation), sinks if splits else (), strict=False):
        if not sink.documents:
            notify(
                "empty",
                Place(file.ids),
                " has no documents under ",
                Flag("validation", validation),
                "; a text file is one document unless ",
                Flag("per_line", True),
                " is given",
            )
    return description


@dataclass
class _Sink:
    ids: BinaryIO
    offsets: BinaryIO
    dtype: np.dtype[Any]
    tokens: int = 0  # of the documents that have ended
    documents: int = 0

    @classmethod
    def open(cls, file: TokenFile, dtype: np.dtype[Any], stack: ExitStack) -> "_Sink":
        ids, offsets = (stack.enter_context(path.open("w+b")) for path in (file.ids, file.offsets))
        offsets.write(bytes(_OFFSET.itemsize))
        return cls(ids, offsets, dtype)

    def write(self, ids: NDArray[Any]) -> None:
        self.ids.write(ids.astype(self.dtype).data)

    def end(self, lengths: NDArray[np.int64]) -> None:
        self.offsets.write((self.tokens + lengths.cumsum()).astype(_OFFSET).data)
        self.tokens += int(lengths.sum())
        self.documents += len(lengths)

    def hand_over(self, other: "_Sink") -> None:
        """Move the IDs of the document that has not ended."""
        start = self.ids.seek(self.tokens * self.dtype.itemsize)
        shutil.copyfileobj(self.ids, other.ids)
        self.ids.truncate(self.ids.seek(start))

    def sync(self) -> None:
        for file in (self.ids, self.offsets):
            file.flush()
            os.fsync(file.fileno())


def _pour(batches: Iterable[Batch], framing: Framing, sinks: list[_Sink], share: float) -> None:
    """A long document goes to the first sink, until its end tells where it belongs."""
    last, earlier, digest = None, 0, hashlib.sha256()  # of the document that has not ended
    for batch in batches:
        encoded = framing.encode(batch.texts)
        ids, offsets = framing.marked(encoded, last=last, more=batch.more)
        lengths = np.diff(offsets)
        if last is None and not batch.more:
            aside = _set_aside(_digests(batch.texts), share) if share else lengths < 0
            for sink, chosen in zip(sinks, (~aside, aside), strict=False):
                sink.write(ids[chosen.repeat(lengths)])
                sink.end(lengths[chosen])
            continue
        digest.update(buffers(batch.texts)[0].data)
        sinks[0].write(ids)
        last, earlier = framing.last_id(encoded, last), earlier + len(ids)
        if not batch.more:
            sink = sinks[int(_set_aside([digest.digest()], share)[0])]
            if sink is not sinks[0]:
                sinks[0].hand_over(sink)
            sink.end(np.array([earlier]))
            last, earlier, digest = None, 0, hashlib.sha256()
    framing.tell_dropped()


def _digests(texts: pa.Array) -> list[bytes]:
    data, offsets = buffers(texts)
    view = data.data
    return [hashlib.sha256(view[a:b]).digest() for a, b in itertools.pairwise(offsets.tolist())]


def _set_aside(digests: list[bytes], share: float) -> NDArray[np.bool_]:
    """Whether the first 8 bytes of each SHA-256, as a fraction of 2^64, are below the share."""
    return np.frombuffer(b"".join(digests), ">u8")[::4] < int(share * 2**64)


def read_tokens(path: StrPath, opened: Opened) -> tuple[NDArray[Any], NDArray[np.int64]] | None:
    """A flat file's IDs and offsets, less any EOS from `--eos`. None if it is not described."""
    file = TokenFile(Path(path))
    if (description := file.description()) is None:
        return None
    check_version(file.about, description)
    if description["dtype"] == UNFINISHED:
        raise ArtifactError(f"The run that wrote {path} was cut off. Encode the corpus again.")
    if description["vocabulary_id"] != opened.vocabulary_id:
        raise ArtifactError(
            Place(path), " was encoded with another vocabulary. Give that one's folder."
        )
    if str(description["dtype"]) not in _TYPES:
        raise damaged(file.about, "its dtype is neither uint16 nor uint32")
    dtype, size = np.dtype(_TYPES[description["dtype"]]), os.path.getsize(path)
    if size / dtype.itemsize != description.get("tokens"):
        raise ArtifactError(
            Place(path), f" is not as long as {file.about} says. Encode the corpus again."
        )
    ids = np.memmap(path, dtype, mode="r") if size else np.empty(0, dtype)
    ends_in = description.get("eos_id")
    if "offsets" not in description or (ends_in is None and not file.offsets.exists()):
        return ids, np.array([0, len(ids)])
    offsets = np.fromfile(file.offsets, _OFFSET)
    fits = len(offsets) > 0 and (offsets[0], offsets[-1]) == (0, len(ids))
    if fits and (np.diff(offsets) >= (ends_in is not None)).all():
        if ends_in is None:
            return ids, offsets
        # A text that spelled its own EOS may have blanks after it.
        ended = ids[offsets[1:] - 1] == ends_in
        others = ids[offsets[1:][~ended] - 1]
        if np.isin(
            others, opened.codec.blank_ids if description.get("allow_special") else []
        ).all():
            return np.delete(ids, offsets[1:][ended] - 1), offsets - np.append(0, ended.cumsum())
    raise damaged(file.offsets, f"its documents do not end where those of {path} do")
