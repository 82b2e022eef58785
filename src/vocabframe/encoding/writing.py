"""Encodes a corpus into token files, and describes them."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocabframe.corpus import open_corpus, urls
from vocabframe.corpus.manifest import corpus_id
from vocabframe.counts.mixing import exact_weights
from vocabframe.encoding.arranging import Amount, Shuffle, Sink, Split, distribute, write_all
from vocabframe.encoding.batches import Encoding, IdBatch
from vocabframe.encoding.chats import describe_lengths
from vocabframe.encoding.exports import export
from vocabframe.encoding.layouts import LAYOUTS
from vocabframe.encoding.token_files import TokenFile
from vocabframe.engine.run import is_sharded, sharding
from vocabframe.errors import ConfigError, Flag, Place, notify
from vocabframe.formats.locating import TOKENIZER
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
    target, dtype, share = _target(job), encoding.dtype, job.validation or 0
    named, weights = _weighted(job)
    parts = [target.without_own(open_corpus(each, job, job.manifest)) for each in named]
    corpus = replace(parts[0], sources=[source for part in parts for source in part.sources])
    inputs = (*corpus.sources, *files_named(*job.files), *encoding.opened.inputs)
    check_work_dir(job.work_dir, job.source, corpus.sources)
    seed = job.shuffle if isinstance(job.shuffle, int) else None
    if job.shuffle is None and max(weights) > 1:  # or a document's copies would follow each other
        seed = 0
    is_plain = all(x is None for x in (job.validation, job.weights, seed, job.shard_tokens))

    with replacing(target.ids.parent, target.ids.name) as folder, ExitStack() as stack:
        target.check(job, inputs)
        staged = TokenFile(folder / target.ids.name)
        name = _loadable_name(job, target, staged) if job.layout == "datatrove" else ""
        sides = [
            stack.enter_context(_Side(staged, is_aside, job, dtype, name))
            for is_aside in ([False] if job.validation is None else [False, True])
        ]
        sinks: Sequence[Sink] = sides
        if seed is not None:
            room = replace(encoding.budget, folder=encoding.budget.folder or str(folder))
            sinks = [Shuffle(side, seed, dtype, room) for side in sides]
        amounts = []
        with ExitStack() as reading:
            if any(sharded := [is_sharded(part, job) for part in parts]):
                shards = reading.enter_context(sharding(encoding, corpus.config, job, work))
            advance = reading.enter_context(progress(corpus.size, shown=job.progress))
            for part, weight, by_shards in zip(parts, weights, sharded, strict=True):
                if by_shards:
                    batches: Any = (IdBatch.of(frame, dtype) for frame in shards(part, advance))
                else:
                    batches = encoding.batches(part, advance)
                batches = encoding.with_marks(batches)
                if is_plain:  # so that a huge document needs no room a second time
                    write_all(batches, sinks[0])
                else:
                    amounts.append(distribute(batches, sinks, share, weight, folder))
        corpus.records = [record for part in parts for record in part.records]
        shared = encoding.describe() | {"corpus_id": corpus_id(corpus.manifest())}
        if seed is not None:
            shared["shuffle"] = seed
        if job.shard_tokens:
            shared["shard_tokens"] = job.shard_tokens
        stage("writing")
        for sink in sinks:
            sink.finish()
        description = sides[0].describe(shared) | describe_lengths(encoding.lengths)
        for side in sides[1:]:
            held = side.describe(shared)
            side.whole.describe(held)
            own = [] if job.shard_tokens else [side.whole.ids.name]
            description["files"] += [*held["files"], *own, side.whole.about.name]
            description["validation"] = {"share": job.validation, "file": side.whole.ids.name}
            description["validation"] |= asdict(side.amount)
        if job.weights is not None:
            description["sources"] = list(
                map(_describe_source, range(len(named)), named, weights, amounts)
            )
        copies = sorted(staged.tokenizer.glob("*"))
        description["files"] += [path.relative_to(folder).as_posix() for path in copies]
        staged.describe(description)
        target.check(job, inputs)
        # No trainer may meet old and new files side by side, or a description without its files.
        new = _descriptions_last(staged)
        commit(folder, new, [*reversed(_descriptions_last(target)), *new])
    if job.validation is not None:
        kept, aside = sum(each.kept.tokens for each in amounts), sides[1].amount.tokens
        _warn_if_far(target.ids.name, kept, (1 - share) * (kept + aside))
        _warn_if_far(sides[1].whole.ids.name, aside, share * (kept + aside))
    for each in description.get("sources", []):
        _warn_if_far(each["source"], each["tokens"], each["weight"] * each["unweighted"]["tokens"])
    if left_out := sum(side.left_out for side in sides):
        notify("left_out", f"this layout cannot hold the {plural(left_out, 'empty document')}")
    if stale := sorted(path.name for path in target.in_the_way(job) - {*target.owned()}):
        notify("stale_files", f"not of this run, though named like its shards: {some(stale)}")
    return description


def _descriptions_last(file: TokenFile) -> list[str]:
    owned = sorted(file.owned(), key=lambda path: (path == file.about, path.suffix == ".json"))
    return [path.relative_to(file.ids.parent).as_posix() for path in owned]


def _loadable_name(job: EncodeJob, target: TokenFile, staged: TokenFile) -> str:
    """What nanotron can pass to `AutoTokenizer`: a hub name, a folder, or else a copy's folder."""
    given = _name(job.vocabulary)
    if given and not os.path.exists(given) and job.revision is None:
        return given
    folder = Path(given).parent if Path(given).name == TOKENIZER else Path(given)
    if given and (folder / TOKENIZER).is_file() and (folder / SETTINGS).is_file():
        return os.path.abspath(folder)
    export(
        job.vocabulary,
        format="huggingface",
        out=staged.tokenizer / TOKENIZER,
        revision=job.revision,
        pat_str=job.pat_str,
    )
    return os.path.abspath(target.tokenizer)


