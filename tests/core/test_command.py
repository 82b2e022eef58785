import os
import pty
import re
import subprocess
import sys

import pytest
from support import COMMAND, CORPUS, run, write

import vocabframe as vf
from vocabframe.cli.main import COMMANDS
from vocabframe.errors import require


def test_help_loads_no_heavy_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert "build" in result.stdout
    assert not re.search(r"polars|pyarrow|numpy|tokenizers", result.stderr)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_examples_and_a_function(cli, command):
    assert f"  vocabframe {command} " in cli(command, "--help").out.partition("examples:")[2]
    assert callable(getattr(vf, command))


@pytest.mark.parametrize(
    "words", [(), ("build",), ("build", "a", "--counts", "b"), ("build", "a", "--threads", "0")]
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
