"""Nothing passes for sound that is not, and nothing sound is refused."""

import json
import resource
import shutil
import subprocess

import polars as pl
import pyarrow.parquet as pq
import pytest
from support import COMMAND, FIXTURES, ordinary, quietly, write
from trimming.tiny import trained

import vocabframe as vf

STORED = FIXTURES / "formats/v1"
READINGS = [
    ({"a.txt": "山川".encode("utf-16-le")}, ["--encoding", "utf-16-le"]),
    ({"a.txt": "a b", "b.txt": "x" * 200}, ["--max-record-size", 100, "--on-error", "skip"]),
    ({"a.txt": '{"body": "a", "text": "b"}'}, ["--format", "jsonl", "--text-field", "body"]),
    ({"a.txt": b"caf\xe9\nb"}, ["--encoding", "cp1252", "--per-line"]),
]


@pytest.mark.parametrize("is_older", [False, True])
@pytest.mark.parametrize(("files", "flags"), READINGS)
def test_verify_reads_as_the_build_did(cli, tmp_path, files, flags, is_older):
    assert cli("build", write(tmp_path / "c", files), *flags).status == 0
    if is_older:  # release 0.1.0 stored no options
        table = pq.read_table("output/counts.parquet")
        metadata = pq.read_metadata("output/counts.parquet").metadata
        header = json.loads(metadata[b"vocabframe"])
        assert header.pop("read")
        table = table.replace_schema_metadata(metadata | {b"vocabframe": json.dumps(header)})
        pq.write_table(table, "output/counts.parquet")
    assert cli("verify", "output", "c", "--json").json["ok"]


def test_verify_remembers_an_option_that_left_no_trace(cli, tmp_path):
    cli("build", write(tmp_path / "c", {"a.jsonl": '"a"\n'}), "--on-error", "skip")
    write(tmp_path / "c", {"a.jsonl": '"a"\n{broken\n'})
    assert cli("verify", "output", "c").out.endswith("a.jsonl: changed.\n")


@pytest.mark.parametrize("name", vf.load(STORED / "trim").header["files"])
def test_an_older_trim_is_checked_by_its_content(tmp_path, name):
    folder = shutil.copytree(STORED / "trim", tmp_path / "t")
    assert vf.verify(folder)
    assert name in " ".join(vf.verify(write(folder, {name: "garbage"})).problems)


def test_an_older_trim_with_other_merges_is_found_out(tmp_path):
    folder = shutil.copytree(STORED / "trim", tmp_path / "t")
    document = json.loads((folder / "tokenizer.json").read_bytes())
    document["model"]["merges"].pop()
    write(folder, {"tokenizer.json": json.dumps(document)})
    assert "tokenizer.json is not" in vf.verify(folder).problems[0]


def test_an_older_trim_notices_that_its_folder_was_written_again(tmp_path):
    loaded = vf.load(folder := shutil.copytree(STORED / "trim", tmp_path / "t"))
    vf.trim(STORED / "trim", keep_text="cat", out=folder)
    with pytest.raises(vf.ArtifactError, match="changed since it was opened"):
        vf.explain(loaded, " the")


def test_dropout_is_off_in_encoding(tmp_path):
    document = json.loads(trained("byte_level"))
    document["model"]["dropout"] = 0.5
    path = write(tmp_path, {"tokenizer.json": json.dumps(document)}) / "tokenizer.json"
    with quietly():
        trimmed = vf.trim(path, iter([" train" * 30]))
    assert vf.encode(trimmed, " train" * 30, bos=False) == [trimmed.token_to_id["Ġtrain"]] * 30


@pytest.mark.parametrize("option", [{"lowercase": True}, {"drop_kind": "word"}])
def test_counted_records_refuse_what_cannot_apply(option):
    counts = vf.build(records=pl.DataFrame({"text": ["A"], "kind": ["word"]})).counts
    assert ordinary(vf.build(counts=counts)) == [("A", 1)]
    with pytest.raises(vf.ConfigError, match=next(iter(option))):
        vf.build(counts=counts, **option)


def test_the_settings_of_counts_cannot_be_edited():
    counts = vf.count(iter(["a"]))
    with pytest.raises(TypeError):
        counts.settings["lowercase"] = True
    counts.settings["drop_kind"].append("word")
    assert counts.settings["drop_kind"] == []


def test_more_counts_files_than_may_be_open(tmp_path):
    vf.count(iter(["a b"])).save(tmp_path / "0")
    names = [shutil.copy(tmp_path / "0", tmp_path / str(n)) for n in range(1, 111)]
    subprocess.run(
        [*COMMAND, "build", "--counts", *names],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)),
        check=True,
    )
    assert ordinary(vf.load(tmp_path / "output")) == [(" ", 110), ("a", 110), ("b", 110)]


def test_a_large_vocabulary_is_read_in_slices(tmp_path, monkeypatch):
    built = vf.build(iter(map(str, range(900))), out=tmp_path)
    whole = (tmp_path / "vocabulary.json").read_bytes()
    for entries in (7, 452):
        monkeypatch.setattr("vocabframe.result.loading.SLICE", entries)
        assert vf.load(tmp_path) == built
    for harmed in (whole[:-3], whole.replace(b"false},", b"false}", 1)):
        with pytest.raises(vf.ArtifactError, match="not JSON"):
            vf.load(write(tmp_path, {"vocabulary.json": harmed}))
    assert vf.load(write(tmp_path, {"vocabulary.json": whole.replace(b"\n", b"\r\n")})) == built
