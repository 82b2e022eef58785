"""Token files have the same bytes however the work is done."""

import json
import os
import subprocess
import sys

import pytest
import tokenizers
from support import CORPUS, contents, quietly, words, write

import vocabframe as vf
from vocabframe.engine.cluster import connected

MIXED = ("--weights", "1.5,1", "--shuffle", 1, "--shard-tokens", 9000, "--validation", 0.3)


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    with quietly():
        vf.bpe(
            CORPUS, max_size=300, eos_token="<eos>", out=(folder := tmp_path_factory.mktemp("t"))
        )
    return folder


@pytest.fixture
def both(cli, tokenizer, tmp_path, monkeypatch):
    """Encodes in a way and plainly, holds the two against each other, and gives the summary."""
    monkeypatch.setattr("vocabframe.engine.shards.SPAN", 1500)
    monkeypatch.setattr("vocabframe.engine.shards.FEW", 4)
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 1024)
    lines = [json.dumps({"text": line}) for line in words(0, 1500).splitlines()]
    lines[90] = "{broken"
    write(
        tmp_path / "a", {f"{n:02}.txt": words(n, 600 if n % 20 == 7 else n % 5) for n in range(40)}
    )
    write(tmp_path / "b", {"b.jsonl": "\n".join(lines), "c.txt": ""})

    def encode(way, *flags, tokenizer=tokenizer):
        command = ("encode", tokenizer, "a", "b", "--on-error", "skip", "--json", *flags)
        found = cli(*command, *way, "--out", "way/t.bin").json
        assert found["notices"] == cli(*command, "--out", "plain/t.bin").json["notices"]
        assert contents(tmp_path / "way") == contents(tmp_path / "plain")
        return found

    return encode


WORK = ("--work-dir", "work")


def test_only_what_changed_is_encoded_again(both, tmp_path):
    assert both(WORK, "--eos")["reused_shards"] == 0
    assert both(WORK, "--eos", "--layout", "megatron", "--shuffle", 2)["encoded_bytes"] == 0
    path = tmp_path / "a/27.txt"
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"b", b"x"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert both(WORK, "--eos")["encoded_bytes"] == before.st_size
    write(tmp_path / "a", {"01a.txt": "among those that shared a shard"})
    assert 31 < both(WORK, "--eos")["encoded_bytes"] < 500
    assert both(WORK, "--eos", "--allow-special")["reused_shards"] == 0


def test_a_mix_resumes_and_a_damaged_shard_is_not_trusted(both, cli, tokenizer, tmp_path):
    both(WORK, *MIXED)
    assert both(WORK, *MIXED[:-1], 0.4)["encoded_bytes"] == 0
    shard = max((tmp_path / "work").glob("*.shard"), key=os.path.getsize)
    shard.write_bytes(shard.read_bytes()[:99] + b"damage" + shard.read_bytes()[105:])
    command = ("encode", tokenizer, "a", "b", "--on-error", "skip", *MIXED[:-1], 0.4, *WORK)
    assert "is damaged" in cli(*command, "--out", "way/t.bin").err
    assert contents(tmp_path / "way") == contents(tmp_path / "plain")


def test_dropped_characters_are_told_again(both):
    tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "b": 1}, [])).save("lossy.json")
    both(WORK, "--no-bos", tokenizer="lossy.json")
    again = both(WORK, "--no-bos", tokenizer="lossy.json")
    assert again["encoded_bytes"] == 0 and "lost_text" in [n["kind"] for n in again["notices"]]
    assert both(WORK, "--no-bos")["reused_shards"] == 0


KILLED = """
import os, runpy, sys
finished = iter(range(3, -1, -1))
def hook(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(".shard") and not next(finished):
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
runpy.run_module("vocabframe", run_name="__main__")
"""


def test_the_same_command_goes_on_after_kill_9(cli, tokenizer, tmp_path):
    write(tmp_path / "c", {f"{n}.txt": words(n, 300) for n in range(8)})
    command = ["encode", str(tokenizer), "c", "--shuffle", "0", "--shard-tokens", "3000"]
    way = [*command, *WORK, "--out", "way/t.bin"]
    killed = subprocess.run([sys.executable, "-c", KILLED, *way, "--threads", "1"], cwd=tmp_path)
    assert killed.returncode == -9 and os.listdir("way") == [".vocabframe-t.bin.new"]
    assert "had 3 of 8 parts ready" in cli(*way).out
    cli(*command, "--out", "plain/t.bin")
    assert contents(tmp_path / "way") == contents(tmp_path / "plain")


@pytest.mark.cluster
@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_on_ray(both, cli, tokenizer):
    with connected("local"):
        both(("--ray", "local"), "--eos")
        both(("--ray", "local", *WORK), *MIXED)
        assert both(("--ray", "local", *WORK), *MIXED)["encoded_bytes"] == 0
        failed = cli("encode", tokenizer, "b", "--ray", "local", "--out", "t.bin")
        assert "error: b/b.jsonl, line 91" in failed.err and not os.path.exists("t.bin")
