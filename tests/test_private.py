"""A tokenizer's folder is safe to publish, and its private folder is as safe from loss as it is."""

import gzip
import json
import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from support import CORPUS, FIXTURES, contents, quietly, write
from trimming.tiny import folder_of

import vocabframe as vf

SECRETS = ("Zbigniewa", "hunter2xq", "4111222233334444", "密码是芝麻开门", "Ostrowskaja")
PLACES = ("clinic", "patients", "heldback", "pytest")  # of the paths
PRIVATE = {"counts.parquet", "manifest.parquet", "private.json"}
METHODS = {
    "bpe": ("bpe", "--max-size", 400),
    "superwords": ("bpe", "--max-size", 400, "--superwords", 20),
    "parity": ("bpe", "--max-size", 400, "--parity", "clinic/a", "--parity", "heldback/a"),
    "harris": ("harris", "--segments", 60),
    "unigram": ("unigram", "--max-size", 400),
    "wordpiece": ("wordpiece", "--max-size", 300),
    "retrain": ("retrain", "model", "--max-size", 400),
    "trim": ("trim", "model", "--held-out", "heldback.txt", "--keep-file", "clinic/keep"),
    "grow": ("grow", "model", "--add", 40, "--add-file", "clinic/a", "--held-out", "heldback.txt"),
}


def readable(folder):
    """Every byte of a folder's files, and all that they hold once they are unpacked."""
    found = []
    for name, data in contents(folder).items():
        found.append(data)
        if name.endswith(".gz"):
            found.append(gzip.decompress(data))
        elif name.endswith(".json"):
            found.append(json.dumps(json.loads(data), ensure_ascii=False).encode())
        elif name.endswith(".parquet"):
            table = pq.read_table(folder / name)
            found.append(f"{table.to_pydict()} {pq.read_metadata(folder / name).metadata}".encode())
    return b"\n".join(found)


def learned(text="old old", **options):
    with quietly():
        return vf.bpe(iter([text]), max_size=262, **options)


@pytest.mark.parametrize("method", METHODS)
def test_planted_secrets_and_paths_stay_private(cli, tmp_path, monkeypatch, method):
    text = (CORPUS / "harbour.txt").read_text("utf-8")
    files = {
        "clinic/patients1.txt": f"{text}\n{' '.join(SECRETS[:4])}\n{text}",
        "clinic/keep": "a\n",
        "clinic/patients2.txt": (CORPUS / "logbook.txt").read_text("utf-8"),
        **{"heldback.txt": SECRETS[4], "clinic/a": "the tide\n", "heldback/a": "the wind\n"},
    }
    folder_of(write(tmp_path, files) / "model")
    command, *options = METHODS[method]
    first = [options.pop(0)] if options[0] == "model" else []
    sources = [tmp_path / "clinic" / name for name in ("patients1.txt", "patients2.txt")]
    result = cli(command, *first, *sources, *options, "--out", "tok")
    assert result.status == 0 and "tok.private" in result.out, result.err
    published, private = readable(tmp_path / "tok"), readable(tmp_path / "tok.private")
    assert [each for each in (*SECRETS, *PLACES) if each.encode() in published] == []
    assert b"patients1" in private and (method == "trim" or b"Zbigniewa" in private)
    assert vf.verify("tok", sources).problems == ()
    monkeypatch.setattr("vl_convert.javascript_bundle", str)  # which takes seconds
    vf.report("tok", "report.html")
    page = (tmp_path / "report.html").read_text("utf-8").lower()
    assert [each for each in (*SECRETS, *PLACES) if each.lower() in page] == []


def test_without_its_private_folder_it_works_and_what_needs_counts_says_so(cli, tmp_path):
    cli("harris", CORPUS, "--segments", 40, "--out", "tok", "--private", "elsewhere")
    assert {*contents(tmp_path / "elsewhere")} == PRIVATE and vf.load("tok").counts is None
    assert vf.decode("tok", vf.encode("tok", "the tide")) == "the tide"
    assert cli("export", "tok", "--format", "huggingface", "--out", "hf/t.json").status == 0
    result = cli("verify", "tok")
    assert result.status == 0 and "counts were not checked" in result.out
    for words in (
        ["sizes", "tok", "--at", 20],
        ["explain", "tok", "tides"],
        ["verify", "tok", CORPUS],
    ):
        result = cli(*words)
        assert result.status == 1 and "tok.private is not there" in result.err
        assert cli(*words, "--private", "elsewhere").status == 0
    write(tmp_path, {"tok/tokenizer_config.json": "{}"})
    assert cli("verify", "tok").status == 1


