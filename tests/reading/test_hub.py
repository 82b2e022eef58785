"""hf:// URLs, against a server on loopback that answers as the Hugging Face Hub does."""

import io
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import polars as pl
import pytest
from support import run

import vocabframe as vf

pytestmark = pytest.mark.cluster


def parquet(text):
    pl.DataFrame({"text": [text]}).write_parquet(sink := io.BytesIO())
    return sink.getvalue()


FILES = {
    "README.md": b"---\npretty_name: Birds\n---\n",
    "data/lang=de/train-0.parquet": parquet("Eule"),
    "data/lang=en/train-0.parquet": parquet("owl"),
}
ENTRIES = {
    path: {"type": "file" if path in FILES else "directory", "path": path, "oid": "0" * 40}
    | {"size": len(FILES.get(path, ""))}
    for path in [*FILES, "data", "data/lang=de", "data/lang=en"]
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        if found := re.fullmatch("/datasets/me/birds/resolve/main/(.+)", path):
            start, end = map(int, re.findall(r"\d+", self.headers["Range"]))
            return self.answer(FILES[found[1]][start : end + 1], 206)
        found = re.fullmatch("/api/datasets/me/birds/tree/main/?(.*)", path)
        if found and found[1] in ("", *ENTRIES):
            return self.answer([e for p, e in ENTRIES.items() if p.rpartition("/")[0] == found[1]])
        is_repository = path == "/api/datasets/me/birds"
        self.answer({"id": "me/birds"}, 200 if is_repository else 404)

    def do_POST(self):
        asked = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["paths"]
        self.answer([ENTRIES[path] for path in asked if path in ENTRIES])

    def answer(self, body, status=200):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("source", ["", "/data/*/train-*.parquet"])
def test_a_dataset_on_the_hub(tmp_path, source):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {k: v for k, v in os.environ.items() if not re.search("(?i)^hf_|_proxy$", k)}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        url = f"hf://datasets/me/birds{source}"
        done = run("build", url, "--by", "lang", cwd=tmp_path, env=env, text=True)
        server.shutdown()
    assert done.returncode == 0, done.stderr
    assert vf.load(tmp_path / "output").groups.rows() == [("de", "Eule", 1), ("en", "owl", 1)]
