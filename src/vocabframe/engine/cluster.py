"""Work on Ray: a task for each shard, and then for counts a task for each partition."""

import logging
import os
import re
import secrets
import site
import socket
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import polars as pl
import pyarrow as pa

from vocabframe.engine.shards import Job
from vocabframe.engine.store import partition, sums
from vocabframe.engine.threads import Advance
from vocabframe.engine.work import Shard, behaviour
from vocabframe.errors import ConfigError, Flag, VocabframeError, VocabframeWarning, require, warn

_WAVE = 256  # shards whose counts are folded into the partitions at a time
_RETRIES = 10
_BYTES_A_PARTITION = 64 * 2**20  # of the corpus
_MOST_PARTITIONS = 1024

_WORKER_ENV = {"POLARS_MAX_THREADS": "1", "RAYON_NUM_THREADS": "1"}  # a task has one core
_TOKEN = secrets.token_hex(32)  # one for the process, since Ray reads it only once


def check_shared(ray: Any, folder: str) -> None:
    """Refuse a folder unless every node that may get a task sees a new file in it."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    on_node = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
    sees = ray.remote(num_cpus=0)(lambda path: os.path.exists(path))
    tasks = [sees.options(scheduling_strategy=on_node(node["NodeID"], False)) for node in nodes]
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".vocabframe-probe") as probe:
        answers = ray.get([task.remote(probe.name) for task in tasks])
    for node, is_seen in zip(nodes, answers, strict=True):
        if not is_seen:
            raise ConfigError(
                f"The Ray node {node['NodeName']} ({node['NodeManagerHostname']}) does not share "
                f"the folder {folder}. Name one that every node mounts at the same path."
            )


class Cluster:
    def __init__(self, ray: Any, job: Job) -> None:
        if job.budget.folder is not None:
            check_shared(ray, job.budget.folder)
        self._ray, self._behaviour = ray, behaviour()
        self._job = [ray.put(job)]  # in a list, so that Ray leaves the fetching to `_fetched`
        remote = ray.remote(max_retries=_RETRIES, scheduling_strategy="SPREAD")
        self._task, self._stream = remote(_checked), remote(_streamed)

    def map(self, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return list(self._ray.get([self._task.remote(self._behaviour, work, i) for i in items]))

    def in_order(self, shards: Sequence[Shard], advance: Advance) -> Iterator[pl.DataFrame]:
        """The shards' frames. Those that wait for their turn lie in Ray's store, so few may."""
        running: deque[Any] = deque()
        waiting = deque(shards)
        for shard in shards:
            cores = self._ray.cluster_resources().get("CPU", 0)
            while waiting and len(running) <= 2 * cores:
                running.append(self._stream.remote(self._behaviour, self._job, waiting.popleft()))
            for found in map(self._ray.get, running.popleft()):
                if isinstance(found, pa.Table):
                    yield pl.DataFrame(found)
                else:
                    _finish(shard, found, advance)

    def summed(self, shards: Sequence[Shard], advance: Advance) -> Iterator[pl.DataFrame]:
        """Waits for every shard. Of the counts, the driver then holds a partition at a time."""
        size = sum(shard.size for shard in shards)
        parts = min(max(size // _BYTES_A_PARTITION, 8), _MOST_PARTITIONS)
        totals: list[Any] = [[]] * parts
        waiting: dict[Any, Shard] = {}
        for start in range(0, len(shards), _WAVE):
            wave = shards[start : start + _WAVE]
            results = [self._submit(_count_shard, each, parts, returns=parts + 1) for each in wave]
            reports, *partitions = zip(*results, strict=True)
            waiting |= dict(zip(reports, wave, strict=True))
            pairs = zip(totals, partitions, strict=True)
            totals = [self._submit(_sum_partition, total, *pieces) for total, pieces in pairs]

        while waiting:
            (ready,), _ = self._ray.wait(list(waiting))
            _finish(waiting.pop(ready), self._ray.get(ready), advance)
        return (pl.DataFrame(table) for total in totals for table in self._ray.get(total))

    def _submit(self, work: Callable[..., Any], *arguments: Any, returns: int = 1) -> Any:
        task = self._task.options(num_returns=returns, name=work.__name__)
        return task.remote(self._behaviour, work, self._job, *arguments)


def _finish(shard: Shard, report: tuple[Any, ...], advance: Advance) -> None:
    """Take over what a worker made of its copy of the shard, and repeat its notices."""
    shard.records, shard.kept, caught = report
    if advance:
        advance(shard.size)
    for notice in caught:
        warn(notice)


def _checked(expected: str, work: Callable[..., Any], *arguments: Any) -> Any:
    if behaviour() != expected:
        raise ConfigError(
            "A Ray node has other releases of vocabframe, Polars or tokenizers, or another kind of "
            "processor, and might give other results. Install the same on every node."
        )
    return work(*arguments)


@lru_cache(1)
def _fetched(reference: Any) -> Job:
    """Once for a worker, so that what a codec has learned serves its later shards."""
    job: Job = require("ray", "ray").get(reference)
    return job


def _worked(job: list[Any], shard: Shard) -> Iterator[Any]:
    """The shard's frames, and last the report for `_finish`."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", VocabframeWarning)
        yield from _fetched(*job).frames(shard)
    yield shard.records, shard.kept, [w.message for w in caught if w.category is VocabframeWarning]