def test_the_published_bytes_are_the_same_wherever_the_counts_go(cli, tmp_path):
    write(tmp_path, {"jobs/a.toml": 'private = "none"'})
    ways = {"a": [], "b": ["--private", "none"], "c": ["--config", "jobs/a.toml"]}
    for name, options in ways.items():
        assert cli("bpe", CORPUS, "--max-size", 270, "--out", name, *options).status == 0
    vf.load("b").save("d")
    assert [name for name in "bcd" if contents(tmp_path / name) != contents(tmp_path / "a")] == []
    assert {path.name for path in tmp_path.iterdir()} == {*"abcd", "a.private", "jobs"}
    assert [*contents(tmp_path / "jobs")] == ["a.toml"]


def test_the_option_is_never_passed_over(tmp_path):
    with pytest.raises(vf.ConfigError, match="being saved"):
        learned(private="none")
    with pytest.raises(vf.ConfigError, match="always holds its counts"):
        vf.build(CORPUS).save(tmp_path / "words", private="none")
    assert vf.trim(FIXTURES / "formats/v1/trim", keep_text="a", private="none", dry_run=True)


def test_another_results_folder_is_not_taken(tmp_path):
    learned(out=tmp_path / "a"), learned("new new", out=tmp_path / "b")
    with pytest.raises(vf.ArtifactError, match="not the private folder"):
        vf.load(tmp_path / "a", private=tmp_path / "b.private")
    shutil.copytree(tmp_path / "b.private", tmp_path / "a.private", dirs_exist_ok=True)
    assert vf.load(tmp_path / "a").counts is None
    with pytest.raises(vf.ArtifactError, match="does not have the counts of"):
        vf.load_counts(tmp_path / "a")
    assert "belongs to another result" in vf.verify(tmp_path / "a").problems[0]


def test_it_is_found_through_a_link_and_from_within(tmp_path, monkeypatch):
    learned(out=tmp_path / "a")
    (tmp_path / "latest").symlink_to("a")
    monkeypatch.chdir(tmp_path / "a")
    assert vf.load(".").counts and vf.load("../latest").counts
    assert vf.load_counts(".").total_tokens == vf.load_counts("counts.parquet").total_tokens == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--private", "tok/inner", "--force"], "would be published"),
        (["--private", "tok", "--force"], "would be published"),
        (["--private", "other/inner", "--force"], "would be published"),
        (["--work-dir", "tok/work", "--force"], "would be published"),
        (["--work-dir", "other/work"], "would be published"),
        (["--private", "words", "--force"], "holds a result of its own"),
        (["--private", "other.private"], "a result that is not in tok"),
        (["--private", "mine"], "no result of vocabframe's owns it"),
        (["--private", "mine/counts.parquet/x"], "cannot be written"),
        (["mine/counts.parquet", "--private", "mine", "--force"], "one of the inputs"),
    ],
)
def test_what_would_be_lost_or_published_is_refused_first(cli, tmp_path, options, message):
    vf.build(CORPUS, out="words"), learned(out="other")
    write(tmp_path, {"mine/counts.parquet": "mine", "bad.txt": b"\xff"})
    before = contents(tmp_path)
    result = cli("bpe", "bad.txt", *options, "--out", "tok")
    assert result.status == 1 and message in result.err
    assert contents(tmp_path) == before


def test_a_tokenizer_is_not_saved_around_a_work_folder(tmp_path):
    with quietly():
        vocabulary = vf.bpe(CORPUS, max_size=262, work_dir=tmp_path / "tok/deep/work")
    with pytest.raises(vf.ArtifactError, match="would be published"):
        vocabulary.save(tmp_path / "tok", force=True)
    assert not (tmp_path / "tok/tokenizer.json").exists()
    shutil.rmtree(tmp_path / "tok/deep")
    vocabulary.save(tmp_path / "tok")


def test_no_command_leaves_corpus_text_in_a_tokenizers_folder(cli, tmp_path):
    learned(out="tok")
    before = contents(tmp_path)
    for words in (
        ["bpe", CORPUS, "--out", "tok/small"],
        ["trim", "tok", CORPUS, "--out", "new", "--work-dir", "new"],
        ["audit", "tok", CORPUS, "--work-dir", "tok/work"],
    ):
        result = cli(*words)
        assert result.status == 1 and "would be published" in result.err
    assert contents(tmp_path) == before


