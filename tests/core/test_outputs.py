"""No command destroys a source, a result that it reads, or a stranger's file."""

import json
import os
import shutil
from contextlib import chdir

import polars as pl
import pytest
from support import CORPUS, FIXTURES, contents, write

import vocabframe as vf


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Counting `bad` would fail with another message, so a refusal shows that none began."""
    model = {"model/tokenizer.json": "{}", "model/config.json": "{}"}
    mine = {"mine/vocabulary.txt": "my words", "mine/a.txt": "a b", "tok.json": "[1]"}
    files = {**model, **mine, "bad/a.txt": b"\xff!", "list.txt": "mine/a.txt"}
    with chdir(folder := write(tmp_path_factory.mktemp("original"), files)):
        pl.DataFrame({"text": ["a b"]}).write_parquet("data.parquet")
        vf.build(CORPUS).save("v")
        vf.count(CORPUS).save("model/counts.parquet")
        shutil.copytree(FIXTURES / "formats/v1/trim", "t")
        shutil.copy("v/vocabulary.json", "alone.json")
        for form in ("zip", "gztar"):
            shutil.make_archive("mine", form, "mine")
        os.symlink("data.parquet", "link.parquet")
        os.symlink("v/counts.parquet", "link.csv")
    return folder


@pytest.fixture
def place(original, tmp_path, cli):
    return shutil.copytree(original, tmp_path, symlinks=True, dirs_exist_ok=True)


@pytest.mark.parametrize(
    "line",
    [
        "count data.parquet bad --out data.parquet",
        "count data.parquet --out link.parquet",
        "count mine.zip --out mine.zip",
        "encode v mine.tar.gz --out mine.tar.gz",
        "count --manifest list.txt --out list.txt",
        "count mine --out mine/a.txt",
        "count bad --out v/counts.parquet",
        "build mine bad --out mine --force",
        "build v/vocabulary.txt --out v --force",
        "build --records v/vocabulary.parquet --out v --force",
        "build --counts model/counts.parquet --out model --force",
        "export v --format csv --out v/vocabulary.txt",
        "export v --format csv --out link.csv",
        "export alone.json --format csv --out alone.json",
        "export t --format huggingface --out t/tokenizer.json",
        "report v --out v/vocabulary.json",
        "diff v t --id-map t/decisions.parquet",
        "encode v bad --out v/counts.parquet --force",
        "encode v bad --out v/vocabulary --force",
        "encode v tok.json --out tok --force",
        "trim t bad --out t --force",
        "build mine --work-dir mine",
        "build . --work-dir mine",
        "audit v mine --work-dir mine",
    ],
)
def test_no_output_may_be_an_input_or_a_part_of_a_result(cli, place, line):
    before, result = contents(place), cli(*line.split())
    assert result.status == 1 and contents(place) == before
    assert any(words in result.err for words in ("inputs", "part of the result", "holds sources"))


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("build {} --out mine", "mine/vocabulary.txt"),
        ("encode v {} --out tok", "tok.json"),
        ("harris {} --segments 5 --out model", "model/tokenizer.json"),
        ("bpe {} --max-size 260 --out model", "model/tokenizer.json"),
        ("trim t {} --out model", "model/tokenizer.json"),
    ],
)
def test_a_strangers_file_is_replaced_only_by_force(cli, place, line, name):
    before, result = contents(place), cli(*line.format("bad").split())
    assert result.status == 1 and contents(place) == before
    assert name in result.err and "--force" in result.err
    assert cli(*line.format(CORPUS).split(), "--force").status == 0
    assert contents(place)[name] != before[name] and (place / "model/config.json").exists()
    assert cli(*line.format(CORPUS).split()).status == 0  # it is ours now


def test_saving_later_is_checked_too(place):
    with pytest.raises(vf.ArtifactError, match="inputs"):
        vf.count("data.parquet").save("data.parquet")
    with pytest.raises(vf.ArtifactError, match="inputs"):
        vf.build("mine").save("mine", force=True)
    with pytest.raises(vf.ArtifactError, match="force=True"):
        vf.load("v").save("mine")


@pytest.mark.parametrize(
    "line",
    [
        "count mine --out mine/c.parquet",
        "build mine --out v --work-dir .",
        "build --counts v/counts.parquet --out v",
        "build mine --extend v --out v",
        "export v --format huggingface --out v/tokenizer.json",
        "report v --out v/report.html",
        "trim t --keep-text cat --out u",
    ],
)
def test_our_own_files_are_written_again(cli, place, line):
    assert [cli(*line.split()).status for _ in range(2)] == [0, 0]


def test_a_damaged_result_can_be_built_again(cli, place):
    write(place, {"v/vocabulary.json": "{"})
    assert cli("build", CORPUS, "--out", "v").status == 0 and vf.verify("v")


def test_a_result_without_counts_does_not_own_a_file_of_that_name(cli, place):
    assert cli("trim", "t", "--keep-text", "cat", "--out", "u").status == 0
    write(place, {"u/counts.parquet": "mine"})
    assert cli("trim", "t", "--keep-text", "the", "--out", "u").status == 0
    assert (place / "u/counts.parquet").read_text() == "mine"


def test_a_read_only_folder_opens(place, monkeypatch):
    def refuse(*_, **__):
        raise OSError(9, "as on NFS")

    (place / "v").chmod(0o555)
    before = contents(place)
    assert vf.verify("v")
    monkeypatch.setattr("filelock.lock_descriptor", refuse)
    monkeypatch.setattr("os.access", lambda *_: False)  # root may write anywhere
    assert vf.load("v").header["vocabulary_id"] == json.loads(before["alone.json"])["vocabulary_id"]
    assert contents(place) == before
    (place / "v").chmod(0o755)
