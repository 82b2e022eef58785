"""A named archive must give what the folder that it holds gives."""

import gzip
import hashlib
import io
import os
import random
import tarfile
import tracemalloc
import zipfile

import polars as pl
import pytest
from support import counted, documents_of, opened, quietly, words, write

import vocabframe as vf
from vocabframe.corpus.open import streams
from vocabframe.corpus.open.streams import zstd

_table = io.BytesIO()
pl.DataFrame({"text": ["table"]}).write_parquet(_table)
FILES = {
    "z.txt": b"last",
    "d/b.jsonl.gz": gzip.compress(b'{"text": "packed"}'),
    "d/README.md": b"---\nlicense: mit\npretty_name: Birds\n---\n",
    "d/.hidden": b"no",
    "é.parquet": _table.getvalue(),
    "empty": b"",
    "inner.zip": b"PK\x05\x06" + bytes(18),
    "logo.png": b"\x89PNG\0\0\0\1",
    "a.txt": b"first",
}


def tar_of(files, mode="w"):
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode=mode) as archive:
        for name, data in files.items() if isinstance(files, dict) else files:
            info = tarfile.TarInfo(name)
            if isinstance(data, tuple):
                info.type, info.linkname, data = *data, b""
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return sink.getvalue()


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return sink.getvalue()


ARCHIVES = {
    "a.zip": zip_of(FILES),
    "bzip2.zip": zip_of(FILES, zipfile.ZIP_BZIP2),
    "lzma.zip": zip_of(FILES, zipfile.ZIP_LZMA),
    "a.tar": tar_of({f"./{name}": data for name, data in FILES.items()}),
    "a.TGZ": tar_of(FILES, "w:gz"),
    "a.tar.bz2": tar_of(FILES, "w:bz2"),
    "a.tar.xz": tar_of(FILES, "w:xz"),
    "a.tar.zst": zstd.compress(tar_of(FILES)),
}


@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_an_archive_is_its_folder(read, tmp_path, on_error):
    archives = [write(tmp_path, ARCHIVES) / name for name in ARCHIVES]
    folder = write(tmp_path / "plain", FILES)
    plain, expected = read(folder)[1], []
    for archive in archives:
        moved = pl.col("path").str.replace(str(folder), str(archive), literal=True)
        expected.append(plain.with_columns(moved))
        texts, manifest = read(archive, on_error=on_error)
        assert texts == ["first", "packed", "", "last", "table"], archive
        assert manifest.equals(expected[-1]), archive
    for work in (None, tmp_path / "work", tmp_path / "work"):
        with quietly():
            counts = vf.count(archives, on_error=on_error, work_dir=work)
        assert counts.manifest.equals(pl.concat(expected))
    assert counts.internal.work["counted_bytes"] == 0


def test_a_packed_tar_is_unpacked_once_for_its_names_and_once_for_its_text(tmp_path, monkeypatch):
    names = [f"{n}.txt" for n in range(300)]
    random.Random(0).shuffle(names)
    write(tmp_path, {"a.tgz": tar_of(dict.fromkeys(names, b"a"), "w:gz")})
    passes, unpack = [], streams.unpack
    monkeypatch.setattr(streams, "unpack", lambda *a: passes.append(1) or unpack(*a))
    for _ in range(2):
        assert counted(vf.count(tmp_path / "a.tgz", work_dir=tmp_path / "work")) == [("a", 300)]
    assert len(passes) == 4


def test_an_edited_member_is_counted_again_and_fails_verify(cli, tmp_path):
    write(tmp_path, {"a.tar": tar_of({"a": b"old", "b": b"same"})})
    cli("build", "a.tar", "--work-dir", "work")
    assert cli("verify", "output", "a.tar").status == 0
    write(tmp_path, {"a.tar": tar_of({"a": b"new", "b": b"same"})})
    result = cli("verify", "output", "a.tar")
    assert (result.status, "a.tar/a: changed" in result.out + result.err) == (1, True)
    assert counted(vf.count("a.tar", work_dir="work")) == [("new", 1), ("same", 1)]


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_links_and_odd_names(tmp_path, mode):
    write(tmp_path, {"secret": "outside"})
    entries = [
        ("d/a", b"old"),
        ("d/a", b"a"),
        ("hard", (tarfile.LNKTYPE, "d/a")),
        ("soft", (tarfile.SYMTYPE, "d")),
        ("d/same", (tarfile.SYMTYPE, "a")),
        ("loop", (tarfile.SYMTYPE, "loop")),
        ("d/up", (tarfile.SYMTYPE, "..")),
        ("out", (tarfile.SYMTYPE, str(tmp_path / "secret"))),
        ("../../z", b"z"),
    ]
    name = "a.tar" if mode == "w" else "a.tar.gz"
    path = write(tmp_path, {name: tar_of(entries, mode)}) / name
    with pytest.raises(vf.CorpusError, match=r"is a link that cannot be followed.*exclude="):
        documents_of(path, on_error="skip")
    unresolved = ["soft", "up", "out", "loop"]
    assert documents_of(path, exclude=unresolved) == ["a", "a", "a", "z"]
    with pytest.warns(vf.VocabframeWarning, match="passed over 5 files.*a later member"):
        vf.count(path, exclude=unresolved)
    assert sorted(os.listdir(tmp_path)) == [name, "secret"]


