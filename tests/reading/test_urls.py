"""A real HTTP server on loopback, with the habits that real ones have."""

import base64
import gzip
import io
import os
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

import polars as pl
import pytest
from support import contents, counted, documents_of, write

import vocabframe as vf

pytestmark = [pytest.mark.cluster, pytest.mark.filterwarnings("ignore::ResourceWarning")]

LONG = (b"old " + b"text" * 20 + b" ") * 101_000  # more than one request's 8 MiB


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path[1:])
        server.seen.append((self.path, self.headers["Authorization"]))
        if server.refusals:
            return self.send_error(server.refusals.pop())
        if any(name.startswith(f"{path}/") for name in server.files):
            self.send_response(301)
            self.send_header("Location", f"/{quote(path)}/")
            return self.end_headers()
        body = b"<html>" if path.endswith("/") else server.files.get(path)
        if body is None:
            return self.send_error(403)
        asked = server.ranges and re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")
        self.send_response(206 if asked else 200)
        if server.encoded:
            self.send_header("Content-Encoding", "gzip")
        if server.etag:
            self.send_header("ETag", f'"{hash(body)}"')
        if server.gzips in ("all", self.command):
            self.send_header("Content-Encoding", "gzip")
            body = gzip.compress(body)
        body = body[int(asked[1]) :] if asked else body
        if server.length in (True, self.command):
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if server.drops else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def web(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("aiohttp_retry.ExponentialRetry.get_timeout", lambda *_, **__: 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.ranges = server.etag = server.length = True
        server.files, server.drops, server.seen = {}, False, []
        server.refusals, server.encoded, server.gzips = [], False, None
        server.handle_error = lambda *_: None  # a client may hang up early
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Files of each kind, and their counts when they are read from a disk."""
    table, archive = io.BytesIO(), io.BytesIO()
    pl.DataFrame({"text": ["table"]}).write_parquet(table)
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("b", LONG[:2_000_000])
        file.writestr("a", "member")
    files = {"a.txt": LONG, "b.parquet": table.getvalue(), "c.zip": archive.getvalue(), "d": b""}
    folder = write(tmp_path_factory.mktemp("served"), files)
    return files, vf.count([folder / name for name in files])


@pytest.mark.parametrize("on_error", ["fail", "skip"])
@pytest.mark.parametrize("lacking", ["nothing", "ranges", "length", "etag"])
def test_any_server_gives_what_the_files_give(web, served, lacking, on_error):
    web.files, local = served
    setattr(web, lacking, False)
    remote = vf.count([f"{web.url}/{name}" for name in web.files], on_error=on_error)
    assert (counted(remote), remote.corpus_id) == (counted(local), local.corpus_id)


@pytest.mark.parametrize("chain", ["", "simplecache::"])
@pytest.mark.parametrize("length", [True, "HEAD"])
def test_a_short_read_is_an_error(web, chain, length):
    web.files, web.drops, web.length = {"a.txt": LONG}, True, length
    with pytest.raises(
        vf.CorpusError, match=r"a\.txt.*(Not enough data|has [0-9,]+ bytes|changed)"
    ):
        vf.count(f"{chain}{web.url}/a.txt", on_error="skip")


@pytest.mark.parametrize("chain", ["", "simplecache::"])
def test_credentials_reach_the_server_and_nothing_else(cli, web, tmp_path, chain):
    web.files = {"d.jsonl": b'{"text": "a"}'}
    base = chain + web.url.replace("//", "//me:SECRET@")
    query = "?download=true&Signature=SECRET%2B"
    result = cli("build", f"{base}/d.jsonl{query}", "--work-dir", "work", "--json")
    counts = vf.load("output").counts
    assert counted(counts) == [("a", 1)]
    assert counts.manifest["path"].to_list() == [f"{chain}{web.url}/d.jsonl"]
    assert set(web.seen) == {
        (f"/d.jsonl{query}", f"Basic {base64.b64encode(b'me:SECRET').decode()}")
    }
    write(tmp_path, {"../list": f"{base}/gone{query}\n"})
    failures = [cli("build", f"{base}/gone{query}"), cli("build", "--manifest", "../list")]
    assert [(each.status, "/gone" in each.err) for each in failures] == [(1, True)] * 2
    assert all("SECRET" not in each.out + each.err for each in [result, *failures])
    assert all(b"SECRET" not in data for data in contents(tmp_path).values())


TREE = {
    "train.txt": b"a",
    "train/part.txt": b"b",
    "m/.hidden": b"no",
    "m/c.txt": b"c",
    "m/é #1 100%.txt": b"e",
    "m/my notes/f&g.txt": b"f",
    "m/sub/d.txt": b"d",
    "m/sub/_SUCCESS": b"",
    "m/sub/README.md": b"---\nconfigs:\n---\n",
}


@pytest.mark.parametrize("source", ["train*", "m/*", "m/", "*/*.txt", "**/*.txt", "*/sub/*", "*/"])
def test_folders_and_globs_give_what_local_ones_give(read, tmp_path, source):
    import fsspec

    fsspec.filesystem("memory").pipe({f"top/{name}": data for name, data in TREE.items()})
    root = "memory://top"
    remote, local = (read(f"{r}/{source}")[1] for r in (root, write(tmp_path, TREE)))
    paths = pl.col("path").str.replace(root, str(tmp_path), literal=True)
    assert remote.with_columns(paths).equals(local)


def test_a_chain_keeps_its_end(web):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("d/a.jsonl", '{"text": "a"}')
        file.writestr("d/b.txt", "b")
    web.files, web.ranges = {"a.zip": archive.getvalue()}, False
    assert documents_of(f"zip://d/*.jsonl::simplecache::{web.url}/a.zip") == ["a"]
    assert documents_of(f"zip://d::simplecache::{web.url}/a.zip") == ["a", "b"]


@pytest.mark.parametrize("chain", ["", "simplecache::"])
@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_asked_again(web, status, chain):
    web.files, web.refusals = {"a.txt": b"a"}, [status] * 4
    assert documents_of(f"{chain}{web.url}/a.txt") == ["a"]


@pytest.mark.parametrize("status", [403, 404])
def test_a_refusal_is_final(web, status):
    web.files, web.refusals = {"a.txt": b"a"}, [status] * 2  # to HEAD, and to GET
    with pytest.raises(vf.CorpusError, match=str(status)):
        documents_of(f"{web.url}/a.txt")


@pytest.mark.parametrize("source", ["d/", "d", "d/*.txt", ""])
def test_a_folder_on_the_web_asks_for_a_manifest(web, tmp_path, source):
    web.files = {"d/a.txt": b"a", "d/my b.txt": b"b"}
    with pytest.raises(vf.CorpusError, match=r"cannot be listed reliably.*manifest="):
        documents_of(f"{web.url}/{source}")
    write(tmp_path, {"list": "".join(f"{web.url}/{quote(name)}\n" for name in web.files)})
    assert documents_of(None, manifest=tmp_path / "list") == ["a", "b"]


@pytest.mark.parametrize("chain", ["", "simplecache::"])
@pytest.mark.parametrize("name", ["a.txt.gz", "a.txt"])
def test_gzip_as_the_content_encoding_is_unpacked_once(web, name, chain):
    web.files, web.encoded = {name: gzip.compress(b"a")}, True
    assert documents_of(f"{chain}{web.url}/{name}") == ["a"]


def test_a_gz_that_is_gzipped_again_is_not_counted(web):
    web.files, web.gzips = {"a.txt.gz": gzip.compress(b"a")}, "all"
    with pytest.raises(vf.CorpusError, match="this is compressed"):
        documents_of(f"{web.url}/a.txt.gz")


def test_netrc_is_not_sent(web, monkeypatch, tmp_path):
    web.files = {"a.txt": b"a"}
    write(tmp_path, {"netrc": "default login me password made-up\n"})
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert documents_of(f"{web.url}/a.txt") == ["a"]
    assert set(web.seen) == {("/a.txt", None)}


def test_a_proxy_is_used(web, monkeypatch):
    web.files = {"a.txt": b"a"}
    monkeypatch.setenv("http_proxy", web.url)  # the server stands in for its own proxy
    assert documents_of(f"{web.url}/a.txt") == ["a"]
    assert {path for path, _ in web.seen} == {f"{web.url}/a.txt"}  # only a proxy is sent the host