def _streamed(expected: str, job: list[Any], shard: Shard) -> Iterator[Any]:
    for found in _checked(expected, _worked, job, shard):
        yield found.to_arrow() if isinstance(found, pl.DataFrame) else found


def _count_shard(job: list[Any], shard: Shard, parts: int) -> list[Any]:
    """The report, and the counts of each partition."""
    pieces: list[list[pa.Table]] = [[] for _ in range(parts)]
    for found in _worked(job, shard):
        if isinstance(found, pl.DataFrame):
            for index, piece in partition(found, parts).items():
                pieces[index].append(piece.to_arrow())
    return [found, *pieces]


def _sum_partition(job: list[Any], *inputs: list[pa.Table]) -> list[pa.Table]:
    frames = (pl.DataFrame(table) for tables in inputs for table in tables)
    return [part.to_arrow() for part in sums(frames, _fetched(*job).budget)]


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """The `ray` module, connected. A connection that the program already has is used as it is."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray = require("ray", "ray")
    ours = not ray.is_initialized()
    cleanup = ExitStack()
    try:
        if ours and address == "local":
            _start(ray, Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
        elif ours:
            _init(ray, address, _WORKER_ENV)
        yield ray
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, VocabframeError):
            raise cause from None
        last_line = f"{type(cause or error).__name__}: {cause or error}".strip().splitlines()[-1]
        raise VocabframeError(
            f"The Ray cluster could not finish ({last_line}). "
            "Check that every node is up, has vocabframe and sees the sources."
        ) from error
    finally:
        if ours:
            ray.shutdown()
        cleanup.close()


def _start(ray: Any, home: Path) -> None:
    """A cluster of this machine alone, which listens on loopback and asks no other host.

    Even with reporting off, a head that finds no ~/ray_bootstrap_config.yaml asks the clouds'
    metadata addresses where it runs. So it starts in a home that has an empty one.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    workers = _WORKER_ENV | {"HOME": str(Path.home())}
    head = {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback
        **_secret(),
    }
    with patch.dict(os.environ, head), _switched_off("ENABLE_RAY_CLUSTER"):
        _init(ray, "local", workers, include_dashboard=False, num_cpus=pl.thread_pool_size())


@contextmanager
def _switched_off(constant: str) -> Iterator[None]:
    """Ray reads its switches on import, which the program may have done before us."""
    with ExitStack() as patches:
        try:
            patches.enter_context(patch(f"ray._private.ray_constants.{constant}", False))
        except (AttributeError, ImportError):
            raise ConfigError(
                f"This release of Ray has no {constant}, without which it cannot be started "
                "safely. Upgrade vocabframe, or call ray.init() yourself first."
            ) from None
        yield


def _secret() -> dict[str, str]:
    """Names the token that guards the cluster, which Ray would look for in the home folder."""
    if {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & set(os.environ):
        return {}
    own = Path.home() / ".ray" / "auth_token"
    return {"RAY_AUTH_TOKEN_PATH": str(own)} if own.exists() else {"RAY_AUTH_TOKEN": _TOKEN}


def _init(ray: Any, address: str, workers: dict[str, str], **options: Any) -> None:
    try:
        if found := re.fullmatch(r"\[?([^/]+?)\]?:(\d{1,5})", address):
            # Ray itself would go on trying for many minutes.
            socket.create_connection((found[1], int(found[2])), timeout=10).close()
        with (
            warnings.catch_warnings(),
            # Else under `uv run` Ray uploads the current folder, corpus and all, to every worker.
            _switched_off("RAY_ENABLE_UV_RUN_RUNTIME_ENV"),
        ):
            warnings.simplefilter("ignore")  # Ray's notes on its own future
            ray.init(
                address,
                logging_level=logging.ERROR,
                log_to_driver=False,
                runtime_env={"env_vars": workers},
                **options,
            )
    except (OSError, ValueError, RuntimeError, OverflowError) as error:
        raise ConfigError(
            f"Ray at {address} cannot be reached ({error}). "
            f"Pass the address that `ray start --head` printed, or {Flag('ray', 'local')}."
        ) from error