def _target(job: EncodeJob) -> TokenFile:
    out, suffix = os.fspath(job.out or ""), LAYOUTS[str(job.layout)].suffix
    if urls.is_url(out) or os.path.isdir(out) or not os.path.basename(out):
        advice = (
            f" is not a file on disk. Give {Flag('out')} a name such as tokens{suffix or '.bin'}."
        )
        raise ConfigError(f"{Place(_name(out)) if out else Flag('out')}{advice}")
    if suffix and Path(out).suffix != suffix:
        raise ConfigError(
            f"The readers of {Flag('layout', job.layout)} look for a file that ends in {suffix}. "
            f"Pass {Flag('out', str(Path(out).with_suffix(suffix)))}."
        )
    return TokenFile(Path(out))


def _weighted(job: EncodeJob) -> tuple[list[Any], list[Fraction]]:
    """The corpus as one part, or under `weights` each source that was named."""
    if job.weights is None:
        return [job.source], [Fraction(1)]
    if job.manifest is not None:
        raise ConfigError("A manifest is not weighted. Name the sources, each with its weight.")
    named = list(job.source) if isinstance(job.source, list | tuple) else [job.source]
    weights = exact_weights("weights", job.weights, len(named))
    if max(weights) > _HEAVIEST:
        raise ConfigError(
            f"{Flag('weights')} tells how often each document is written. "
            f"Give {_HEAVIEST:,} at most."
        )
    return named, weights


def _name(given: object) -> str:
    """Of a path or URL, without credentials."""
    name = os.fsdecode(given) if isinstance(given, str | os.PathLike) else ""
    return urls.shown(name) if urls.is_url(name) else name


def _describe_source(at: int, source: object, weight: Fraction, amounts: Split) -> dict[str, Any]:
    return {
        "source": _name(source) or f"source {at + 1}",
        "weight": float(weight),
        **asdict(amounts.written),
        "unweighted": asdict(amounts.kept),
        "validation": asdict(amounts.aside),
    }


