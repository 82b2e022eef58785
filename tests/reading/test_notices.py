"""What is read as asked, but perhaps not as meant."""

import gzip

import pytest
from support import write

import vocabframe as vf


@pytest.mark.parametrize(
    ("file", "name", "value"),
    [
        ("a.txt", "text_field", "body"),
        ("a.txt", "header", 1),
        ("a.txt", "delimiter", ";"),
        ("a.jsonl", "quoting", "none"),
    ],
)
def test_an_option_that_no_source_uses(tmp_path, file, name, value):
    write(tmp_path, {file: '"a"'})
    with pytest.warns(vf.VocabframeWarning) as told:
        vf.count(tmp_path, **{name: value})
    assert [each.message.options for each in told] == [(name, "format")]
    vf.count(write(tmp_path, {"b.csv": "body;text\na;b\n"}), **{name: value})  # now it is used


def test_an_option_is_unused_only_if_no_part_of_a_mix_uses_it(tmp_path):
    write(tmp_path, {"a.txt": "a", "b.txt": "b", "c.jsonl": '{"body": "c"}'})
    a, b, c = sorted(tmp_path.iterdir())
    assert "c" in vf.build([a, c], weights=[1, 2], text_field="body")
    with pytest.warns(vf.VocabframeWarning, match="text_field= is not used") as told:
        vf.build([a, b], weights=[1, 2], text_field="body")
    assert len(told) == 1


def test_markup_is_told_once(tmp_path):
    names = ["a.HTML", "b.xml", "c.srt", "d.vtt", "e.conllu"]
    write(tmp_path, dict.fromkeys([*names, "f.md"], "<p>") | {"g.warc.gz": gzip.compress(b"<p>")})
    with pytest.warns(vf.VocabframeWarning, match="3 more: the markup is counted") as told:
        assert vf.count(tmp_path).total_documents == 7
    assert len(told) == 1
    vf.count(tmp_path, format="text")


@pytest.mark.parametrize("paths", [["my corpus/a.txt", "my corpus/b.txt"], ["./my corpus"]])
def test_mistyped_paths_in_a_list(paths):
    with pytest.warns(vf.VocabframeWarning, match="counted as documents.*my corpus"):
        assert vf.count(paths).total_documents == len(paths)
    vf.count(iter(paths))
    vf.count(["It ends here.", "red and/or blue", "It costs 3.50"])
