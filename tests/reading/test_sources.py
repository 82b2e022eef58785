import gzip
import hashlib
import os
import shutil

import pytest
from support import CORPUS, contents, counted, quietly, run, write

import vocabframe as vf


def paths(source, **options):
    with quietly():
        return vf.count(source, **options).manifest.filter(status="ok")["path"].to_list()


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["c/b.txt", "c/B.md", "c/a/z.txt", "c/a.txt", "c/é.txt", "c/10.txt", "c/9.txt"]
    return write(tmp_path, {name: name for name in names})


def test_order_is_by_argument_then_by_code_point(tree):
    by_code_point = ["c/10.txt", "c/9.txt", "c/B.md", "c/a.txt", "c/a/z.txt", "c/b.txt", "c/é.txt"]
    assert paths("c") == by_code_point
    assert paths(["c/b.txt", "c/a", "c/*.md"]) == ["c/b.txt", "c/a/z.txt", "c/B.md"]
    assert paths("c/**/[a-z].txt") == paths("**/[a-z].txt") == ["c/a.txt", "c/a/z.txt", "c/b.txt"]


def test_a_name_with_brackets_is_a_file_before_it_is_a_glob(tree):
    write(tree, {"c/[a].txt": "x"})
    assert paths("c/[a].txt") == ["c/[a].txt"]


@pytest.mark.parametrize("source", ["nowhere", "c/*.jsonl", "empty", "hidden", "binary", ""])
def test_sources_that_match_nothing_are_an_error(cli, tree, source):
    write(tree, {"hidden/.a": "x", "binary/a.bin": b"\x01\x00\x00\x02"})
    (tree / "empty").mkdir()
    result = cli("build", source)
    assert (result.status, "file to read" in result.err) == (1, True)


def test_a_source_named_twice_gets_a_warning(tree):
    with pytest.warns(vf.VocabframeWarning, match="twice: c/a.txt"):
        vf.count(["c", "c/a.txt"])


def test_manifests(tree):
    digest = hashlib.sha256(b"c/b.txt").hexdigest()
    write(tree, {"c/list": "\ufeffb.txt\r\n\r\na.txt\r\n", "lists/sums": f"{digest} *c/b.txt\n"})
    assert paths(None, manifest="c/list") == ["c/b.txt", "c/a.txt"]
    assert paths(None, manifest="lists/sums") == ["c/b.txt"]
    write(tree, {"c/b.txt": "edited", "c/list": "a.txt\ngone.txt"})
    with pytest.raises(vf.CorpusError, match=r"c/b\.txt has changed"):
        vf.count(manifest="lists/sums", on_error="skip")
    with pytest.raises(vf.CorpusError, match=r"c/list, line 2: c/gone\.txt"):
        vf.count(manifest="c/list")


def test_litter_is_passed_over_and_told(cli, tmp_path):
    folder = write(
        tmp_path / "c",
        {"a.log": "\x1b[1mbold", ".git/x": "x", "p.jpg": b"\xff\xd8\x00\x10", "sub/.x": "x"},
    )
    (folder / "sub/up").symlink_to(folder)
    (folder / "self").symlink_to("self")
    os.mkfifo(folder / "pipe")
    result = cli("build", "c")
    assert "passed over 6 files" in result.out and "passed over 6 files" in result.err
    assert vf.load("output").counts.manifest.select("path", "reason").rows() == [
        ("c/.git", "hidden"),
        ("c/a.log", None),
        ("c/p.jpg", "binary"),
        ("c/pipe", "not a regular file"),
        ("c/self", "a link that loops or leads nowhere"),
        ("c/sub/.x", "hidden"),
        ("c/sub/up", "a link that loops"),
    ]
    assert paths("c/**/*.log") == ["c/a.log"]
    assert paths("c/sub/.x") == ["c/sub/.x"]


@pytest.mark.parametrize("out", ["c", "c/output"])
def test_a_build_never_reads_its_own_files(cli, tmp_path, out):
    shutil.copytree(CORPUS, "c")
    results = []
    for _ in range(2):
        assert cli("build", "c", "--out", out, "--work-dir", "c/work").status == 0
        results.append(contents(tmp_path / out)["vocabulary.json"])
        assert cli("count", "c", "--out", "c/mine.parquet").status == 0
    assert results[0] == results[1]


def test_a_name_that_is_not_utf8(tmp_path):
    write(tmp_path, {os.fsdecode(b"caf\xe9.txt"): "x"})
    assert paths(tmp_path)[0].endswith(r"caf\xe9.txt")


def test_corpus_id_follows_content_order_and_reading(tmp_path):
    write(tmp_path, {"a": "x\ny", "b": "z", "copy": "z"})
    a, b, copy = (tmp_path / name for name in ("a", "b", "copy"))
    assert vf.count([a, b]).corpus_id == vf.count([a, copy]).corpus_id
    others = [vf.count([a, b]), vf.count([b, a]), vf.count(a), vf.count(a, per_line=True)]
    assert len({counts.corpus_id for counts in others}) == 4


@pytest.mark.parametrize("flags", [(), ("--on-error", "skip")])
def test_standard_input(tmp_path, flags):
    data = gzip.compress(b'{"text": "b"}\n{"text": "b"}')
    run("count", "-", "--format", "jsonl", *flags, input=data, cwd=tmp_path, check=True)
    assert counted(vf.load_counts(tmp_path / "counts.parquet")) == [("b", 2)]
