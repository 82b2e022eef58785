"""`verify` reads the corpus as the build did."""

import polars as pl
import pytest
from support import write

import vocabframe as vf
from vocabframe.corpus.manifest import options_shown

PICTURE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


@pytest.mark.parametrize("name", ["d.parquet", "d.txt"])
def test_an_unchanged_folder_with_a_picture(cli, tmp_path, name):
    folder = write(tmp_path / "c", {"logo.png": PICTURE, name: "a b".encode("utf-16")})
    if name == "d.parquet":
        pl.DataFrame({"text": ["a b"]}).write_parquet(folder / name)
    cli("build", "c")
    assert cli("verify", "output", "c").status == 0


@pytest.mark.parametrize("flags", [(), ("--format", "jsonl")])
def test_a_new_file_of_another_format_is_called_new(cli, tmp_path, flags):
    write(tmp_path, {"c/a.jsonl": '{"text": "a"}'})
    cli("build", "c", *flags)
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
def test_a_manifest_shows_no_option_that_was_not_given(tmp_path, name, options):
    write(tmp_path, {name: '{"text": "a", "body": "b"}'})
    assert options_shown(vf.count(tmp_path, **options).manifest) == {"per_line": False} | options
