"""Two Ray nodes write Parquet parts to an S3 server, all on loopback."""

import json
import os
import subprocess
from contextlib import suppress

import pytest
from scale.test_ray import cluster, kill_tree, pytestmark  # noqa: F401
from support import COMMAND, FIXTURES, contents, free_port, run, wait_until, words, write

TOKENIZER = FIXTURES / "formats/v1/bpe"


@pytest.fixture
def bucket(monkeypatch):
    """Gives its objects by key. The nodes that start after it know the server."""
    import boto3
    from moto.server import ThreadedMotoServer

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    settings = {"ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy"}
    settings |= {"DEFAULT_REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}
    for name, value in (settings | {"ENDPOINT_URL": f"http://127.0.0.1:{port}"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    server.start()
    yield boto3.Session().resource("s3").create_bucket(Bucket="tokens").objects
    server.stop()


def test_the_parts_outlive_a_node(tmp_path, bucket, cluster):  # noqa: F811
    import psutil

    address, env, second = cluster
    rows = {f"day={n % 3}/{n:02}.jsonl": {"n": n, "text": words(n, 3000)} for n in range(30)}
    write(tmp_path / "c", {name: json.dumps(row) for name, row in rows.items()})

    def is_writing():
        with suppress(psutil.Error):
            workers = psutil.Process(second.pid).children(recursive=True)
            return any("_streamed" in " ".join(worker.cmdline()) for worker in workers)

    def stored():
        return {each.key.removeprefix("o/"): each.get()["Body"].read() for each in bucket.all()}

    run("encode", TOKENIZER, "c", "--out", "plain/", cwd=tmp_path, check=True)
    expected = contents(tmp_path / "plain")
    command = ["encode", TOKENIZER, "c", "--ray", address, "--out", "s3://tokens/o/", "--json"]
    with subprocess.Popen([*COMMAND, *command], cwd=tmp_path, env=env) as job:
        try:
            wait_until(lambda: job.poll() is not None or (list(bucket.all())[5:] and is_writing()))
            kill_tree(second)
            midway = stored()
            assert midway.items() < expected.items() and ".vocabframe-complete" not in midway
            assert job.wait(300) == 0
        finally:
            job.kill()
    assert stored() == expected

    (tmp_path / "c/day=0/00.jsonl").unlink()
    again = json.loads(run(*command, cwd=tmp_path, env=env, check=True).stdout)
    assert (again["reused_shards"], again["removed_shards"], len(stored())) == (29, 1, 30)
