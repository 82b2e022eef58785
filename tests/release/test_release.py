"""What release 0.1.0 offered and stored goes on working."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from support import FIXTURES

import vocabframe as vf

STORED = FIXTURES / "formats/v1"
# What that release gave for "the cat <bos>".
IDS = {
    "frequency": [2, 7, 4, 1, 4, 1, 1, 1],
    "harris": [320, 116, 104, 101, 32, 99, 97, 116, 32, 60, 98, 111, 115, 62],
    "trim": [13, 16, 1, 0, 0, 8, 9, 0],
}


def unpickled(name):
    return pickle.loads((STORED / f"pickles/{name}.pickle").read_bytes())


def test_a_program_of_that_release_runs(tmp_path):
    program = Path(__file__).with_name("program_0_1.py")
    subprocess.run([sys.executable, program, STORED], cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", ["frequency", "harris", "trim"])
def test_its_vocabularies_unpickle(name):
    assert unpickled(name).frame.equals(vf.load(STORED / name).frame)


@pytest.mark.parametrize(("name", "ids"), IDS.items())
def test_its_tokenizers_unpickle_and_give_its_ids(name, ids):
    for tokenizer in (unpickled(f"{name}-tokenizer"), vf.Tokenizer(unpickled(name))):
        assert tokenizer.encode("the cat <bos>") == ids
        assert "the" in tokenizer.decode(ids)


def test_its_answers_unpickle_in_a_fresh_process():
    script = """
import pickle, sys
found = pickle.load(sys.stdin.buffer)
assert found["explain"].facts["text"] == " " and found["verify"].ok
assert found["audit"].tokens == 3 and "tokens" in str(found["audit"])
assert found["diff"].facts["same_config"] is False
assert found["selection"].counts_by_reason()["corpus"] == 2
assert (found["verification"].documents, found["savings"].bytes_after) == (1, 12)
"""
    data = (STORED / "pickles/answers.pickle").read_bytes()
    subprocess.run([sys.executable, "-c", script], input=data, check=True)