def test_the_counts_of_a_result_that_was_moved_away_stay(tmp_path):
    learned(out=tmp_path / "tok")
    (tmp_path / "tok").rename(tmp_path / "kept")
    with pytest.raises(vf.ArtifactError, match=r"tok\.private holds the counts of a result"):
        learned("new new", out=tmp_path / "tok")
    assert vf.verify(tmp_path / "kept", iter(["old old"]), private=tmp_path / "tok.private")
    learned("new new", out=tmp_path / "tok", force=True)
    assert vf.verify(tmp_path / "tok", iter(["new new"]))


def test_the_counts_of_a_result_that_went_to_another_folder_stay(tmp_path):
    learned(out=tmp_path / "runs/tok")
    shutil.move(tmp_path / "runs/tok", tmp_path / "kept")
    before = contents(tmp_path)
    with pytest.raises(vf.ArtifactError, match="holds the counts of a result that is not in"):
        learned("new new", out=tmp_path / "runs/tok")
    assert contents(tmp_path) == before


def test_the_earlier_counts_go_with_their_result_unless_they_are_its_input(tmp_path):
    out, private = tmp_path / "tok", tmp_path / "tok.private"
    learned(out=out)
    with pytest.raises(vf.ArtifactError, match="one of the inputs"):
        vf.bpe(counts=private / "counts.parquet", out=out, private="none")
    with pytest.raises(vf.ArtifactError, match="saving would delete"):
        vf.load(out, private="none").save(out)
    with pytest.raises(vf.ArtifactError, match="a part of the result"):
        vf.count(CORPUS, out=private / "manifest.parquet")
    write(private, {"notes.txt": "mine"})
    learned("new new", out=out, private="none")
    assert contents(private) == {"notes.txt": b"mine"} and vf.verify(out)


@pytest.mark.parametrize("name", ["bpe", "trim"])
def test_a_result_with_its_counts_inside_opens_and_is_split_when_saved(tmp_path, name):
    folder = shutil.copytree(FIXTURES / "formats/v1" / name, tmp_path / name)
    old = vf.load(folder)
    old.save(folder)
    assert not PRIVATE & {*contents(folder)} and vf.verify(folder).has_counts
    assert vf.load(folder) == old and vf.load(folder).counts.frame.equals(old.counts.frame)


KILLED = """
import itertools, os, shutil, sys, warnings, vocabframe as vf
warnings.simplefilter("ignore")
new, left = vf.bpe(iter(["new new"]), max_size=262), None
def audit(event, _):
    global left
    if event == "os.rename" and left is not None and (left := left - 1) < 0:
        left = None
        shutil.copytree("now", f"cut/{step}")  # as a kill would leave it
        raise KeyboardInterrupt
sys.addaudithook(audit)
for step in itertools.count():
    shutil.copytree("start", "now")
    try:
        left = step
        new.save("now/tok")
        break
    except KeyboardInterrupt:
        os.rename("now", f"stopped/{step}")
"""


def test_a_kill_or_an_interrupt_at_any_step_leaves_both_folders_of_one_result(tmp_path):
    old = learned(out=tmp_path / "start/tok")
    (tmp_path / "stopped").mkdir()
    subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path, check=True)
    for kind in ("cut", "stopped"):
        found = []
        for place in (tmp_path / kind).iterdir():
            again = shutil.copytree(place, tmp_path / "again" / kind / place.name)
            found.append(vf.load(place / "tok") == old)
            assert vf.verify(place / "tok", iter(["old old" if found[-1] else "new new"]))
            learned(out=again / "tok")
            assert contents(again) == contents(tmp_path / "start")
        assert found.count(True) == 2 and len(found) > 10


def test_the_stored_sample_still_opens_with_its_private_folder():
    verified = vf.verify(FIXTURES / "formats/v1/published", CORPUS / "harbour.txt")
    assert verified.ok and verified.recounted


def test_no_result_is_written_into_a_private_folder(cli, tmp_path):
    assert cli("bpe", CORPUS, "--max-size", 300, "--out", "tok").status == 0
    before = contents(tmp_path)
    result = cli("bpe", CORPUS, "--max-size", 300, "--out", "tok.private", "--force")
    assert "another result's private folder" in result.err and contents(tmp_path) == before
