"""From a corpus to llama.cpp as the manual shows it: with sizes and paths alone, and no notice."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

PAGE = (ROOT / "docs/walkthroughs.md").read_text("utf-8")
SECTION = PAGE.split("## From a corpus to a model in llama.cpp\n")[1].split("\n## ")[0]


def test_it_passes_only_sizes_and_paths():
    commands = "".join(re.findall(r"^vocabframe .*\n", SECTION, re.M))
    assert set(re.findall(r"--[\w-]+", commands)) == {
        "--max-size",
        "--out",
        "--format",
        "--converter",
    }


@pytest.mark.torch
def test_llama_cpp_continues_as_transformers_does_without_a_notice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")
    names = {}
    for language, code in re.findall(
        r"^```(sh|python)(?: model)?\n(.*?)^```", SECTION, re.M | re.S
    ):
        if language == "python":
            exec(code, names)
            continue
        done = subprocess.run(["bash", "-e", "-c", code], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
    said = (tmp_path / "said.txt").read_text().strip()
    assert said == names["tokenizer"].decode(names["said"][0]).strip()
    assert names["said"].shape[1] > 8
    assert names["model"](names["batch"], labels=names["batch"]).loss < 1  # it has been trained
