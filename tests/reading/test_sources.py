import gzip
import hashlib
import json
import os

import pytest
from support import contents, counted, documents_of, quietly, write

import vocabframe as vf
from vocabframe.corpus.open.streams import zstd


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


def test_two_dots_after_a_link_are_as_the_system_takes_them(tree):
    write(tree, {"b.txt": "another"})
    (tree / "link").symlink_to("c/a")
    assert documents_of("link/../b.txt") == documents_of("link/../b.*") == ["c/b.txt"]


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


def test_what_is_no_text_is_passed_over_and_told(cli, tmp_path):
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
    write(tmp_path, {"c/a.txt": "a b", "c/sub/b.jsonl": '"c"'})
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


@pytest.fixture
def pipe(monkeypatch):
    """Puts a few bytes on a real pipe, which stands as standard input."""
    out, into = os.pipe()
    with open(out) as stdin, open(into, "wb") as sink:
        monkeypatch.setattr("sys.stdin", stdin)
        yield lambda data: (sink.write(data), sink.close())


@pytest.mark.parametrize("flags", [(), ("--on-error", "skip")])
def test_standard_input(cli, tmp_path, pipe, flags):
    pipe(gzip.compress(b'{"text": "b"}\n{"text": "b"}'))
    assert cli("count", "-", "--format", "jsonl", *flags).status == 0
    assert counted(vf.load_counts(tmp_path / "counts.parquet")) == [("b", 2)]


def test_zstd_that_begins_with_a_frame_to_skip(pipe):
    pipe(b"\x50\x2a\x4d\x18\x02\0\0\0hi" + zstd.compress(b"b"))
    assert counted(vf.count("-")) == [("b", 1)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_tagged_lines_and_comments_in_a_manifest(tree, encoding):
    line = f"SHA256 (c/b.txt) = {hashlib.sha256(b'c/b.txt').hexdigest()}"
    write(tree, {"#1": "x", "list": f"# made today\n{line}\n#1\n".encode(encoding)})
    assert paths(None, manifest="list") == ["c/b.txt", "#1"]
    write(tree, {"c/b.txt": "edited"})
    with pytest.raises(vf.CorpusError, match="has changed"):
        vf.count(manifest="list")


@pytest.mark.parametrize("source", ["c", "c/*", "c/**", ["c/a", "c/a.txt", "c/B.md", "c/9.txt"]])
def test_exclude(tree, source):
    assert paths(source, exclude=["[!a].txt", "10.*", "c/a/", "*.md", "other/a.txt"]) == ["c/a.txt"]


def test_exclude_looks_no_higher_than_the_source(tree):
    assert paths("c/a", exclude="c") == paths("c/a/*", exclude="c") == ["c/a/z.txt"]
    assert paths("c/*/*.txt", exclude="b") == ["c/a/z.txt"]
    with pytest.raises(vf.CorpusError, match=r"c/a \(excluded\)"):
        paths("c/*/*.txt", exclude="a")


SCRIPT = "import datasets\nclass Birds(datasets.GeneratorBasedBuilder):\n    pass\n"


@pytest.mark.parametrize(
    "sign",
    [
        {"dataset_infos.json": "{}"},
        {"README.md": "---\nlicense: mit\ntask_categories:\n- other\n---\n"},
        {".gitattributes": "*.parquet filter=lfs diff=lfs\n"},
    ],
)
def test_a_dataset_repository_gives_its_data(tree, sign):
    write(tree / "r", {"README.md": "---\nlicense: mit\n---\n", "birds.py": SCRIPT, "own.py": "x"})
    assert paths("r") == ["r/README.md", "r/birds.py", "r/own.py"]
    write(tree / "r", sign | {"_SUCCESS": "", "_committed_7": "{}", "_notes": "x"})
    assert paths("r") == paths("r/*") == ["r/_notes", "r/own.py"]


def test_token_files_are_passed_over(cli, tree):
    cli("build", "c")
    before = paths("c")
    assert cli("encode", "output", "c", "--out", "c/ids").status == 0
    about = json.loads((tree / "c/ids.json").read_text()) | {"files": ["ids.more"]}
    write(tree, {"c/ids.json": json.dumps(about), "c/ids.more": "x", "c/b.txt.json": '"mine"'})
    assert sorted(paths("c")) == sorted([*before, "c/b.txt.json"])


def test_a_work_folder_hides_its_own_files_only(tree):
    work = tree / os.fsdecode(b"c/caf\xe9")
    before = paths("c")
    for _ in range(2):
        assert paths("c", work_dir=work) == before
    write(work, {"mine.txt": "x"})
    assert set(paths("c")) == {*before, r"c/caf\xe9/mine.txt"}
