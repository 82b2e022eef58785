"""Errors and notices hold their facts, and name a flag in the command and a keyword in Python."""

import linecache
import pickle

import pytest

import vocabframe as vf
from vocabframe.errors import Flag, Place, spelled, words_of


@pytest.mark.parametrize(
    ("flag", "in_command", "in_python"),
    [
        (Flag("text_field"), "--text-field", "text_field="),
        (Flag("force", True), "--force", "force=True"),
        (Flag("model", False), "--no-model", "model=False"),
        (Flag("max_size", 5), "--max-size 5", "max_size=5"),
        (Flag("memory_limit", "900MB"), "--memory-limit 900MB", 'memory_limit="900MB"'),
        (Flag("drop_kind", ("a", "b")), "--drop-kind a --drop-kind b", 'drop_kind=["a", "b"]'),
    ],
)
def test_an_option_is_spelled_for_its_reader(flag, in_command, in_python):
    assert (spelled(f"{flag}", as_flags=True), spelled(f"{flag}")) == (in_command, in_python)


def test_one_error_in_both_places(cli, tmp_path):
    (tmp_path / "old.txt").write_bytes(b"caf\xe9")
    assert "as in --encoding cp1252, or pass --on-error skip." in cli("build", "old.txt").err
    with pytest.raises(vf.CorpusError, match='as in encoding="cp1252", or pass on_error="skip"'):
        vf.build(tmp_path / "old.txt")


@pytest.mark.parametrize("name", ["Part 1: intro.txt", "notes --force v2.txt", "a, line 9: b.txt"])
def test_no_name_of_a_file_is_taken_for_a_part_of_the_message(cli, tmp_path, name):
    (tmp_path / name).write_bytes(b"fine\ncaf\xe9")
    error = cli("build", name, "--json").json["error"]
    assert (error["file"], error["line"]) == (name, 2)
    with pytest.raises(vf.CorpusError) as caught:
        vf.build(name)
    assert str(caught.value).startswith(f"{name}, line 2: ")
    assert (caught.value.file, caught.value.line) == (name, 2)


def test_an_error_keeps_its_facts_in_another_process():
    inner = vf.CorpusError(f"{Place('a.txt', 3)}: bad. Pass {Flag('on_error', 'skip')}.")
    error = pickle.loads(pickle.dumps(vf.ConfigError(f"{words_of(inner)} Or not.")))
    assert (error.file, error.line, error.options) == ("a.txt", 3, ("on_error",))
    assert (
        spelled(error.words, as_flags=True) == "a.txt, line 3: bad. Pass --on-error skip. Or not."
    )


def test_a_row_is_no_line():
    error = vf.CorpusError(f"{Place('a.parquet', 3, 'row')}: bad.")
    assert (str(error), error.file, error.line) == ("a.parquet, row 3: bad.", "a.parquet", None)


def test_a_notice_points_at_the_line_that_called():
    with pytest.warns(vf.VocabframeWarning, match="occurs 1 time") as told:
        vf.build(iter(["<unk>"]), scanner="whitespace")
    assert "vf.build(iter(" in linecache.getline(told[0].filename, told[0].lineno)
