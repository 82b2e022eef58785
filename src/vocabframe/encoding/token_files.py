"""Token files by their names: what a run owns and may replace, and how they are read."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vocabframe.corpus import Corpus
from vocabframe.corpus.sources import Source
from vocabframe.encoding.layouts import LAYOUTS, Offsets
from vocabframe.encoding.opening import Opened
from vocabframe.errors import ArtifactError, ConfigError, Flag, Place
from vocabframe.settings import StrPath
from vocabframe.settings.coding import EncodeJob
from vocabframe.storage.outputs import Output, refuse_foreign, spare_inputs
from vocabframe.storage.parquet import check_version, damaged
from vocabframe.storage.staging import is_cut_off, replacing

TYPES = {"uint16": "<u2", "uint32": "<u4", "int32": "<i4"}


@dataclass(frozen=True)
class TokenFile:
    ids: Path  # with shards there is no such file, but its description lists them

    @property
    def about(self) -> Path:
        """tokens.bin.json: with the suffix replaced, corpus.bin would overwrite corpus.json."""
        return Path(f"{self.ids}.json")

    def part(self, is_aside: bool, shard: int | None = None) -> Self:
        middle = ".validation" * is_aside + ("" if shard is None else f".{shard:05}")
        return type(self)(self.ids.with_name(self.ids.stem + middle + self.ids.suffix))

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
        names = [*(listed if isinstance(listed, list) else []), self.about.name]
        names += [] if "shards" in description else [self.ids.name]
        return [self.ids.with_name(each[0]) for each in self._relatives(names)]

    def _relatives(self, names: Iterable[object]) -> list[re.Match[str]]:
        """Those names that a run with this `out` might write."""
        stem, suffix = re.escape(self.ids.stem), re.escape(self.ids.suffix)
        ending = rf"{suffix}(\.(json|offsets|index|metadata))?"
        ending += r"|\.idx" * (self.ids.suffix == ".bin")
        form = re.compile(rf"{stem}(\.validation)?(\.(?P<shard>[0-9]{{5,18}}))?({ending})")
        return [found for name in names if (found := form.fullmatch(str(name)))]

    def without_own(self, corpus: Corpus) -> Corpus:
        """The files of an earlier run may lie in the corpus's folder."""
        if not (ours := set(map(os.path.realpath, self.owned()))):
            return corpus
        kept = [s for s in corpus.sources if s.named or os.path.realpath(s.location) not in ours]
        return replace(corpus, sources=kept)

    def in_the_way(self, job: EncodeJob) -> set[Path]:
        """The files that are there, and that the job would replace if it had enough shards."""
        shards: set[int | None] = {None}
        if job.shard_tokens:
            found = self._relatives(os.listdir(self.ids.parent) if self.ids.parent.is_dir() else [])
            shards = {int(each["shard"]) for each in found if each["shard"]}
        paths = []
        for is_aside in [False] if job.validation is None else [False, True]:
            paths.append(self.part(is_aside).about)
            for file in (self.part(is_aside, shard) for shard in shards):
                paths += [file.ids, file.about, *LAYOUTS[job.layout].beside(file.ids)]
        return set(filter(os.path.lexists, paths))

    def check(self, job: EncodeJob, inputs: Sequence[Source]) -> None:
        """The output guard, for all that would be replaced or removed."""
        there, owned = self.in_the_way(job), set(self.owned())
        spare_inputs(sorted(there | owned), inputs)
        for path in sorted(there - owned):
            Output.file(path).check()
        for path in sorted(there):
            if path.is_symlink() or not path.is_file():
                raise ConfigError(
                    f"{Place(path)} is a link or is not a file. Give {Flag('out')} the real name "
                    "of a file, such as tokens.bin."
                )
        refuse_foreign(there - owned - {self.ids}, job.force)
        words = self.ids.name.split(".")
        stems = [".".join(words[:end]) for end in range(1, len(words))]
        for name in {*stems, *(f"{stem}.{suffix}" for stem in stems for suffix in (*words, "bin"))}:
            other = TokenFile(self.ids.parent / name)
            if name.strip(".") and other != self and self.ids in other.owned():
                raise ArtifactError(
                    f"{Place(self.ids)} is a part of {name}, which would be damaged. "
                    f"Choose another {Flag('out')}."
                )

    def describe(self, description: Mapping[str, Any]) -> None:
        self.about.write_bytes((json.dumps(description, indent=2) + "\n").encode())


