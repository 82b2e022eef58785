import re
import time

import pytest
from support import CORPUS, write

import vocabframe as vf
from vocabframe.cli.main import COMMANDS


@pytest.fixture
def job(tmp_path):
    """Writes jobs/job.toml beside a corpus. The command runs one folder up."""
    write(tmp_path, {"jobs/text/a.txt": "b a b", "other.txt": "z"})

    def call(text):
        write(tmp_path, {"jobs/job.toml": text})
        return "--config", "jobs/job.toml"

    return call


def ordinary(folder):
    return list(vf.load(folder).token_to_id)[4:]


def test_a_file_holds_the_job_and_its_paths_start_beside_it(cli, job, tmp_path):
    vf.build(iter(["q"]), out=tmp_path / "jobs/old")
    words = job('sources = ["text/*.txt"]\nout = "new"\nwork_dir = "work"\nextend = "old"')
    assert cli("build", *words).status == 0
    assert ordinary("jobs/new") == ["q", " ", "b", "a"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["jobs", "other.txt"]
    assert (tmp_path / "jobs/work").is_dir()


def test_a_glob_is_not_misled_by_its_folder(cli, tmp_path):
    write(tmp_path, {"[1]/a.txt": "yes", "1/a.txt": "no", "[1]/j.toml": 'sources = "*.txt"'})
    assert cli("build", "--config", "[1]/j.toml").status == 0
    assert ordinary("output") == ["yes"]


def test_flags_override_even_with_the_default(cli, job, tmp_path):
    words = job('counts = ["none.parquet"]\nout = "new"\nreserved = ["<x>"]\nmax_size = 257')
    assert cli("bpe", *words, "other.txt", "--out", "output", "--reserved", "<y>").status == 1
    words = (*words, "--max-size", 260)
    assert cli("bpe", *words, "other.txt", "--out", "output", "--reserved", "<y>").status == 0
    assert list(vf.load("output").token_to_id)[256:] == ["<bos>", "<y>", "<eos>", "<pad>"]
    assert not (tmp_path / "jobs/new").exists()


def test_positional_and_negative_keys(cli, job, tmp_path):
    vf.build(tmp_path / "jobs/text", out=tmp_path / "jobs/v")
    words = job('folder = "v"\nsources = "text"\nout = "ids.bin"\nbos = false\njson = true')
    assert cli("encode", *words).json["tokens"] == 5
    assert (tmp_path / "jobs/ids.bin").read_bytes()[::2] == bytes([5, 4, 6, 4, 5])
    assert cli("audit", *job('vocabulary = "v"\nsources = "../other.txt"')).status == 0
    assert cli("audit", *job('sources = "text"')).status == 2
    assert cli("sizes", *job('sources = "v"\nat = [5]'), "--json").json["sizes"][0]["size"] == 5


def test_a_required_flag_may_be_a_key(cli, job, tmp_path):
    vf.bpe(iter(["ab", "ab"]), max_size=260, out=tmp_path / "jobs/base")
    keys = 'tokenizer = "base"\nsources = ["text"]\ndry_run = true\n'
    assert "required: --add" in cli("grow", *job(keys)).err
    assert cli("grow", *job(keys + "add = 1\nmin_count = 1"), "--json").json["added"] == 1


def test_every_command_that_reads_a_corpus_takes_a_job(cli, job):
    readers = [name for name in COMMANDS if "--manifest" in cli(name, "--help").out]
    assert len(readers) >= 11
    for name in readers:
        error = cli(name, *job("per_lien = true"), "--json").json["error"]
        assert (error["kind"], error["file"]) == ("config", "jobs/job.toml")
        assert "Did you mean per_line?" in error["message"]
        with pytest.raises(vf.ConfigError, match="Did you mean per_line"):
            getattr(vf, name)(config="jobs/job.toml")


def test_a_function_runs_the_job_that_its_command_does(cli, job, tmp_path):
    words = job(
        'sources = "text"\nmax_size = 260\nmin_count = 1\nout = "new"\nthreads = 1\njson = true'
    )
    made = vf.bpe(config=words[1])
    assert len(made) == 260 and vf.load("jobs/new") == made
    assert len(vf.bpe(config=words[1], max_size=259, out="own")) == len(vf.load("own")) == 259
    job('tokenizer = "new"\nsources = ["text"]\nout = "small"\ndry_run = true')
    assert vf.trim(config=words[1]).counts.total_documents == 1
    assert not (tmp_path / "jobs/small").exists()
    with pytest.raises(vf.ConfigError, match="grow needs add="):
        vf.grow(config=words[1])


@pytest.mark.parametrize(
    ("command", "keys"),
    [("count", ""), ("encode", 'folder = "../output"'), ("build", "force = true")],
)
def test_no_job_replaces_its_own_file(cli, job, tmp_path, command, keys):
    cli("build", "other.txt")
    name = "vocabulary.txt" if command == "build" else "job.toml"
    text = f'sources = "text"\nout = "{"." if command == "build" else name}"\n{keys}'
    write(tmp_path, {f"jobs/{name}": text})
    assert "is one of the inputs" in cli(command, "--config", f"jobs/{name}").err
    assert (tmp_path / "jobs" / name).read_text() == text


@pytest.mark.parametrize(
    "line",
    ["out = 3", "out = ''", "force = 1", "segments = true", "threads = 0", "method = 'x'"],
)
def test_a_bad_value_names_its_key(cli, job, line):
    result = cli("harris", "other.txt", *job(line))
    assert result.status == 1
    assert result.err.startswith(f"error: jobs/job.toml: {line.split()[0]}")


def test_failures_are_objects(cli, job, tmp_path):
    def failure(*words):
        result = cli(*words, "--json")
        return result.status, *map(result.json["error"].get, ("kind", "file", "line"))

    write(tmp_path, {"a, b.txt": b"fine\ncaf\xe9"})
    assert failure("build", "a, b.txt") == (1, "corpus", "a, b.txt", 2)
    assert failure("build", "none") == (1, "corpus", "none", None)
    assert failure("build", *job("out = 'a'\nout\n")) == (1, "config", "jobs/job.toml", 2)
    assert failure("build", "other.txt", "--min-count", 0) == (1, "config", None, None)
    assert failure("build", "--nonsense") == failure("nonsense") == (2, "usage", None, None)


def test_a_failed_check_is_a_gate(cli, job):
    cli("build", "jobs/text")
    result = cli("verify", "output", "other.txt", "--json")
    assert (result.status, result.json["ok"], result.json["error"]["kind"]) == (1, False, "gate")
    result = cli("verify", "output", "other.txt", "--quiet")
    assert (result.out, result.err.startswith("failed: ")) == ("", True)


def test_quiet_leaves_only_errors(cli, job):
    assert "notice" in cli("bpe", "other.txt").err
    result = cli("bpe", "other.txt", "--quiet")
    assert (result.status, result.out, result.err) == (0, "", "")
    assert cli("bpe", "none", "--quiet").err.startswith("error: ")
    assert cli("bpe", "other.txt", "--quiet", "--progress").err == ""


def test_progress_goes_on_through_learning(cli, monkeypatch):
    from vocabframe.learners import bpe

    learn = bpe.learn_bpe
    monkeypatch.setattr("vocabframe.show.progress.INTERVAL", 0.02)
    monkeypatch.setattr(bpe, "learn_bpe", lambda *args: time.sleep(0.5) or learn(*args))
    lines = cli("bpe", CORPUS, "--max-size", 260, "--progress").err.splitlines()
    assert all(re.fullmatch(r"progress: 0:00:\d\d [ -~]+", line) for line in lines)
    assert any(line.endswith("(100%)") for line in lines)
    assert sum(line.endswith("learning") for line in lines) > 2


def test_a_displaced_option_gets_a_notice(cli, job):
    assert cli("build", "jobs/text", "--reserved", "<x>", "--reserved", "<y>").err == ""
    result = cli("explain", "output", "--id", 4, "--id", 5)
    assert result.err == "notice: --id cannot repeat: 5 is used, and 4 is not\n"
    assert result.out == cli("explain", "output", "--id", 5).out


def test_extend_tells_when_the_inherited_limit_cuts(cli, job):
    cli("build", "jobs/text", "--max-size", 5, "--out", "old")
    words = ("build", "other.txt", "--extend", "old")
    assert "the inherited limit of 5 entries left out" in cli(*words).err
    assert cli(*words, "--max-size", 20).err == ""


def test_help_groups_the_commands(cli):
    out = cli("--help").out
    assert re.search(r"fit a model.*:\n  trim .*\n  grow .*\n", out)
    assert sorted(re.findall(r"^  (\w+) +[A-Z]", out, re.M)) == sorted(COMMANDS)


def test_one_job_file_serves_the_first_night_and_tells_what_found_no_room(cli, tmp_path):
    job = 'sources = ["c"]\nextend = "now"\nout = "next"\nmax_size = 7\npattern = "[a-z]"\n'
    write(tmp_path, {"job.toml": job + "min_count = 2", "c/1.txt": "aabb"})
    assert "first run pass --extend none" in cli("build", "--config", "job.toml").err
    first = cli("build", "--config", "job.toml", "--extend", "none", "--out", "now", "--json")
    assert first.json["size"] == 6 and "no_room_types" not in first.json

    def night(*flags):
        facts = cli("build", "--config", "job.toml", "--json", *flags).json
        return facts["added"], facts["no_room_types"], facts["no_room_rank"]

    assert night() == (0, 0, None)
    write(tmp_path, {"c/2.txt": "xxxxx yyyy zz w"})
    assert night() == (1, 2, 2)  # y and z; w is too rare anyway
    assert night("--coverage", 0.8) == (1, 1, 2)  # 13 of the 16 tokens need y, and not z
