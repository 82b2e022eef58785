"""Encodes a corpus into token files, and describes them."""

import os
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocabframe.corpus import open_corpus, urls
from vocabframe.corpus.manifest import corpus_id
from vocabframe.counts.mixing import exact_weights
from vocabframe.encoding.arranging import Chunk, Part, distributed, nothing, shuffled
from vocabframe.encoding.batches import Encoding, IdBatch
from vocabframe.encoding.layouts import LAYOUTS, Flat
from vocabframe.encoding.token_files import TokenFile
from vocabframe.engine.shards import Task, is_sharded, sharding
from vocabframe.errors import ConfigError, Flag, Place, notify
from vocabframe.formats.locating import TOKENIZER
from vocabframe.settings import given
from vocabframe.settings.coding import EncodeJob
from vocabframe.show.progress import progress, stage
from vocabframe.show.text import plural, some
from vocabframe.storage.outputs import check_work_dir, files_named
from vocabframe.storage.staging import commit, replacing
from vocabframe.tokenizer.roles import SETTINGS

_HEAVIEST = 10**6
_FAR = 2  # times more or fewer tokens than were asked for


def write_tokens(encoding: Encoding, job: EncodeJob, work: dict[str, int]) -> dict[str, Any]:
    """Write all the files, or leave them as they were. Gives the description.

    `work` gets the numbers of shards that were encoded and reused.
    """
    parts = _parts(job, target := TokenFile.of(job))
    corpus = replace(parts[0].corpus, sources=[s for part in parts for s in part.corpus.sources])
    inputs = (*corpus.sources, *files_named(*job.files), *encoding.opened.inputs)
    check_work_dir(job.work_dir, corpus.sources)
    seed = job.shuffle if isinstance(job.shuffle, int) else None
    if job.shuffle is None and any(part.weight > 1 for part in parts):
        seed = 0  # or a document's copies would follow each other

    with replacing(target.ids.parent, target.ids.name) as folder, ExitStack() as stack:
        target.check(job, inputs)
        staged = TokenFile(folder / target.ids.name)
        name = _loadable_name(job, target, staged) if job.layout == "datatrove" else ""
        sides = [
            stack.enter_context(_Side(staged, is_aside, encoding, name))
            for is_aside in ([False] if job.validation is None else [False, True])
        ]
        chunks: Iterator[Chunk]
        chunks = stack.enter_context(closing(_chunks(encoding, parts, corpus.size, folder, work)))
        if seed is not None:
            room = replace(encoding.budget, folder=encoding.budget.folder or str(folder))
            chunks = shuffled(chunks, seed, encoding.dtype, room)
        for side, ids, lengths in chunks:
            sides[side].add(ids, lengths)
        corpus.records = [record for part in parts for record in part.corpus.records]
        shared = encoding.describe() | {"corpus_id": corpus_id(corpus.manifest())}
        shared |= given({"shuffle": seed, "shard_tokens": job.shard_tokens})
        description = sides[0].finish(shared)
        for aside in sides[1:]:
            aside.whole.describe(aside.finish(shared))
            held = {"share": job.validation, "file": aside.whole.ids.name}
            description["validation"] = held | aside.amount
        if job.weights is not None:
            description["sources"] = [part.describe() for part in parts]
        files = sorted(path for path in folder.rglob("*") if path.is_file() and path != staged.ids)
        description["files"] = [path.relative_to(folder).as_posix() for path in files]
        staged.describe(description)
        target.check(job, inputs)
        # No trainer may meet old and new files side by side, or a description without its files.
        new = staged.owned_in_order()
        commit(folder, new, [*reversed(target.owned_in_order()), *new])
    _warn_of_unevenness(parts, sides, job.validation or 0)
    if left_out := sum(side.left_out for side in sides):
        notify("left_out", f"this layout cannot hold the {plural(left_out, 'empty document')}")
    if stale := sorted(path.name for path in target.in_the_way(job) - {*target.owned()}):
        notify("stale_files", f"not of this run, though named like its shards: {some(stale)}")
    return description


def _parts(job: EncodeJob, target: TokenFile) -> list[Part]:
    """The corpus as one part, or under `weights` each source that was named."""
    named, weights = [job.source], [Fraction(1)]
    if job.weights is not None:
        if job.manifest is not None:
            raise ConfigError("A manifest is not weighted. Name the sources, each with its weight.")
        named = list(job.source) if isinstance(job.source, list | tuple) else named
        if max(weights := exact_weights("weights", job.weights, len(named))) > _HEAVIEST:
            raise ConfigError(f"{Flag('weights')} are numbers of copies, {_HEAVIEST:,} at most.")
    parts = []
    for number, (source, weight) in enumerate(zip(named, weights, strict=True), 1):
        name = os.fsdecode(source) if isinstance(source, str | os.PathLike) else f"source {number}"
        corpus = target.without_own(open_corpus(source, job, job.manifest))
        parts.append(Part(urls.shown(name) if urls.is_url(name) else name, corpus, weight))
    return parts