TAR = tar_of({"a": b"a", "b": words(0, 3000).encode()})
DAMAGED = {
    "within.tar": (TAR[:2000], ["a"]),
    "between.tar": (TAR[:1024], ["a"]),
    "cut.tar.gz": (gzip.compress(TAR)[:-2000], ["a"]),
    "header.tar": (TAR[:1030] + b"x" + TAR[1031:], []),
    "sum.tar.gz": (gzip.compress(TAR)[:-8] + bytes(8), []),
    "cut.zip": (zip_of({"a": "a"})[:-30], []),
    "crc.zip": (zip_of({"a": "a", "b.jsonl": '"one"\n' * 9}, 0).replace(b"one", b"two"), ["a"]),
    "page.zip": (b"<html>", []),
    "page.tar": (b"<html>", []),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_archive_is_never_read_in_silence(tmp_path, any_block, name):
    path = write(tmp_path, {name: DAMAGED[name][0]}) / name
    with pytest.raises(vf.CorpusError, match=r"cut off|damaged|cannot be unpacked"):
        vf.count(path)
    assert documents_of(path, on_error="skip") == DAMAGED[name][1]


def test_damaged_archives_are_told_from_shards_too(tmp_path, any_block):
    paths = [write(tmp_path, {name: data}) / name for name, (data, _) in DAMAGED.items()]
    with pytest.warns(vf.VocabframeWarning, match=f"skipped {len(paths)} bad documents"):
        counts = vf.count(paths, on_error="skip", work_dir=tmp_path / "work")
    assert counts.manifest["skipped_documents"].max() == 1


def test_members_keep_to_the_limits_and_to_exclude(tmp_path):
    path = write(tmp_path, {"a.zip": zip_of({"a.txt": "a", "d/b.txt": "x" * 10**6})}) / "a.zip"
    with pytest.raises(vf.CorpusError, match=r"a\.zip/d/b\.txt, line 1: .*max_record_size="):
        vf.count(path, max_record_size=1000)
    assert documents_of(path, exclude="d") == ["a"]


def long_header():
    info = tarfile.TarInfo("a")
    info.type, info.size = tarfile.XHDTYPE, 40_000_000
    return zstd.compress(info.tobuf() + b"a" * info.size)


HUGE = {
    "bzip2.zip": (lambda: zip_of({"a": "a" * 40_000_000}, zipfile.ZIP_BZIP2), "max_record_size="),
    "header.tar.zst": (long_header, "headers are far too long"),
    "names.tar.zst": (
        lambda: zstd.compress(tar_of([("a" * 400_000, b"")] * 100)),
        "headers are far too long",
    ),
}


@pytest.mark.parametrize("name", HUGE)
def test_a_small_archive_of_something_huge_is_not_held_whole(tmp_path, name):
    path = write(tmp_path, {name: HUGE[name][0]()}) / name
    tracemalloc.start()
    with pytest.raises(vf.CorpusError, match=HUGE[name][1]):
        documents_of(path, max_record_size="1MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000


def test_an_archive_is_read_only_when_it_is_asked_for(tmp_path):
    write(tmp_path, {"a.txt": "a", "b.tar.gz": tar_of({"b": b"b"}, "w:gz"), "c.bin": TAR})
    with pytest.warns(vf.VocabframeWarning, match=r"b\.tar\.gz \(an archive.*when it is named"):
        assert counted(vf.count(tmp_path)) == [("a", 1)]
    assert documents_of(f"{tmp_path}/*.tar.gz") == ["b"]
    with pytest.raises(vf.CorpusError, match=r"c\.bin: this is an archive"):
        vf.count(tmp_path / "c.bin")


def test_an_archive_in_a_manifest_has_its_digest_checked(tmp_path):
    data = zip_of({"a": "a"})
    write(tmp_path, {"a.zip": data, "sums": f"{hashlib.sha256(data).hexdigest()}  a.zip\n"})
    assert documents_of(None, manifest=tmp_path / "sums") == ["a"]
    listed = opened(None, manifest=tmp_path / "sums")
    write(tmp_path, {"a.zip": zip_of({"a": "b"})})
    with pytest.raises(vf.CorpusError, match=r"a\.zip has changed"):
        vf.count(manifest=tmp_path / "sums")
    with pytest.raises(vf.CorpusError, match=r"a\.zip has changed"):  # as a worker would find it
        list(listed.batches(None))


@pytest.mark.parametrize("name", ["a.tar", "a.zip"])
def test_an_archive_that_is_replaced_after_it_was_listed(tmp_path, name):
    pack = tar_of if name == "a.tar" else zip_of
    path = write(tmp_path, {name: pack({"a": b"old"})}) / name
    corpus = opened(path)
    path.write_bytes(pack({"a": b"newer"}))
    with pytest.raises(vf.CorpusError, match="changed while it was read"):
        list(corpus.batches(None))
