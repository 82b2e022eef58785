"""Common Crawl's text files, written here by the WARC standard."""

import gzip

import pytest
from support import counted, documents_of, write

import vocabframe as vf


def record(body, kind="conversion", length=None, language="eng"):
    head = (
        f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Identified-Content-Language: {language}\r\n"
        f"Content-Length: {len(body) if length is None else length}\r\n\r\n"
    )
    return head.encode() + body + b"\r\n\r\n"


PAGES = ["red fox\n\nWARC/1.0\r\n", "", "é\0"]
RECORDS = [record(b"isPartOf: x", "warcinfo"), *(record(page.encode()) for page in PAGES)]
A, B = record(b"a"), record(b"b")


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.warc.wet.gz", b"".join(map(gzip.compress, RECORDS)), {}),
        ("a.wet.gz", gzip.compress(b"".join(RECORDS)), {}),
        ("a.WET", b"".join(RECORDS), {}),
        ("a", b"".join(RECORDS), {"format": "wet"}),
    ],
    ids=["members", "one member", "plain", "named"],
)
def test_each_page_is_a_document(tmp_path, any_block, name, content, options):
    assert documents_of(write(tmp_path, {name: content}), **options) == PAGES


BAD = {
    "bytes.wet": (A + record(b"\xe9") + B, "record 2: byte 0xE9", ["a", "b"]),
    "long.wet": (A + record(b"x" * 200) + B, "record 2: one record is longer", ["a", "b"]),
    "cut.wet": (A + record(b"lost")[:-6], "record 2 is cut off", ["a"]),
    "head.wet": (A + B[:20], "cut off", ["a"]),
    "cut.wet.gz": (gzip.compress(A) + gzip.compress(B)[:12], "cut off", ["a"]),
    "length.wet": (A + record(b"too long", length=3) + B, "wrong length", ["a"]),
    "more.wet": (A + b"<html>\n", "no record follows record 1", ["a"]),
    "page.wet": (b"<html>", "not WET", []),
}


@pytest.mark.parametrize("name", BAD)
def test_a_fault_is_named_or_skipped(tmp_path, any_block, name):
    content, problem, kept = BAD[name]
    write(tmp_path, {name: content})
    with pytest.raises(vf.CorpusError, match=problem):
        documents_of(tmp_path, max_record_size=100)
    assert documents_of(tmp_path, max_record_size=100, on_error="skip") == kept


def test_other_records_are_told_and_headers_are_fields(tmp_path):
    write(tmp_path, {"a.wet": A + record(b"<p>", "response") + record(b"b", language="ces")})
    with pytest.warns(vf.VocabframeWarning, match="left out 1 null row"):
        assert counted(vf.count(tmp_path)) == [("a", 1), ("b", 1)]
    field = "WARC-Identified-Content-Language"
    assert documents_of(tmp_path, text_field=field) == ["eng", "eng", "ces"]
