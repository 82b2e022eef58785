"""The manual's examples run and print what it says, and it leaves nothing out.

A block marked `sh` or `python` runs. One marked `output` has lines that the last of those printed.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from formats.llama import smol_gguf
from support import ROOT

import vocabframe as vf
from vocabframe.cli.main import COMMANDS

PAGES = {
    path: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
MANUAL = "\n".join(PAGES.values())
# A command in which a shell would only take the quotes off, and so needs no process of its own.
WORD = r"""[\w./,:=+▁-]+|"[^"$`\n]*"|'[^'\n]*'"""
PLAIN = re.compile(rf"^vocabframe((?: +(?:{WORD}))*)(?: +#.*)?\n", re.M)


def examples(page):
    """(language, marker, code) of the blocks that are meant to run."""
    return re.findall(r"^```(sh|python|output)( model)?\n(.*?)^```", PAGES[page], re.M | re.S)


def cases():
    for page in PAGES:
        markers = {marker for _, marker, _ in examples(page)}
        if "" in markers:
            yield pytest.param(page, False, id=page.name)
        if " model" in markers:
            yield pytest.param(page, True, id=f"{page.name} with models", marks=pytest.mark.model)


def run_script(cli, script):
    printed = ""
    for at, part in enumerate(PLAIN.split(script.replace(" \\\n", " "))):
        if at % 2:
            result = cli(*shlex.split(part))
            assert result.status == 0, (part, result.err)
            printed += result.out
        elif part.strip():
            result = subprocess.run(["bash", "-euo", "pipefail", "-c", part], capture_output=True)
            assert result.returncode == 0, (part, result.stderr.decode())
            printed += result.stdout.decode()
    return printed


def not_printed(shown, printed):
    """The lines that do not come, in their order, among those printed. "..." leaves some out."""
    lines = (line.rstrip() for line in printed.splitlines())
    return [line for line in shown.splitlines() if line != "..." and line not in lines]


def test_a_line_that_was_not_printed_is_found():
    assert not_printed("a\n...\nc\n", "a\nb\nc\n") == []
    assert not_printed("c\na\n", "a\nb\nc\n") == ["a"]


@pytest.mark.parametrize(("page", "models"), list(cases()))
def test_examples_run(cli, capsys, tmp_path, monkeypatch, page, models):
    for name in ("fixtures", "output"):
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if (
        models and "smollm2.gguf" in PAGES[page]
    ):  # which the reader makes with llama.cpp's converter
        smol_gguf(tmp_path / "smollm2.gguf")
    names, printed = {}, ""
    for language, marker, code in examples(page):
        if marker and not models:
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if language == "output":
                assert not_printed(code, printed) == [], printed
            elif language == "sh":
                printed = run_script(cli, code)
            else:
                exec(compile(code, page.name, "exec"), names)
                printed = capsys.readouterr().out


def test_the_readme_quotes_the_sample_truly(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    _, table, session = re.findall(r"^```text\n(.*?)^```", PAGES[ROOT / "README.md"], re.M | re.S)
    assert table in (ROOT / "output/vocabulary.txt").read_text("utf-8")
    for run in session.split("$ vocabframe ")[1:]:
        command, _, shown = run.partition("\n")
        assert cli(*command.split()).out == shown


def test_every_command_flag_and_function_is_in_the_manual(cli):
    helps = "".join(cli(name, "--help").out for name in COMMANDS)
    flags = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", helps, re.M))
    assert {"--max-size", "--quiet"} <= flags
    wanted = [*(f"vocabframe {name}" for name in COMMANDS), *flags - {"--help"}]
    assert [word for word in wanted if not re.search(rf"{word}(?![\w-])", MANUAL)] == []
    assert set(vf.__all__) - set(re.findall(r"`(\w+)[`(]", PAGES[ROOT / "docs/api.md"])) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", PAGES.get(path, ""), re.M)
        slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, anchor
