"""How much memory counting may use."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow as pa

from vocabframe.errors import ConfigError, Flag
from vocabframe.settings import LEAST_MEMORY, RunConfig
from vocabframe.show.text import byte_size

# Grouping or sorting a frame takes several times its size, beside what the libraries hold.
_OVERHEAD = 10
PROGRAM = 200 * 10**6  # what Python and the libraries hold, with batches in flight
_ENTRY = 120  # bytes at the peak of making or verifying a vocabulary
_BATCH = 12 * 2**20  # of the budget, for each thread


@dataclass(frozen=True)
class Budget:
    """`size` bytes of counts may be held; what goes past that is spilled into `folder`."""

    size: int
    folder: str | None = None
    limit: int | None = None  # of the whole process, if the user gave one

    @property
    def threads(self) -> int:
        """Every core, unless the batches in flight would then take more than the counts."""
        return min(pl.thread_pool_size(), max(self.size // _BATCH, 2))

    @classmethod
    def of(cls, run: RunConfig) -> "Budget":
        limit = run.memory_limit or available_memory() // 2
        folder = None if run.work_dir is None else os.path.abspath(run.work_dir)
        return cls(max(limit // _OVERHEAD, 2**12), folder, run.memory_limit)

    def require_entries(self, entries: int) -> None:
        """A vocabulary is held whole."""
        self.require(entries * _ENTRY, f"A vocabulary of {entries:,} entries")

    def require(self, size: int, what: str, advice: str = "") -> None:
        """Refuse work that takes `size` bytes in one piece, if that would break the limit."""
        if self.limit is not None and PROGRAM + size > 1.25 * max(self.limit, LEAST_MEMORY):
            needed = math.ceil((PROGRAM + size) / 10**8) * 100
            raise ConfigError(
                f"{what} does not fit in {Flag('memory_limit', byte_size(self.limit))}. "
                f"Pass {Flag('memory_limit', f'{needed}MB')} or more.{advice}"
            )


def size_of(counts: pl.DataFrame) -> int:
    """Rows by group count double, since summing and sorting by two texts copies both."""
    texts = [counts[name] for name in ("text", "group") if name in counts.columns]
    size = sum(int(each.str.len_bytes().cast(pl.UInt64).sum()) for each in texts)
    size += len(counts) * sum(16 if kind == pl.String else 8 for kind in counts.dtypes)
    return size * len(texts)


def release_unused() -> None:
    """Give back what the tables and Arrow have freed, since Polars allocates elsewhere."""
    pa.default_memory_pool().release_unused()


def available_memory(root: Path = Path("/")) -> int:
    """The machine's memory, or less if a control group says so."""
    limits = [8 * 2**30]
    with suppress(AttributeError, ValueError, OSError):
        limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    groups = [Path("/")]
    with suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
        groups += [Path(line.split(":", 2)[-1]) for line in lines]
    for group in {str(above).lstrip("/") for own in groups for above in (own, *own.parents)}:
        for name in (f"{group}/memory.max", f"memory/{group}/memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limits.append(int(Path(f"{root}/sys/fs/cgroup/{name}").read_text()))
    return min(limits)