class _Side(ExitStack):
    """The sink for training or for validation: one file, or its shards."""

    def __init__(
        self, staged: TokenFile, is_aside: bool, job: EncodeJob, dtype: np.dtype[Any], name: str
    ) -> None:
        super().__init__()
        self._staged, self._is_aside, self._dtype, self._tokenizer = staged, is_aside, dtype, name
        self._layout, self._limit = LAYOUTS[str(job.layout)], job.shard_tokens
        self.whole = staged.part(is_aside)
        self.files: list[tuple[TokenFile, Amount]] = []
        self.amount, self.left_out = Amount(), 0
        self._begin()

    def add(self, ids: NDArray[Any], lengths: NDArray[np.int64]) -> None:
        if not self._layout.takes_empty:
            self.left_out += int((lengths == 0).sum())
            lengths = lengths[lengths > 0]
        while self._limit and lengths.any():
            tokens = self.files[-1][1].tokens
            # A file takes its first document whatever its length.
            most = max(self._limit, tokens or lengths[lengths > 0][0])
            if (fit := np.searchsorted(lengths.cumsum(), most - tokens, "right")) == len(lengths):
                break
            end = tokens + lengths[:fit].sum() - self._ids.tell() // ids.itemsize
            self._write(ids[:end], lengths[:fit])
            self.finish()
            self._begin()
            ids, lengths = ids[end:], lengths[fit:]
        self._write(ids, lengths)

    def finish(self) -> None:
        """End the file that is open."""
        file, amount = self.files[-1]
        with self._layout.beside(file.ids)[0].open("wb") as index:
            self._layout.write_index(index, self._read_lengths, self._dtype)
        self._layout.write_metadata(file.ids, self._tokenizer, self._dtype, amount.tokens)
        self.close()

    def describe(self, shared: dict[str, Any]) -> dict[str, Any]:
        """The side's description. Each shard has one of its own, which is written here."""

        def described(amount: Amount, **more: Any) -> dict[str, Any]:
            form = {"dtype": self._dtype.name, "byte_order": "little"}
            return shared | form | asdict(amount) | more

        names, shards = [], []
        for file, amount in self.files:
            beside = [path.name for path in self._layout.beside(file.ids)]
            own = described(amount, **{self._layout.field: beside[0]}, files=beside)
            if not self._limit:
                return own
            # The whole has no IDs to be known by, so its shards keep it out of a corpus.
            file.describe(own | {"files": [*beside, self.whole.about.name]})
            names += [*beside, file.ids.name, file.about.name]
            shards.append({"file": file.ids.name} | asdict(amount))
        return described(self.amount, shards=shards, files=names)

    def _begin(self) -> None:
        file = self._staged.part(self._is_aside, len(self.files) if self._limit else None)
        self.files.append((file, Amount()))
        self._ids = self.enter_context(file.ids.open("wb"))
        self._lengths = self.enter_context(tempfile.TemporaryFile(dir=file.ids.parent))  # noqa: SIM115

    def _write(self, ids: NDArray[Any], lengths: NDArray[np.int64]) -> None:
        self._ids.write(ids.data)
        if len(ids) > 2**16 and hasattr(os, "posix_fadvise"):  # or the last fsync waits for it all
            os.posix_fadvise(self._ids.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        self._lengths.write(lengths.data)
        self.files[-1][1].add(lengths)
        self.amount.add(lengths)

    def _read_lengths(self) -> Iterator[NDArray[np.int64]]:
        self._lengths.seek(0)
        while data := self._lengths.read(2**22):
            yield np.frombuffer(data, np.int64)


def _warn_if_far(name: str, found: int, wanted: float) -> None:
    if not wanted / _FAR <= found <= wanted * _FAR:
        notify(
            "uneven_split",
            f"{Place(name)}: {plural(found, 'token')} where about {wanted:,.0f} were asked for, "
            "since documents are taken whole; a text file is one document unless "
            f"{Flag('per_line', True)} is given",
        )
