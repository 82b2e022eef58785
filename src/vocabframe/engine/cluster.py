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

from vocabframe.engine.shards import Finished, Job, Shard
from vocabframe.engine.store import CountStore, partition
from vocabframe.engine.work import behaviour
from vocabframe.errors import ConfigError, Flag, VocabframeError, VocabframeWarning, require, warn

_WAVE = 256  # shards whose counts are folded into the partitions at a time
_RETRIES = 10
_BYTES_A_PARTITION = 64 * 2**20  # of the corpus
_MOST_PARTITIONS = 1024

Report = tuple[list[Finished], list[Warning | str]]  # of one shard, with its notices
_WORKER_ENV = {"POLARS_MAX_THREADS": "1", "RAYON_NUM_THREADS": "1"}  # a task has one core
_TOKEN = secrets.token_hex(32)  # one for the process, since Ray reads it only once


@contextmanager
def join_cluster(address: str, job: Job) -> Iterator["Cluster"]:
    with connected(address) as ray:
        if job.work:
            with job.work.probe() as probe:
                check_shared(ray, probe)
        yield Cluster(ray, job)


def check_shared(ray: Any, probe: Path) -> None:
    """Refuse a folder unless every node that may get a task sees this new file in it."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    on_node = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
    sees = ray.remote(num_cpus=0)(lambda: os.path.exists(probe))
    asked = (sees.options(scheduling_strategy=on_node(n["NodeID"], False)).remote() for n in nodes)
    for node, is_seen in zip(nodes, ray.get(list(asked)), strict=True):
        if not is_seen:
            raise ConfigError(
                f"The Ray node {node['NodeName']} ({node['NodeManagerHostname']}) does not share "
                f"the folder {probe.parent}. Name one that every node mounts at the same path."
            )


class Cluster:
    def __init__(self, ray: Any, job: Job) -> None:
        self._ray, self._behaviour = ray, behaviour()
        self._job = [ray.put(job)]  # in a list, so that Ray leaves the fetching to `_fetched`
        remote = ray.remote(max_retries=_RETRIES, scheduling_strategy="SPREAD")
        self._task, self._stream = remote(_checked), remote(_streamed)

    def map(self, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return list(self._ray.get([self._submit(work, item) for item in items]))

    def in_order(
        self, shards: Sequence[Shard], finished: list[Finished], advance: Callable[[int], None]
    ) -> Iterator[pl.DataFrame]:
        """The shards' frames. Those that wait for their turn lie in Ray's store, so few may."""
        running: deque[Any] = deque()
        waiting = deque(shards)
        while waiting or running:
            cores = self._ray.cluster_resources().get("CPU", 0)
            while waiting and len(running) <= 2 * cores:
                running.append(self._stream.remote(self._behaviour, self._job, waiting.popleft()))
            for found in map(self._ray.get, running.popleft()):
                if isinstance(found, pa.Table):
                    yield pl.DataFrame(found)
                else:
                    _take(found, finished, advance)

    def summed(
        self, shards: Sequence[Shard], finished: list[Finished], advance: Callable[[int], None]
    ) -> Iterator[pl.DataFrame]:
        """Waits for every shard. Of the counts, the driver then holds a partition at a time."""
        size = sum(shard.size for shard in shards)
        parts = min(max(size // _BYTES_A_PARTITION, 8), _MOST_PARTITIONS)
        sums: list[list[Any]] = [[] for _ in range(parts)]
        waiting = []
        for start in range(0, len(shards), _WAVE):
            for shard in shards[start : start + _WAVE]:
                report, *pieces = self._submit(
                    _count_shard, self._job, shard, parts, returns=parts + 1
                )
                waiting.append(report)
                for inputs, piece in zip(sums, pieces, strict=True):
                    inputs.append(piece)
            sums = [[self._submit(_sum_partition, self._job, *inputs)] for inputs in sums]

        while waiting:
            ready, waiting = self._ray.wait(waiting)
            _take(self._ray.get(ready[0]), finished, advance)
        return (pl.DataFrame(table) for (total,) in sums for table in self._ray.get(total))

    def _submit(self, work: Callable[..., Any], *arguments: Any, returns: int = 1) -> Any:
        task = self._task.options(num_returns=returns, name=work.__name__)
        return task.remote(self._behaviour, work, *arguments)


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


@contextmanager
def _report() -> Iterator[Report]:
    """For a worker to fill in. Its notices are added."""
    report: Report = [], []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", VocabframeWarning)
        yield report
    report[1].extend(each.message for each in caught if each.category is VocabframeWarning)


def _take(report: Report, finished: list[Finished], advance: Callable[[int], None]) -> None:
    finished += report[0]
    advance(finished[-1][0].size)
    for notice in report[1]:
        warn(notice)


def _streamed(expected: str, job: list[Any], shard: Shard) -> Iterator[pa.Table | Report]:
    with _report() as report:
        for frame in _checked(expected, _fetched, *job).frames(shard, report[0]):
            yield frame.to_arrow()
    yield report


def _count_shard(job: list[Any], shard: Shard, parts: int) -> list[Any]:
    pieces: list[list[pa.Table]] = [[] for _ in range(parts)]
    with _report() as report:
        for frame in _fetched(*job).frames(shard, report[0]):
            for index, piece in partition(frame, parts).items():
                pieces[index].append(piece.to_arrow())
    return [report, *pieces]


def _sum_partition(job: list[Any], *inputs: list[pa.Table]) -> list[pa.Table]:
    task = _fetched(*job).task
    store = CountStore(task.budget)
    store.add(task.schema.to_frame())
    for tables in inputs:
        for table in tables:
            store.add(pl.DataFrame(table))
    return [part.to_arrow() for part in store.parts()]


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