def _chunks(
    encoding: Encoding, parts: list[Part], size: int | None, folder: Path, work: dict[str, int]
) -> Generator[Chunk, None, None]:
    job = encoding.job
    with ExitStack() as stack:
        if any(sharded := [is_sharded(part.corpus, job) for part in parts]):
            task = Task(encoding.frames, encoding.schema, encoding.settings)
            shards = stack.enter_context(sharding(task, parts[0].corpus.config, job, work))
        advance = stack.enter_context(progress(size, shown=job.progress))
        for part, by_shards in zip(parts, sharded, strict=True):
            if by_shards:
                frames = shards(part.corpus, advance)
                batches: Any = (IdBatch.of(frame, encoding.dtype) for frame in frames)
            else:
                batches = encoding.batches(part.corpus, advance)
            yield from distributed(encoding.marked(batches), part, job.validation or 0, folder)
    stage("writing")


def _loadable_name(job: EncodeJob, target: TokenFile, staged: TokenFile) -> str:
    """What nanotron can pass to `AutoTokenizer`: a hub name, a folder, or else a copy's folder."""
    from vocabframe.encoding.exports import export  # which other layouts do without

    if isinstance(named := job.vocabulary, str | os.PathLike):
        if not os.path.exists(named) and job.revision is None:
            return os.fspath(named)
        if all(Path(named, name).is_file() for name in (TOKENIZER, SETTINGS)):
            return os.path.abspath(named)
    out = staged.tokenizer / TOKENIZER
    export(named, format="huggingface", out=out, revision=job.revision, pat_str=job.pat_str)
    return os.path.abspath(target.tokenizer)


class _Side(ExitStack):
    """Writes the documents for training or for validation: to one file, or to its shards."""

    def __init__(self, staged: TokenFile, is_aside: bool, encoding: Encoding, name: str) -> None:
        super().__init__()
        self._shard = partial(staged.part, is_aside)
        self._dtype, self._tokenizer = encoding.dtype, name
        self._layout, self._limit = LAYOUTS[str(encoding.job.layout)], encoding.job.shard_tokens
        self._files: list[tuple[TokenFile, Counter[str]]] = []
        self.whole, self.amount, self.left_out = self._shard(None), nothing(), 0
        self._begin()

    def add(self, ids: NDArray[Any], lengths: NDArray[np.int64]) -> None:
        if not self._layout.takes_empty:
            self.left_out += int((lengths == 0).sum())
            lengths = lengths[lengths > 0]
        while self._limit and lengths.any():
            tokens = self._files[-1][1]["tokens"]
            # A file takes its first document whatever its length.
            most = max(self._limit, tokens or lengths[lengths > 0][0])
            if (fit := np.searchsorted(lengths.cumsum(), most - tokens, "right")) == len(lengths):
                break
            end = tokens + lengths[:fit].sum() - self._ids.tell() // ids.itemsize
            self._write(ids[:end], lengths[:fit])
            self._begin()
            ids, lengths = ids[end:], lengths[fit:]
        self._write(ids, lengths)

    def finish(self, shared: dict[str, Any]) -> dict[str, Any]:
        """Write each file's index and each shard's description. Gives the side's description."""
        self.close()
        shared, names, shards = shared | {"dtype": self._dtype.name, "byte_order": "little"}, [], []
        for file, amount in self._files:
            self._layout.convert(file.ids, Flat().beside(file.ids)[0], self._dtype, self._tokenizer)
            beside = [path.name for path in self._layout.beside(file.ids)]
            own = {**shared, **amount, self._layout.field: beside[0], "files": beside}
            if not self._limit:
                return own
            # The whole has no IDs to be known by, so its shards keep it out of a corpus.
            file.describe(own | {"files": [*beside, self.whole.about.name]})
            names += [*beside, file.ids.name, file.about.name]
            shards.append({"file": file.ids.name, **amount})
        return {**shared, **self.amount, "shards": shards, "files": names}

    def _begin(self) -> None:
        self.close()
        file = self._shard(len(self._files) if self._limit else None)
        self._files.append((file, nothing()))
        self._ids = self.enter_context(file.ids.open("wb"))
        self._offsets = self.enter_context(Flat().beside(file.ids)[0].open("wb"))
        self._offsets.write(bytes(8))

    def _write(self, ids: NDArray[Any], lengths: NDArray[np.int64]) -> None:
        self._ids.write(ids.data)
        if len(ids) > 2**16 and hasattr(os, "posix_fadvise"):  # or the last fsync waits for it all
            os.posix_fadvise(self._ids.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        self._offsets.write((self._files[-1][1]["tokens"] + lengths.cumsum()).astype("<i8").data)
        for amount in (self._files[-1][1], self.amount):
            amount.update(tokens=int(lengths.sum()), documents=len(lengths))


def _warn_of_unevenness(parts: list[Part], sides: list[_Side], share: float) -> None:
    sizes = [(p.name, p.written["tokens"], float(p.weight) * p.unweighted["tokens"]) for p in parts]
    if share:
        kept, held = sum(part.unweighted["tokens"] for part in parts), sides[1].amount["tokens"]
        sizes.append((sides[0].whole.ids.name, kept, (1 - share) * (kept + held)))
        sizes.append((sides[1].whole.ids.name, held, share * (kept + held)))
    for name, found, wanted in sizes:
        if not wanted / _FAR <= found <= wanted * _FAR:
            notify(
                "uneven_split",
                f"{Place(name)}: {plural(found, 'token')} where about {wanted:,.0f} were asked "
                "for, since documents are taken whole; a text file is one document unless "
                f"{Flag('per_line', True)} is given",
            )
