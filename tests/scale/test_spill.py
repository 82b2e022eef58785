import gc
import os
from pathlib import Path

import polars as pl
import pytest
import reference
from support import contents, counted, words, write

import vocabframe as vf
from vocabframe.engine.budget import Budget, available_memory
from vocabframe.engine.store import CountStore, SpillFile

TEXTS = [words(n, 8000, kinds=10**6) for n in range(3)]


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 2**13)
    monkeypatch.setattr("tempfile.tempdir", str(write(tmp_path / "scratch", {"mine": ""})))
    return write(tmp_path / "corpus", {f"{n}.txt": text for n, text in enumerate(TEXTS)})


def test_a_spilled_build_gives_the_same_bytes(tmp_path, corpus, monkeypatch):
    vf.build(corpus, max_size=5000, coverage=0.7).save(tmp_path / "plain")
    written, write_out = [], SpillFile.write
    monkeypatch.setattr(SpillFile, "write", lambda s, f: written.append(len(f)) or write_out(s, f))
    spilled = vf.build(corpus, max_size=5000, coverage=0.7, memory_limit="500kB")
    spilled.save(tmp_path / "spilled")
    assert sum(written) >= 3 * spilled.counts.total_types  # by partition, in runs, and merged
    assert contents(tmp_path / "spilled") == contents(tmp_path / "plain")
    assert counted(spilled.counts) == reference.ranking(TEXTS)


def test_a_partition_that_is_too_large_is_split_again(monkeypatch):
    monkeypatch.setattr("vocabframe.engine.store.PARTITIONS", 2)
    store = CountStore(Budget(4096))
    for start in range(0, 2000, 20):
        texts = [str(n % 1000) for n in range(start, start + 20)]
        store.add(pl.DataFrame({"text": texts}).with_columns(count=pl.lit(1, pl.UInt64)))
    parts = list(store.parts())
    assert max(map(len, parts)) < 200
    assert sorted(pl.concat(parts).rows()) == sorted((str(n), 2) for n in range(1000))


def spill_files(folder):
    """They have no names, so only the open files of the process show them."""
    gc.collect()
    links = (os.path.realpath(path) for path in Path("/proc/self/fd").iterdir())
    return [link for link in links if link.startswith(f"{folder}/")]


@pytest.mark.skipif(not os.path.exists("/proc/self/fd"), reason="needs /proc")
def test_spill_files_last_as_long_as_their_counts_and_no_error_leaves_one(tmp_path, corpus):
    scratch = tmp_path / "scratch"
    counts = vf.count(corpus, memory_limit="500kB")
    assert len(spill_files(scratch)) == 1 and os.listdir(scratch) == ["mine"]
    del counts
    assert spill_files(scratch) == []

    def failing():
        yield from (line for text in TEXTS for line in text.splitlines())
        assert spill_files(scratch)
        yield b"\xe9"

    with pytest.raises(vf.CorpusError):
        vf.count(failing(), memory_limit="500kB")
    assert spill_files(scratch) == []


@pytest.mark.parametrize(
    "files",
    [
        {"proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": "5000\n"},
        {
            "proc/self/cgroup": "0::/job/step",
            "sys/fs/cgroup/job/memory.max": "5000",
            "sys/fs/cgroup/job/step/memory.max": "max",
        },
        {"proc/self/cgroup": "4:memory:/c", "sys/fs/cgroup/memory/memory.limit_in_bytes": "5000"},
    ],
)
def test_the_default_limit_follows_the_container(tmp_path, files):
    assert available_memory(write(tmp_path, files)) == 5000
