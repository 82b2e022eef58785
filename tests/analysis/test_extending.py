"""What an extension takes over, and adding new sources to earlier counts."""

import pytest
from support import contents, ordinary, write

import vocabframe as vf

DAYS = {
    "1.csv": "body,title,lang\nA a b,x,en\na c c,x,de\nz,x,de\n",
    "2.csv": "body,title,lang\nd d,y,en\nd e b,y,fr\nf,y,fr\n",
}
FLAGS = ("--words", "--text-field", "body", "--by", "lang", "--min-docs", 2, "--max-size", 9)


@pytest.fixture
def first(cli, tmp_path):
    write(tmp_path, DAYS)
    cli("build", "1.csv", *FLAGS, "--out", "first")
    return vf.load("first")


def test_every_setting_that_is_not_given_is_the_parents(first):
    child = vf.build(["1.csv", "2.csv"], extend="first")
    assert ordinary(child) == [("a", 3), ("d", 3), ("b", 2)]
    assert child.header["config"] == first.header["config"] | {
        "extend": first.header["vocabulary_id"]
    }
    assert set(child.groups["group"]) == {"en", "de", "fr"}
    assert len(vf.build("2.csv", extend=first, min_docs=1, max_size=None)) == 9
    assert set(vf.build("2.csv", extend=first, by_source=True).groups["group"]) == {"2.csv"}


def test_the_weights_of_a_mix_are_inherited():
    parent = vf.build([iter(["a"]), iter(["b"])], weights=[1, 3])
    child = vf.build([iter(["c", "c"]), iter(["d"])], extend=parent)
    assert [text for text, _ in ordinary(child)] == ["b", "a", "d", "c"]


def test_a_day_is_added_without_reading_the_rest(cli, tmp_path, first):
    cli("build", "1.csv", "2.csv", "--extend", "first", "--out", "whole")
    (tmp_path / "1.csv").unlink()
    words = ("build", "2.csv", "--counts", "first", "--extend", "first", "--out", "first")
    assert cli(*words).err == ""
    assert contents(tmp_path / "first") == contents(tmp_path / "whole")
    again = cli(*words)
    assert again.status == 1 and "2.csv is in the --counts already" in again.err
    assert contents(tmp_path / "first") == contents(tmp_path / "whole")


def test_counts_that_lack_what_the_parent_has_are_refused(first):
    bare = vf.count("2.csv", words=True, text_field="body", documents=True)
    with pytest.raises(vf.ConfigError, match='not counted with by="lang"'):
        vf.build(counts=bare, extend=first)
    with pytest.raises(vf.ConfigError, match="different scanner settings"):
        vf.build(counts=vf.count(iter(["a"]), stop_words=["b"]), extend=vf.build(iter(["a"])))


def test_a_job_file_of_version_1_inherits_no_limit(tmp_path, first):
    write(tmp_path, {"job.toml": 'format_version = 1\nsources = ["2.csv"]\nextend = "first"'})
    child = vf.build(config="job.toml")
    assert (len(child), child.header["max_size"], child.groups) == (9, 50_000, None)
