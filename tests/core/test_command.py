import inspect
import os
import pty
import pydoc
import re
import subprocess
import sys

import pytest
from support import COMMAND, CORPUS, run, write

import vocabframe as vf
from vocabframe.cli.main import COMMANDS
from vocabframe.errors import require
from vocabframe.native import kernel


def test_help_loads_no_heavy_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert "build" in result.stdout
    assert not re.search(r"polars|pyarrow|numpy|tokenizers", result.stderr)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_examples_and_each_flag_is_a_keyword(cli, command):
    assert f"  vocabframe {command} " in cli(command, "--help").out.partition("examples:")[2]
    flags = set(re.findall(r"(?m)^  (?:-\w, )?--(?:no-)?([\w-]+)", cli(command, "--help").out))
    keywords = set(inspect.signature(getattr(vf, command)).parameters)
    of_the_command_alone = {"json", "quiet", "threads", "exit_code", "id_map", "list_presets"}
    assert {flag.replace("-", "_") for flag in flags} - keywords <= of_the_command_alone
    assert "json" in flags
    told = pydoc.render_doc(getattr(vf, command))
    assert [name for name in keywords if f"\n    {name}: " not in told] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_the_short_help_fits_a_screen(cli, command):
    lines = cli(command, "-h").out.splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 100
    assert "examples:" in lines and any("-q, --quiet" in line for line in lines)


def test_no_words_give_the_overview(cli):
    assert cli().out == cli("--help").out != ""


@pytest.mark.parametrize(
    ("words", "nearest"),
    [
        (("build", "a", "--lowercas"), "--lowercase"),
        (("build", "a", "--max_size=5"), "--max-size"),
        (("bpe", "--eos", "x", "a"), "--eos-token"),
        (("biuld", "a"), "build"),
    ],
)
def test_a_usage_error_is_short_and_names_the_nearest(cli, words, nearest):
    result = cli(*words)
    assert (result.status, len(result.err.splitlines())) == (2, 2)
    assert f"Did you mean {nearest}?" in result.err


def test_words_after_two_dashes_are_arguments(cli, tmp_path):
    write(tmp_path, {"--json": "a", "-h": "b"})
    assert cli("build", "--out", "v", "--", "--json", "-h").out.startswith("Read 2 sources")


def test_json_lists_the_notices_even_when_quiet(cli, tmp_path):
    write(tmp_path, {"a.txt": "ab"})
    result = cli("bpe", "a.txt", "--max-size", 9, "--max-size", 300, "--json", "-q")
    assert [each["kind"] for each in result.json["notices"]] == ["repeated_flag", "small_corpus"]
    assert (result.json["notices"][0]["message"][:10], result.err) == ("--max-size", "")
    assert cli("encode", "output", "a.txt", "--json").json["notices"] == []


@pytest.mark.parametrize(
    "words", [(), ("build",), ("build", "a", "--records", "b"), ("build", "a", "--threads", "0")]
)
def test_bad_usage_exits_2(cli, words):
    assert cli(*words).status == 2


def test_the_summary_goes_to_standard_output(cli):
    result = cli("build", CORPUS / "harbour.txt", "--max-size", 10, CORPUS / "logbook.txt")
    assert result.out.startswith("Read 2 sources: 2 documents")
    assert ("Wrote 10 entries to output." in result.out, result.err) == (True, "")


def test_progress_shows_on_a_terminal_alone(tmp_path):
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "build", CORPUS], cwd=tmp_path, stderr=theirs, check=True)
    os.close(theirs)
    assert re.search(rb"%\|.*/1\.76k \[\d\d:\d\d<.*B/s\]", os.read(ours, 4096))
    os.close(ours)
    assert run("build", CORPUS, cwd=tmp_path).stderr == b""


def test_names_and_tokens_cannot_steer_the_terminal(cli, tmp_path):
    write(tmp_path, {"c/\x1b[2J.txt": b"\xff!", "d/a.txt": "\x1b\x9b\u202e"})
    assert r"c/\u{1B}[2J.txt" in cli("build", "c").err
    cli("build", "d")
    shown = "".join(cli("explain", "output", "--id", id).out for id in (4, 5, 6))
    assert shown.replace("\n", "").isprintable()


def test_a_missing_extra_names_its_install_command():
    with pytest.raises(vf.MissingExtraError, match=re.escape('pip install ".[ray]"')):
        require("vocabframe_no_such_library", "ray")


@pytest.mark.parametrize("switch", ["0", "1"])
def test_the_version_says_whether_the_kernel_counts(cli, monkeypatch, switch):
    monkeypatch.setenv("VOCABFRAME_NO_KERNELS", switch)
    out = cli("--version").out
    assert out.startswith(f"vocabframe {vf.__version__}\n")
    assert (
        ("counting with the C kernel" in out) == (kernel("count") is not None) != ("NumPy" in out)
    )


def test_a_large_build_without_the_kernel_says_once_how_to_get_it(cli, monkeypatch):
    monkeypatch.delenv("VOCABFRAME_NO_KERNELS", raising=False)
    monkeypatch.setitem(sys.modules, "vocabframe.native._count", None)
    assert cli("build", CORPUS).err == ""
    monkeypatch.setattr("vocabframe.engine.run._LARGE", 1000)
    assert cli("build", CORPUS, "--work-dir", "w").err.count("C compiler") == 1
