import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND, contents, words, write

import vocabframe as vf


@pytest.fixture
def resumed(cli, tmp_path):
    """Builds with a work folder, holds the result against a plain build, and gives the summary."""
    write(tmp_path / "c", {f"{n}.txt": words(n, 300) for n in range(4)})

    def build(*flags):
        result = cli("build", "c", *flags, "--work-dir", "work", "--json")
        assert cli("build", "c", *flags, "--out", "plain").status == 0
        assert contents(Path("output")) == contents(Path("plain"))
        return result.json

    return build


def test_only_added_and_edited_files_are_counted(resumed, tmp_path):
    assert (resumed()["reused_shards"], resumed()["counted_bytes"]) == (0, 0)
    path = tmp_path / "c/1.txt"
    before = path.stat()
    write(tmp_path / "c", {"1.txt": path.read_bytes().replace(b"b", b"x"), "new.txt": "abc"})
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    (tmp_path / "c/2.txt").unlink()
    summary = resumed()
    assert (summary["reused_shards"], summary["counted_bytes"]) == (2, before.st_size + 3)


def test_other_settings_do_not_share_shards(resumed):
    resumed()
    assert resumed("--lowercase")["reused_shards"] == resumed("--per-line")["reused_shards"] == 0
    assert resumed("--max-size", 9)["reused_shards"] == 4


def test_a_damaged_shard_is_never_trusted(resumed, tmp_path):
    resumed()
    cut, flipped, swapped, sound = sorted((tmp_path / "work").glob("*.shard"))
    cut.write_bytes(cut.read_bytes()[:-9])
    flipped.write_bytes(b"PAR1" + bytes(8) + flipped.read_bytes()[12:])
    swapped.write_bytes(sound.read_bytes())
    write(tmp_path / "work", {"0" * 32 + ".partial": "half", "notes.partial": "mine"})
    assert resumed()["reused_shards"] <= 1
    assert resumed()["reused_shards"] == 4
    assert [path.name for path in (tmp_path / "work").glob("*.partial")] == ["notes.partial"]


def test_many_small_files_share_shards(resumed, tmp_path):
    write(tmp_path / "c", {f"many/{n}.txt": words(n, 5) for n in range(300)} | {"b": b"\0\1\0\0"})
    first = resumed()
    write(tmp_path / "c", {"many/100a.txt": "added"})
    assert (first["shards"] < 70, resumed()["counted_bytes"]) == (True, 5)


@pytest.mark.parametrize(
    "flags",
    [
        ("--on-error", "skip"),
        ("--on-error", "replace", "--per-line", "--documents"),
        ("--on-error", "skip", "--documents"),
    ],
)
def test_large_files_are_counted_in_spans(resumed, tmp_path, monkeypatch, flags):
    monkeypatch.setattr("vocabframe.engine.shards.SPAN", 1500)
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 1024)
    lines = [json.dumps({"body": line}) for line in words(0, 3000).splitlines()]
    lines[150] = lines[280] = "{broken"
    files = {
        "a.jsonl": "\ufeff" + "\r\n".join(lines),
        "b.txt": "\ufeff" + words(1, 2000),
        "bad.txt": words(2, 2000).encode() + b"\xe9",
    }
    write(tmp_path / "c", files)
    assert resumed(*flags)["shards"] > 12
    assert vf.load("output").counts.manifest["lines"][4].to_list() == [151, 281]
    write(tmp_path / "c", {"a.jsonl": files["a.jsonl"] + '\n{"body": "more"}'})
    assert 0 < resumed(*flags)["counted_bytes"] < 2500


KILLED = """
import os, runpy, sys
finished = iter(range(3, -1, -1))
def hook(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(".shard") and not next(finished):
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
runpy.run_module("vocabframe", run_name="__main__")
"""


def test_the_same_command_goes_on_after_kill_9(cli, tmp_path):
    write(tmp_path / "c", {f"{n}.txt": words(n, 300) for n in range(8)})
    command = ["build", "c", "--work-dir", "work", "--json"]
    assert subprocess.run([sys.executable, "-c", KILLED, *command], cwd=tmp_path).returncode == -9
    assert len(list(tmp_path.glob("work/*.partial"))) == 1 and not (tmp_path / "output").exists()
    summary = cli(*command).json
    assert (summary["reused_shards"], summary["shards"]) == (3, 8)
    assert vf.load(tmp_path / "output") == vf.build(tmp_path / "c")


def test_builds_that_share_their_folders(tmp_path):
    write(tmp_path, {f"{c}/{n}.txt": words(f"{c}{n}", 300) for c in "ab" for n in range(10)})
    builds = [
        subprocess.Popen(
            [*COMMAND, "build", corpus, *work], cwd=tmp_path, stderr=subprocess.DEVNULL
        )
        for corpus, work in (("a", ["--work-dir", "w"]), ("b", ["--work-dir", "w"]), ("a", []))
    ]
    assert [build.wait() for build in builds] == [0, 0, 0]
    assert sorted(vf.verify(tmp_path / "output", tmp_path / c).ok for c in "ab") == [False, True]
    assert len(list(tmp_path.glob("w/*.shard"))) == 20
