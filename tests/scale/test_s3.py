"""A real S3 server on loopback, behind a proxy that can drop connections."""

import gzip
import http.client
import io
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
from support import contents, free_port, ordinary, run, words, write

import vocabframe as vf

pytestmark = [pytest.mark.cluster, pytest.mark.filterwarnings("ignore::ResourceWarning")]

_parquet = io.BytesIO()
pl.DataFrame({"text": ["from a table"]}).write_parquet(_parquet)
FILES = {
    **{f"many/{n}.txt": words(n, 3).encode() for n in range(1010)},
    "few/a.jsonl.gz": gzip.compress(b'{"text": "packed"}'),
    "few/b.parquet": _parquet.getvalue(),
    "few/long.txt": words(0, 50_000).encode(),
    "few/.hidden": b"no",
}


class Proxy(BaseHTTPRequestHandler):
    def do_GET(self):
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        upstream.request(self.command, self.path, headers=dict(self.headers))
        response = upstream.getresponse()
        body = response.read()
        upstream.close()
        if self.command == "GET" and self.headers["Range"] and self.server.after_get:
            self.server.after_get()
            self.server.after_get = None
        self.send_response_only(response.status)
        for header in response.getheaders():
            self.send_header(*header)
        self.end_headers()
        if self.server.drops and body and self.path.endswith("long.txt"):
            self.server.drops -= 1
            body = body[: len(body) // 2]
        self.wfile.write(body)

    do_HEAD = do_GET


@pytest.fixture(scope="module")
def proxy():
    import boto3
    from moto.server import ThreadedMotoServer

    port = free_port()
    store = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    store.start()
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    client = boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{port}", **keys)
    client.create_bucket(Bucket="corpus")
    for key, body in FILES.items():
        client.put_object(Bucket="corpus", Key=key, Body=body)
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.upstream, server.drops = port, 0
        server.client, server.after_get = client, None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
    store.stop()


@pytest.fixture
def build(proxy, tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ALLOW_HTTP": "true",  # for deltalake
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{proxy.server_port}",
    }
    write(tmp_path / "local", FILES)
    return lambda *words: run("build", *words, cwd=tmp_path, env=env, text=True)


@pytest.mark.parametrize("source", ["many/*.txt", "few", "few/long.txt", "fe*", "few/*"])
def test_objects_give_what_files_give(build, tmp_path, source):
    assert build(f"s3://corpus/{source}").returncode == 0
    assert build(f"local/{source}", "--out", "plain").returncode == 0
    assert vf.load(tmp_path / "output") == vf.load(tmp_path / "plain")


def test_keys_that_no_disk_could_hold_are_all_read(build, proxy, tmp_path):
    for key, text in {"a": "1", "a/b": "2", "c/": "", "c/d": "3", "c//e/f": "4"}.items():
        proxy.client.put_object(Bucket="corpus", Key=f"odd/{key}", Body=text)
    assert build("s3://corpus/odd").returncode == 0
    assert ordinary(vf.load(tmp_path / "output")) == [(text, 1) for text in "1234"]


def test_a_delta_table(build, proxy, tmp_path):
    import deltalake

    table = tmp_path / "t"
    rows = pl.DataFrame({"text": ["a", "gone"], "lang": "e n"})
    deltalake.write_deltalake(table, rows, partition_by="lang")
    deltalake.DeltaTable(table).delete("text = 'gone'")
    for name, data in contents(table).items():
        proxy.client.put_object(Bucket="corpus", Key=f"t/{name}", Body=data)
    assert build("s3://corpus/t", "--by", "lang").stderr == ""
    assert vf.load(tmp_path / "output").groups.rows() == [("e n", "a", 1)]
    assert "lies in a Delta table, s3://corpus/t," in build("s3://corpus/t/*/*.parquet").stderr


def test_a_chained_url(build, tmp_path):
    assert build("simplecache::s3://corpus/few").returncode == 0
    assert build("local/few", "--out", "plain").returncode == 0
    assert vf.load(tmp_path / "output") == vf.load(tmp_path / "plain")


def test_an_object_that_is_replaced_while_it_is_read(build, proxy):
    def put(text):
        proxy.client.put_object(Bucket="corpus", Key="changing.txt", Body=text * 2_500_000)

    put(b"old ")
    proxy.after_get = lambda: put(b"new ")
    result = build("s3://corpus/changing.txt", "--on-error", "skip")
    assert (result.returncode, "changed while it was read" in result.stderr) == (1, True)


def test_a_dropped_connection_loses_nothing(build, proxy, tmp_path):
    proxy.drops = 2
    assert build("s3://corpus/few/long.txt", "--work-dir", "work").returncode == 0
    assert proxy.drops == 0
    assert vf.load(tmp_path / "output") == vf.build(tmp_path / "local/few/long.txt")


def test_a_connection_that_stays_broken_is_no_bad_document(build, proxy):
    proxy.drops = 1000
    result = build("s3://corpus/few", "--on-error", "skip")
    proxy.drops = 0
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "error: s3://corpus/few/long.txt" in result.stderr


@pytest.mark.parametrize("url", ["s3://corpus/nothing/*.txt", "s3://no-bucket/a.txt"])
def test_urls_that_match_nothing(build, url):
    result = build(url)
    assert (result.returncode, result.stderr.startswith(f"error: {url}")) == (1, True)
