"""The short cut for small files gives what the whole reader gives."""

import pytest
from support import documents_of, quietly, write

import vocabframe as vf

FILES = {
    "a.txt": "plain é\r\n",
    "b": "",
    "bom.txt": "\ufeffmarked",
    "wide.txt": "no mark".encode("utf-16-le"),
    "binary": b"a\0b",
    "late.txt": "a" * 9000 + "\0",
    "bad.txt": b"a\n\xff",
    "objects": ' {"a": b}\n',
    "paper": "%PDF-1.4\n",
    "rows.jsonl": '"record"',
    ".hidden": "no",
}


@pytest.mark.parametrize("options", [{}, {"format": "text"}, {"max_record_size": 5}])
def test_the_same_documents_and_manifest(tmp_path, monkeypatch, options):
    def read():
        with quietly():
            manifest = vf.count(tmp_path, on_error="skip", **options).manifest
        return documents_of(tmp_path, on_error="skip", **options), manifest.rows()

    write(tmp_path, FILES)
    quick = read()
    monkeypatch.setattr("vocabframe.corpus.reader.read_small", lambda *_: None)
    assert read() == quick
