import bz2
import gzip
import io
import lzma
import os
import random
import re
import tarfile

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import counted, documents_of, opened, quietly, words, write

import vocabframe as vf
from vocabframe.corpus.open.streams import zstd

A, B = b'{"text": "a"}\n', b'{"text": "b"}\n'


def parquet_with_bad_text():
    sink = io.BytesIO()
    pq.write_table(pa.table({"text": pa.array([b"a", b"\xe9", b"b"]).view(pa.string())}), sink)
    return sink.getvalue()


# The second document of each is bad.
BAD = {
    "broken.jsonl": (A + b'{"text": "x\n' + B, "line 2: this is not valid JSON"),
    "two.jsonl": (A + A.strip() + A + B, "line 2: this is not valid JSON"),
    "bytes.jsonl": (A + b'{"text": "\xe9"}\n' + B, "line 2: byte 0xE9 is not UTF-8"),
    "unread.jsonl": (A + b'{"text": "x", "y": "\xe9"}\n' + B, "line 2: byte 0xE9 is not UTF-8"),
    "high.jsonl": (A + b'{"text": "\\ud83d"}\n' + B, "line 2: U+D83D is half"),
    "low.jsonl": (A + b'{"text": "\\ude00"}\n' + B, "line 2: U+DE00 is half"),
    "number.jsonl": (A + b'{"text": 7}\n' + B, "line 2: text is a number"),
    "deep.jsonl": (A + b'{"x":' + b"[" * 200 + b"]" * 200 + b"}\n" + B, "line 2: JSON is nested"),
    "array.json": (b"[" + A + b", {oops},\n" + B + b"]", "line 2: this is not valid JSON"),
    "cells.csv": (b"id,text\n1,a\n2,x,y\n3,b\n", "line 3: the row has 3 cells"),
    "quote.csv": (b'id,text\n1,a\n2,"x\n3,b\n', "line 3: a quoted cell is not closed"),
    "bytes.csv": (b"id,text\n1,a\n2,\xe9\n3,b\n", "line 3: byte 0xE9"),
    "bytes.parquet": (parquet_with_bad_text(), "row 2: byte 0xE9"),
}


@pytest.mark.parametrize("sample", [1, 100])
@pytest.mark.parametrize("name", BAD)
def test_a_bad_document_is_named_or_alone_skipped(
    read, tmp_path, monkeypatch, any_block, name, sample
):
    monkeypatch.setattr("vocabframe.corpus.formats.records.SAMPLE", sample)
    content, problem = BAD[name]
    write(tmp_path, {name: content})
    with pytest.raises(vf.CorpusError, match=re.escape(f"{name}, {problem}")):
        read(tmp_path)
    texts, manifest = read(tmp_path, on_error="skip")
    assert (texts, manifest["skipped_documents"][0]) == (["a", "b"], 1)
    assert manifest["status"][0] == "partial" and problem in manifest["reason"][0]


def test_the_command_names_a_bad_document_or_counts_the_rest(cli, tmp_path):
    write(tmp_path / "c", {name: content for name, (content, _) in BAD.items()})
    failed = cli("build", "c")
    assert (failed.status, f"array.json, {BAD['array.json'][1]}" in failed.err) == (1, True)
    assert f"skipped {len(BAD)} bad documents" in cli("build", "c", "--on-error", "skip").out
    assert counted(vf.load("output").counts) == [("a", len(BAD)), ("b", len(BAD))]


@pytest.mark.parametrize("name", ["bytes.jsonl", "high.jsonl", "bytes.csv", "bytes.parquet"])
def test_replacing_is_counted(tmp_path, name):
    write(tmp_path, {name: BAD[name][0]})
    with pytest.warns(vf.VocabframeWarning, match="replaced 1 bad character"):
        assert counted(vf.count(tmp_path, on_error="replace")) == [
            ("a", 1),
            ("b", 1),
            ("\ufffd", 1),
        ]


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("block", [1001, 2**21])
def test_nothing_of_a_text_that_goes_bad_late_is_counted(tmp_path, monkeypatch, block, suffix):
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", block)
    late = b"one two\r\n" * 1000 + b"caf\xe9 \xef\xbf\xbd"
    write(tmp_path, {f"a.txt{suffix}": gzip.compress(late) if suffix else late, "b.txt": "b"})
    with pytest.raises(vf.CorpusError, match=r"line 1001: byte 0xE9 .*encoding="):
        vf.count(tmp_path)
    with quietly():
        skipped = vf.count(tmp_path, on_error="skip")
        replaced = vf.count(tmp_path, on_error="replace").manifest
    assert counted(skipped) == [("b", 1)]
    assert skipped.manifest["status"].to_list() == ["skipped", "ok"]
    assert replaced.select("replacements", "lines").row(0) == (1, [1001])


