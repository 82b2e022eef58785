"""Real Ray, on loopback alone."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

import pytest
from support import COMMAND, CORPUS, ROOT, contents, free_port, run, wait_until, words, write

import vocabframe as vf
from vocabframe.engine.cluster import connected

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.filterwarnings(
        "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
    ),
]
RAY = Path(sys.executable).with_name("ray")


def kill_tree(process):
    import psutil

    with suppress(psutil.NoSuchProcess):
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


@contextmanager
def node(host, env, log, *flags):
    """It runs in a folder of its name, so /proc/self/cwd stands for a disk of its own."""
    (own := log.with_suffix("")).mkdir()
    common = ["--block", f"--node-ip-address={host}", "--num-cpus=1", "--disable-usage-stats"]
    with log.open("w") as out:
        command = [RAY, "start", *common, "--object-store-memory=200000000", *flags]
        process = subprocess.Popen(command, cwd=own, env=env, stdout=out, stderr=out)
    try:
        wait_until(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        kill_tree(process)


@pytest.fixture
def cluster(tmp_path):
    """The address of two nodes, their environment, and the second node's process."""
    # Without this file, the head asks the clouds' metadata addresses where it runs.
    home = write(tmp_path / "home", {"ray_bootstrap_config.yaml": "{}"})
    env = os.environ | {
        "HOME": str(home),
        "PYTHONUNBUFFERED": "1",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    # Not 127.0.0.1, which Ray exchanges for an outside address.
    address = f"127.0.0.2:{(port := free_port())}"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short:  # sockets need it short
        head = ("--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={short}")
        with (
            node("127.0.0.2", env, tmp_path / "head.log", *head),
            node("127.0.0.3", env, tmp_path / "second.log", f"--address={address}") as second,
        ):
            yield address, env, second


def test_a_build_outlives_a_node(tmp_path, cluster):
    import psutil

    address, env, second = cluster
    write(tmp_path / "c", {f"{n}.txt": words(n, 3000, kinds=10**5) for n in range(200)})

    def is_counting():
        with suppress(psutil.Error):
            workers = psutil.Process(second.pid).children(recursive=True)
            return any("_count_shard" in " ".join(worker.cmdline()) for worker in workers)

    def kept():
        return len(list(tmp_path.glob("work/*.shard")))

    command = [*COMMAND, "build", "c", "--ray", address, "--work-dir", "work"]
    with subprocess.Popen(command, cwd=tmp_path, env=env) as build:
        try:
            wait_until(lambda: kept() >= 20 and is_counting())
            kill_tree(second)
            assert kept() < 200
            assert build.wait(300) == 0
        finally:
            build.kill()
    run("build", "c", "--out", "plain", cwd=tmp_path, check=True)
    assert contents(tmp_path / "output") == contents(tmp_path / "plain")

    write(tmp_path / "c", {"bad.txt": b"caf\xe9"})
    failed = run("build", "c/bad.txt", "--ray", address, cwd=tmp_path, env=env, text=True)
    assert (failed.returncode, "Traceback" in failed.stderr) == (1, False)
    assert "error: c/bad.txt, line 1: byte 0xE9" in failed.stderr


@pytest.mark.skipif(not os.path.exists("/proc/self/cwd"), reason="needs Linux")
def test_a_node_with_a_disk_of_its_own(tmp_path, cluster):
    address, env, _ = cluster
    whole = {f"c/{n}.jsonl": '{"text": "a"}\n' * 9 for n in range(20)}
    write(tmp_path / "head", whole)
    write(tmp_path / "second", {name: text[:14] for name, text in whole.items()})

    def build(*flags):
        command = ("build", "/proc/self/cwd/c", "--ray", address, "--on-error", "skip", *flags)
        done = run(*command, cwd=tmp_path / "head", env=env, text=True)
        assert done.returncode == 1 and not (tmp_path / "head/output").exists()
        return done.stderr

    assert "listed with 126 bytes, and has 14 on" in build()
    assert "The Ray node 127.0.0.3" in build("--work-dir", "/proc/self/cwd/work")


def test_local_ray_starts_again_and_uploads_nothing(monkeypatch):
    hook = "ray._private.runtime_env.uv_runtime_env_hook.hook"
    monkeypatch.setattr(hook, lambda _: pytest.fail("under uv this would upload the folder"))
    monkeypatch.delenv("RAY_USAGE_STATS_ENABLED", raising=False)
    monkeypatch.setattr("vocabframe.engine.cluster._WAVE", 2)
    audits = [vf.audit(ROOT / "output", CORPUS, ray=ray).facts for ray in ("local", None)]
    assert audits[0] == audits[1]
    assert vf.build(CORPUS, documents=True, ray="local") == vf.build(CORPUS, documents=True)
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"


@pytest.fixture(scope="class")
def local_cluster():
    with connected("local"):
        yield


@pytest.mark.usefixtures("local_cluster")
class TestOnOneCluster:
    """A start takes seconds, and `ray="local"` uses a connection that is already there."""

    def test_harris_in_waves(self, monkeypatch):
        monkeypatch.setattr("vocabframe.engine.cluster._WAVE", 2)
        assert vf.harris(CORPUS, segments=20, ray="local") == vf.harris(CORPUS, segments=20)

    def test_a_comparison_has_every_sources_figures(self):
        tokenizers, sources = {"bpe": vf.bpe(CORPUS, max_size=300)}, sorted(CORPUS.iterdir())
        there = vf.compare(tokenizers, on=sources, ray="local")
        assert there.facts == vf.compare(tokenizers, on=sources).facts

    def test_archives_and_counts(self, tmp_path):
        folder = write(tmp_path / "c", {f"{n}.csv": f"text,n\na,{n}\n" for n in (1, 2, 3)})
        archives = [shutil.make_archive(tmp_path / "c", form, folder) for form in ("zip", "gztar")]
        counts = vf.count(archives, count_field="n", ray="local", work_dir=tmp_path / "work")
        assert counts.frame.select("text", "count").rows() == [("a", 12)]
        assert counts.corpus_id == vf.count(archives, count_field="n").corpus_id

    @pytest.mark.parametrize(
        "line",
        [
            "bpe --weights 1,2 --split gpt4 --max-size 600",
            "bpe --superwords 99 --max-size 600 --learn-from 9000",
            "bpe --parity stop.txt --parity other.txt --max-size 600",
            "build --scanner unicode --ngrams 2 --stop-words stop.txt --by label --documents",
        ],
    )
    def test_mixes_and_groups_give_the_same_bytes(self, cli, tmp_path, line):
        labels = cycle([None, "null", 7, *"pqrs"])
        for name in "ab":
            texts = words(name, 9000).splitlines()
            rows = (json.dumps({"text": text, "label": next(labels)}) for text in texts)
            write(tmp_path, {f"{name}.jsonl": "\n".join(rows), "stop.txt": "b", "other.txt": "c"})
        command = (*line.split(), "a.jsonl", "b.jsonl")
        assert cli(*command, "--out", "here").status == 0
        assert cli(*command, "--out", "there", "--ray", "local").status == 0
        assert contents(tmp_path / "here") == contents(tmp_path / "there")

    def test_a_workers_error_names_flags_in_the_command_and_keywords_in_python(self, cli, tmp_path):
        write(tmp_path, {"a.csv": "Hello\nworld\n"})
        result = cli("build", "a.csv", "--ray", "local")
        assert result.status == 1 and "--header none" in result.err
        assert result.err == cli("build", "a.csv").err and "header=" not in result.err
        with pytest.raises(vf.CorpusError, match='header="none"'):
            vf.build("a.csv", ray="local")

    def test_a_workers_error_keeps_its_file_and_line(self, cli, tmp_path):
        write(tmp_path, {"Part 1: intro.txt": b"one\ntwo\ncaf\xe9"})
        result = cli("build", "Part 1: intro.txt", "--ray", "local", "--json")
        error = result.json["error"]
        assert (result.status, error["file"], error["line"]) == (1, "Part 1: intro.txt", 3)
        assert "--on-error skip" in result.err and "on_error" not in result.err


def test_an_address_where_nothing_listens():
    result = run("build", CORPUS, "--ray", f"127.0.0.1:{free_port()}", text=True)
    assert (result.returncode, "cannot be reached" in result.stderr) == (1, True)


@pytest.mark.parametrize("constant", ["ENABLE_RAY_CLUSTER", "RAY_ENABLE_UV_RUN_RUNTIME_ENV"])
def test_a_ray_that_lacks_one_of_our_guards_is_not_started(monkeypatch, constant):
    monkeypatch.delattr(f"ray._private.ray_constants.{constant}")
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("it was started"))
    monkeypatch.setattr("ray.shutdown", lambda: None)
    with pytest.raises(vf.ConfigError, match=f"has no {constant},"):
        vf.build(CORPUS, ray="local")
