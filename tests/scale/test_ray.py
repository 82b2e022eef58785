"""Real Ray, on loopback alone."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from support import COMMAND, CORPUS, ROOT, contents, free_port, run, wait_until, words, write

import vocabframe as vf

pytestmark = pytest.mark.cluster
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
    common = ["--block", f"--node-ip-address={host}", "--num-cpus=1", "--disable-usage-stats"]
    with log.open("w") as out:
        command = [RAY, "start", *common, "--object-store-memory=200000000", *flags]
        process = subprocess.Popen(command, env=env, stdout=out, stderr=out)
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


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_local_ray_in_waves_and_for_every_method(monkeypatch):
    monkeypatch.setattr("vocabframe.engine.cluster._WAVE", 2)
    hook = "ray._private.runtime_env.uv_runtime_env_hook.hook"
    monkeypatch.setattr(hook, lambda _: pytest.fail("under uv this would upload the folder"))
    audits = [vf.audit(ROOT / "output", CORPUS, ray=ray).facts for ray in ("local", None)]
    assert audits[0] == audits[1]
    assert vf.build(CORPUS, documents=True, ray="local") == vf.build(CORPUS, documents=True)
    assert vf.harris(CORPUS, segments=20, ray="local") == vf.harris(CORPUS, segments=20)
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_archives_and_counts_on_ray(tmp_path):
    folder = write(tmp_path / "c", {f"{n}.csv": f"text,n\na,{n}\n" for n in (1, 2, 3)})
    archives = [shutil.make_archive(tmp_path / "c", form, folder) for form in ("zip", "gztar")]
    counts = vf.count(archives, count_field="n", ray="local", work_dir=tmp_path / "work")
    assert counts.frame.select("text", "count").rows() == [("a", 12)]
    assert counts.corpus_id == vf.count(archives, count_field="n").corpus_id


def test_an_address_where_nothing_listens():
    result = run("build", CORPUS, "--ray", f"127.0.0.1:{free_port()}", text=True)
    assert (result.returncode, "cannot be reached" in result.stderr) == (1, True)