def test_bad_bytes_in_other_encodings(tmp_path):
    write(tmp_path, {"a.txt": "a\nb".encode("utf-16") + b"\x00\xd8"})
    with pytest.raises(vf.CorpusError, match="line 2: some bytes are not utf-16-le"):
        vf.count(tmp_path)
    assert documents_of(tmp_path, on_error="skip", per_line=True) == ["a"]
    assert documents_of(tmp_path, on_error="replace") == ["a\nb\ufffd"]


def test_a_cut_off_archive_keeps_its_whole_records(tmp_path, any_block):
    stored = gzip.compress(A + B + b'{"text": "lost"}\n', compresslevel=0)[:-14]
    write(tmp_path, {"a.jsonl.gz": stored, "b.txt.gz": stored})
    with pytest.raises(vf.CorpusError, match=r"a\.jsonl\.gz: the gzip data is cut off"):
        vf.count(tmp_path)
    assert documents_of(tmp_path, on_error="skip") == ["a", "b"]


def test_nothing_of_an_archive_with_a_wrong_checksum_is_counted(tmp_path, any_block):
    write(tmp_path, {"a.jsonl.gz": gzip.compress(A * 200, compresslevel=0).replace(b'"a"', b'"z"')})
    assert documents_of(tmp_path, on_error="skip") == []


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.gz", "a.zst", "a.xz", "a.bz2"])
def test_a_file_that_is_not_what_its_name_says(cli, tmp_path, name):
    write(tmp_path, {name: "<html>404 not found</html>"})
    assert f"{name}: this is damaged or not" in cli("build", name).err


@pytest.mark.parametrize("text", ['["a", "b"', '["a", "b",', '[{"text": "a"}, {"te'])
def test_a_cut_off_array_is_an_error(tmp_path, text):
    with pytest.raises(vf.CorpusError, match=r"cut off|not valid JSON"):
        vf.count(write(tmp_path, {"a.json": text}))


LONG = "x" * 3000
TOO_LONG = {
    "a.txt": f"a {LONG} b",
    "a.txt.gz": gzip.compress(LONG.encode()),
    "a.jsonl": f'"a"\n"{LONG}"\n"b"',
    "a.json": f'["a",\n"{LONG}", "b"]',
    "a.csv": f"text\na\n{LONG}\nb",
    "b.csv": 'id,text\n1,"' + "x\n" * 1500 + '"',
}


@pytest.mark.parametrize("name", TOO_LONG)
def test_the_record_limit_is_told_and_adjustable(tmp_path, name):
    write(tmp_path, {name: TOO_LONG[name]})
    with pytest.raises(vf.CorpusError, match=r"longer than 2,900 bytes.*max_record_size="):
        vf.count(tmp_path, max_record_size=2900)
    assert vf.count(tmp_path, max_record_size="3.1kB").total_tokens
    if name in ("a.jsonl", "a.json", "a.csv"):
        assert documents_of(tmp_path, max_record_size=100, on_error="skip") == ["a", "b"]


def test_the_limit_holds_for_tables_and_not_for_a_long_line(tmp_path):
    with pytest.raises(vf.CorpusError, match="row 2: one record is longer"):
        vf.count(pl.DataFrame({"text": ["a", LONG]}), max_record_size=100)
    write(tmp_path, {"a.txt": words(0, 1000).replace("\n", " ")})
    assert vf.count(tmp_path, max_record_size=100).total_tokens == 2000


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_the_depth_limit_is_exact_and_adjustable(tmp_path, name):
    def nested(depth):
        record = '{"text": "[[[", "x": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"
        return write(tmp_path, {name: f"[{record}]" if name == "a.json" else record})

    assert documents_of(nested(200)) == documents_of(nested(201), max_json_depth=201) == ["[[["]
    for depth in (201, 100_000):
        with pytest.raises(vf.CorpusError, match=r"more than 200 deep.*max_json_depth="):
            vf.count(nested(depth))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_a_damaged_later_member_is_not_taken_for_the_end(tmp_path, any_block, suffix):
    compress = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}[suffix].compress
    write(tmp_path, {f"a.jsonl.{suffix}": compress(A) + b"\xff" + compress(B)[1:]})
    with pytest.raises(vf.CorpusError, match="damaged"):
        vf.count(tmp_path)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
@pytest.mark.parametrize("padding", [4, 200])
def test_padding_after_each_stream(tmp_path, monkeypatch, suffix, padding):
    monkeypatch.setattr("vocabframe.corpus.open.streams._STEP", 64)
    compress = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}[suffix].compress
    write(tmp_path, {f"a.jsonl.{suffix}": b"".join(compress(x) + bytes(padding) for x in (A, B))})
    assert documents_of(tmp_path) == ["a", "b"]


def test_packed_files_within_a_packed_tar(tmp_path):
    """xz stores what it cannot shrink, so an inner stream's end stands in the outer stream."""
    texts = [random.Random(n).randbytes(62_500).hex() for n in range(2)]
    with tarfile.open(tmp_path / "a.tar.xz", "w:xz", preset=0) as archive:
        for number, text in enumerate(texts):
            data, info = lzma.compress(text.encode(), preset=0), tarfile.TarInfo(f"{number}.xz")
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    assert b"YZ\0\0\0\0" in (tmp_path / "a.tar.xz").read_bytes()
    assert documents_of(tmp_path / "a.tar.xz") == texts


