"""`verify` reads the corpus as the build did."""

import shutil
import zipfile

import polars as pl
import pytest
from support import FIXTURES, quietly, write

import vocabframe as vf
from vocabframe.corpus import as_recorded
from vocabframe.stored import options_shown

PICTURE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


@pytest.mark.parametrize("name", ["d.parquet", "d.txt"])
def test_an_unchanged_folder_with_a_picture(cli, tmp_path, name):
    folder = write(tmp_path / "c", {"logo.png": PICTURE, name: "a b".encode("utf-16")})
    if name == "d.parquet":
        pl.DataFrame({"text": ["a b"]}).write_parquet(folder / name)
    cli("build", "c")
    assert cli("verify", "output", "c").status == 0


def test_a_new_file_of_another_format_is_called_new(cli, tmp_path):
    write(tmp_path, {"c/a.jsonl": '{"text": "a"}'})
    cli("build", "c")
    write(tmp_path, {"c/b.txt": "b"})
    assert "c/b.txt: added." in vf.verify("output", "c").problems
    write(tmp_path, {"c/a.jsonl": "{oops"})
    with pytest.raises(vf.CorpusError, match=r"a\.jsonl, line 1: this is not valid JSON"):
        vf.verify("output", "c")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.jsonl", {}),
        ("a.txt", {"format": "json"}),
        ("a.jsonl", {"format": "text", "per_line": True}),
        ("a.jsonl", {"encoding": "cp1252", "text_field": ("body",)}),
    ],
)
def test_a_manifest_is_enough_to_read_a_file_again(read, tmp_path, name, options):
    texts, manifest = read(write(tmp_path, {name: '{"text": "a", "body": "é"}'}), **options)
    with as_recorded(manifest):
        again = read(tmp_path, **options_shown(manifest))
    assert again[0] == texts and again[1].equals(manifest)


def test_a_results_manifest_names_the_files_to_count_again(cli, tmp_path, monkeypatch):
    write(tmp_path, {"c/b.txt": "b", "c/a[1].txt": "a"})
    with zipfile.ZipFile("more.zip", "w") as archive:
        archive.writestr("in/z.txt", "z")
    vf.build(["more.zip", "c"], by_source=True, out="results/v")
    write(tmp_path, {"c/later.txt": "new"})
    manifest = tmp_path / "results/v/manifest.parquet"
    for folder in (tmp_path, tmp_path / "c"):
        monkeypatch.chdir(folder)
        result = cli("verify", manifest.parent, "--manifest", manifest, "--json").json
        assert (result["problems"], result["recounted"]) == ([], True)
    assert vf.build(manifest=manifest, by_source=True) == vf.load(manifest.parent)
    write(tmp_path, {"c/b.txt": "bb"})
    assert vf.verify(manifest.parent, manifest=manifest).problems[0] == "c/b.txt: changed."
    (tmp_path / "c/b.txt").unlink()
    assert vf.verify(manifest.parent, manifest=manifest).problems == ("c/b.txt: removed.",)
    assert "files that are gone: c/b.txt" in cli("build", "--manifest", manifest).err
    other = manifest.with_name("counts.parquet")
    assert "cannot be read as a result's manifest" in cli("build", "--manifest", other).err
    vf.build(iter(["a"]), out="memory")
    assert "from no file" in cli("verify", "memory", "--manifest", "memory/manifest.parquet").err


@pytest.mark.parametrize("name", ["guessed", "listed", "delta", "mixed"])
def test_what_an_earlier_release_guessed_is_read_so_again(tmp_path, name):
    """Each of these files stops a build today, or is read in another way."""
    stored = FIXTURES / "formats/v1/readings"
    moved = shutil.copytree(stored / "corpus" / name, tmp_path / "moved")
    with quietly():
        assert vf.verify(stored / name, moved).problems == ()
        write(moved, {"new.html": "<p>"})
        assert f"{moved}/new.html: added." in vf.verify(stored / name, moved).problems


def test_a_link_that_an_earlier_release_followed_is_no_fault_of_the_result(tmp_path):
    stored = FIXTURES / "formats/v1/readings"
    moved = shutil.copy(stored / "corpus/linked.zip", tmp_path)
    with pytest.raises(vf.CorpusError, match=r"b\.txt .*cannot be counted again.*Unpack"):
        vf.verify(stored / "linked", moved)
    unpacked = write(tmp_path / "c", {"b.txt": "red fox", "d/a.txt": "red fox"})
    assert vf.verify(stored / "linked", unpacked).problems == ()


def test_quotes_that_were_text_are_so_again(tmp_path):
    path = write(tmp_path, {"a.tsv": 'id\ttext\n1\t5" nail\n2\t"a ""b"""\n'}) / "a.tsv"
    assert vf.build(path, out=tmp_path / "out").counts.frame.filter(text='"')["count"].item() == 7
    assert vf.verify(tmp_path / "out", path).problems == ()
