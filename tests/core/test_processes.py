"""Forks, signals, closed streams and odd names."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support import COMMAND, CORPUS, FIXTURES, run, write

STORED = FIXTURES / "formats/v1"
FORKED = """
import inspect, multiprocessing, sys, warnings
import vocabframe as vf

warnings.simplefilter("ignore")
TEXTS = ["The tide <bos> turns e\\u0301", "boats " * 9000]
vocabulary = vf.build(sys.argv[1], pattern=r"\\w+", lowercase=True)
made = [vf.Tokenizer(each) for each in (vocabulary, *sys.argv[2:])]

def use(tokenizer):
    ids = tokenizer.encode_batch(TEXTS)
    return ids, tokenizer.decode_batch(ids), tokenizer.bos_id

def inherited(at):
    return use(made[at])

def refusal(name):
    special = {"save": lambda: vocabulary.save("v"), "frame": lambda: vocabulary.counts.frame}
    try:
        (special.get(name) or getattr(vf, name))()
    except vf.VocabframeError as error:
        return "spawn" in str(error)

names = [name for name in vf.__all__ if inspect.isfunction(getattr(vf, name))]
names = [*set(names) - {"encode", "decode"}, "save", "frame"]
expected = list(map(use, made))
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map(inherited, range(len(made))) == pool.map(use, made) == expected
    assert pool.map(refusal, names) == [True] * len(names)
"""
UNUSED = """
import multiprocessing, polars, vocabframe as vf
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert "a" in pool.apply(vf.build, [["a b"]])
"""


def test_after_a_fork_a_tokenizer_works_and_all_else_names_spawn(tmp_path):
    command = [sys.executable, "-c", FORKED, CORPUS, STORED / "harris", STORED / "trim"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=100)


def test_a_fork_before_polars_was_used_loses_nothing():
    subprocess.run([sys.executable, "-c", UNUSED], check=True, timeout=100)


@pytest.mark.parametrize("module", ["argparse", "polars", "numpy"])
def test_ctrl_c_during_an_import(tmp_path, module):
    script = f"""
import os, runpy, sys
def hook(event, arguments):
    if event == "import" and arguments[0] == {module!r}:
        os.kill(os.getpid(), {signal.SIGINT})
sys.addaudithook(hook)
runpy.run_module("vocabframe", run_name="__main__")
"""
    command = [sys.executable, "-c", script, "build", CORPUS]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stderr) == (130, b"interrupted\n")


@pytest.mark.parametrize(
    ("words", "closed"),
    [(["build", "-"], 0), (["decode", STORED / "harris"], 0), (["build", CORPUS], 1)],
)
def test_a_closed_stream(tmp_path, words, closed):
    command = [*COMMAND, *words]
    result = subprocess.run(
        command, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=lambda: os.close(closed)
    )
    assert result.returncode == 1 and result.stderr.startswith(b"error: ")


def test_names_that_are_not_utf_8(cli, tmp_path):
    out, work = os.fsdecode(b"out\xe9"), os.fsdecode(b"work\xe9")
    command = ("build", CORPUS, "--out", out, "--work-dir", work, "--json")
    assert cli(*command).status == 0
    assert json.loads(run(*command, cwd=tmp_path).stdout)["reused_shards"] == 3
    assert run("verify", out, cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("files", "flags"),
    [
        ({}, ["--keep-pattern", "a{99999999999}"]),
        ({"tokenizer.json": {"normalizer": [[]]}}, []),
        ({"tokenizer.json": {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [[[]]]}}}, []),
        ({"model.safetensors": (100_000).to_bytes(8, "little") + b"[" * 100_000}, []),
        ({"config.json": b"[" * 100_000}, []),
    ],
)
def test_a_strange_model_gets_a_plain_error(cli, tmp_path, files, flags):
    document = json.loads((STORED / "trim/tokenizer.json").read_bytes())
    edited = {"tokenizer.json": json.dumps(document | files.get("tokenizer.json", {}))}
    result = cli("trim", write(tmp_path / "m", files | edited), CORPUS, *flags)
    assert result.status == 1 and result.err.startswith("error: ")
