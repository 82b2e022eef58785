"""The short cut for small files gives what the whole reader gives."""

import pytest
from support import documents_of, quietly, write

import vocabframe as vf
from vocabframe.corpus import Corpus
from vocabframe.corpus.files import may_read_small
from vocabframe.corpus.find.paths import find_sources
from vocabframe.corpus.spans import split
from vocabframe.engine.cuts import BEFORE_BLANKS
from vocabframe.settings import ReadConfig
from vocabframe.settings.base import whole

FILES = {
    "a.txt": "plain é\r\n",
    "b": "",
    "bom.txt": "\ufeffmarked",
    "wide.txt": "no mark".encode("utf-16-le"),
    "binary": b"a\0b",
    "late.txt": "a" * 9000 + "\0",
    "bad.txt": b"a\n\xff",
    "objects": ' {"a": 1}\n',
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
    monkeypatch.setattr("vocabframe.corpus.reader.may_read_small", lambda _: False)
    assert read() == quick


def test_a_new_option_needs_no_entry_in_any_list(tmp_path):
    class Later(ReadConfig):
        skip_lines: int = whole("at the top", 0, default=0)

    def facts(config):
        sources = find_sources([write(tmp_path, {"a.txt": "a b\n" * 9})])
        corpus = Corpus(sources, config)
        list(corpus.batches(None))
        spans = split(sources[0], config, BEFORE_BLANKS, 4)
        return may_read_small(config), spans.units != sources, corpus.records[0].reading

    assert facts(Later()) == (True, True, "text utf-8")
    assert facts(Later(skip_lines=2)) == (False, False, "text utf-8 skip_lines=2")