def read_tokens(path: StrPath, opened: Opened) -> tuple[NDArray[Any], Offsets] | None:
    """A token file's IDs and offsets, less any EOS from `--eos`. None if it is not described."""
    file = TokenFile(Path(path))
    if is_cut_off(file.ids.parent, file.ids.name):
        with replacing(file.ids.parent, file.ids.name):
            pass
    description = file.description()
    if description is None:
        return None
    check_version(file.about, description)
    if description["vocabulary_id"] != opened.vocabulary_id:
        raise ArtifactError(
            f"{Place(path)} was encoded with another vocabulary. Give that one's folder."
        )
    if "shards" not in description:
        return _read_file(file, description, opened)
    try:
        listed = [(file.ids.with_name(each["file"]), each) for each in description["shards"]]
    except (TypeError, KeyError, ValueError):
        listed = []
    if not listed:
        raise damaged(file.about, "it lists no shards")
    ids, offsets, before = [], [np.zeros(1, np.int64)], 0
    for shard, facts in listed:
        own = TokenFile(shard).description() or {}
        if any(own.get(key) != (description | facts).get(key) for key in _ALIKE):
            raise ArtifactError(
                f"{Place(shard)} is not the shard that {file.about} lists. Encode the corpus again."
            )
        part, starts = _read_file(TokenFile(shard), own, opened)
        ids.append(np.array(part))  # a map would keep its file open
        offsets.append(before + starts[1:])
        before += len(part)
    return np.concatenate(ids), np.concatenate(offsets)


_ALIKE = ("dtype", "tokens", "documents", "vocabulary_id", "corpus_id", "shuffle")


def _read_file(
    file: TokenFile, description: Mapping[str, Any], opened: Opened
) -> tuple[NDArray[Any], Offsets]:
    path, layout = file.ids, LAYOUTS.get(str(description.get("layout", "flat")))
    if str(description["dtype"]) not in TYPES or layout is None:
        raise damaged(file.about, "its dtype or its layout is unknown")
    dtype, size = np.dtype(TYPES[description["dtype"]]), os.path.getsize(path)
    if size / dtype.itemsize != description.get("tokens"):
        raise ArtifactError(
            f"{Place(path)} is not as long as {file.about} says. Encode the corpus again."
        )
    ids = np.memmap(path, dtype, mode="r") if size else np.empty(0, dtype)
    ends_in, index = description.get("eos_id"), layout.beside(path)[0]
    if layout.field not in description or (ends_in is None and not index.exists()):
        return ids, np.array([0, len(ids)])
    try:
        offsets = layout.read_index(index.read_bytes())
    except ValueError:
        offsets = np.empty(0, np.int64)
    fits = len(offsets) > 0 and (offsets[0], offsets[-1]) == (0, len(ids))
    if fits and (np.diff(offsets) >= (ends_in is not None)).all():
        if ends_in is None:
            return ids, offsets
        # A text that spelled its own EOS may have blanks after it.
        ended = ids[offsets[1:] - 1] == ends_in
        others = ids[offsets[1:][~ended] - 1]
        blanks = opened.codec.blank_ids if description.get("allow_special") else []
        if np.isin(others, blanks).all():
            return np.delete(ids, offsets[1:][ended] - 1), offsets - np.append(0, ended.cumsum())
    raise damaged(index, f"its documents do not end where those of {path} do")