@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_a_run_that_skipped_everything_fails(cli, tmp_path, on_error):
    write(tmp_path, {"a.gz": "no gzip", "b.jsonl": "{oops\n"})
    result = cli("build", "a.gz", "b.jsonl", "--on-error", on_error)
    assert (result.status, "Every document had to be skipped" in result.err) == (1, True)
    assert not (tmp_path / "output").exists()


@pytest.mark.parametrize(
    ("source", "file", "line"),
    [
        ("Part 1: intro.txt", "Part 1: intro.txt", 2),
        ("gone.txt", "gone.txt", None),
        ("*.gone", "*.gone", None),
        ("a.csv", "a.csv", 1),
        ("a.gz", "a.gz", None),
    ],
)
def test_an_error_carries_its_place(tmp_path, monkeypatch, source, file, line):
    write(tmp_path, {"Part 1: intro.txt": b"a\n\xff", "a.csv": "a,b\nc,d\n", "a.gz": "no gzip"})
    monkeypatch.chdir(tmp_path)
    with pytest.raises(vf.CorpusError) as caught:
        vf.count(source)
    assert (caught.value.file, caught.value.line) == (file, line)


def test_a_codec_that_gives_half_a_surrogate_pair(tmp_path):
    write(tmp_path, {"a.txt": "a\n+2AA- +3MPcqQ-"})
    with pytest.raises(vf.CorpusError, match="line 2: some bytes are not utf-7"):
        vf.count(tmp_path, encoding="utf-7")
    assert documents_of(tmp_path, encoding="utf-7", on_error="replace") == [
        "a\n\ufffd \ufffd\ufffd"
    ]


@pytest.mark.parametrize("name", ["a.txt", "a.parquet", "a.jsonl.gz", "a.zip"])
def test_a_git_lfs_pointer(tmp_path, name):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    with pytest.raises(vf.CorpusError, match=f"{name} is a Git LFS pointer"):
        vf.count(write(tmp_path, {name: pointer}) / name, on_error="skip")


@pytest.mark.parametrize("work", [(), ("--work-dir", "work")])
def test_skipping_has_a_limit(cli, tmp_path, work):
    write(tmp_path, {"a.jsonl": A * 3, "b.jsonl": "{oops\n"})
    build = ("build", "a.jsonl", "b.jsonl", "--on-error", "skip", *work, "--max-skipped")
    assert "1 of 4 documents" in cli(*build, "0.24").err
    assert not (tmp_path / "output").exists()
    assert cli(*build, "0.25").status == 0


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.jsonl"])
def test_a_file_that_is_rewritten_while_it_is_read(tmp_path, monkeypatch, name):
    def save(text):
        frame, sink = pl.DataFrame({"text": [text] * 9}), io.BytesIO()
        {"a.parquet": frame.write_parquet, "a.arrow": frame.write_ipc}.get(
            name, frame.write_ndjson
        )(sink)
        write(tmp_path, {name: sink.getvalue()})

    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 7)
    save("old")
    os.utime(tmp_path / name, (0, 0))
    batches = opened(tmp_path, on_error="skip").batches(None)
    next(batches)
    save("new")
    with pytest.raises(vf.CorpusError, match=f"{name} changed while it was read"):
        list(batches)


@pytest.mark.parametrize("now", [b"", A, A * 3, None])
@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.csv"])
def test_a_file_is_held_to_the_size_that_was_listed(tmp_path, name, now):
    corpus = opened(write(tmp_path, {name: A * 2}), on_error="skip")
    (tmp_path / name).unlink() if now is None else write(tmp_path, {name: now})
    with pytest.raises(vf.CorpusError, match=f"listed with 28 bytes, and has {len(now or '')} "):
        list(corpus.batches(None))


@pytest.mark.parametrize("make", [vf.build, vf.bpe, vf.unigram, vf.wordpiece, vf.harris])
def test_no_vocabulary_comes_of_no_document(tmp_path, make):
    with pytest.raises(vf.VocabframeError, match=r"no document in .*a\.csv"), quietly():
        make(write(tmp_path, {"a.csv": "id,text\n"}))
    assert vf.count(tmp_path).total_documents == 0  # one part of a corpus may be empty


def test_closed_standard_input(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)  # as Python leaves it
    assert "error: Standard input is closed" in cli("build", "-", "--on-error", "skip").err


def test_our_counts_are_no_corpus(tmp_path):
    vf.count(iter(["a a"])).save(tmp_path / "c.parquet")
    with pytest.raises(vf.CorpusError, match="counts="):
        vf.count(tmp_path / "c.parquet", on_error="skip")
    assert documents_of(tmp_path / "c.parquet", text_field="text") == ["a", " "]
