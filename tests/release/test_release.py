"""What the releases offered and stored goes on working."""

import inspect
import json
import pickle
import re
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
SURFACE = json.loads(Path(__file__).with_name("surface_0_2.json").read_bytes())  # from that release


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


def test_the_values_of_0_2_unpickle_in_a_fresh_process():
    script = """
import pickle, sys
found = pickle.load(sys.stdin.buffer)
import vocabframe as vf
counts = found["counts"]
assert counts.frame.select("text", "count").rows() == [(" ", 2), ("the", 2), ("cat", 1)]
assert counts.settings["documents"] and vf.build(counts).token_to_id == found["token_to_id"]
assert pickle.loads(pickle.dumps(counts)).corpus_id == counts.corpus_id
assert found["mix"].frame["weighted"].to_list() == [3, 2, 1]
assert found["groups"].groups.equals(vf.load_counts(sys.argv[1] + "/groups/counted.parquet").groups)
assert all(found[name] == vf.load(f"{sys.argv[1]}/{name}") for name in ("bpe", "grow"))
assert found["tokenizer"].encode("the cat") == [286, 116, 256, 283, 97, 116]
assert found["config"] == vf.SelectionConfig(keep_text="cat", max_vocab_size=100)
selection = vf.select_tokens(found["spec"], None, found["config"])
assert selection.kept_ids == found["selection"].kept_ids
assert found["audit"].facts["tokens"] == 6 and "tokens" in str(found["audit"])
assert found["compare"].frame["cost"].to_list() == [1, 1.2, 1, 1]
assert "cost" in str(found["compare"])
assert "dog" in str(found["diff"]) and found["verify"].ok
assert found["explain"].facts["text"] == "the"
assert found["held_out"].broken_words[0].text == " dog" and found["verification"].tokens_after == 2
assert found["estimate"].seen_once == 2 and found["function"] is vf.build
assert isinstance(found["error"], vf.ArtifactError) and str(found["error"]).startswith("none: ")
"""
    data = (STORED / "pickles/values-0.2.pickle").read_bytes()
    subprocess.run([sys.executable, "-c", script, STORED], input=data, check=True)


@pytest.mark.parametrize(("command", "flags"), SURFACE["flags"].items())
def test_every_flag_of_0_2_stays(cli, command, flags):
    assert set(flags.split()) <= set(re.findall(r"--[\w-]+", cli(command, "--help").out))


@pytest.mark.parametrize("name", SURFACE["by_position"])
def test_every_parameter_of_0_2_stays(name):
    parameters = inspect.signature(getattr(vf, name)).parameters
    in_order = [p.name for p in parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert in_order == SURFACE["by_position"][name].split()
    assert set(SURFACE["by_keyword"][name].split()) <= parameters.keys()


def test_groups_of_floats_that_0_2_named_with_a_fraction(monkeypatch):
    monkeypatch.chdir(STORED / "float-groups")
    old, new = vf.load("result"), vf.count("corpus.parquet", by="s")
    assert set(old.groups["group"]) == {"1.0", "2.5", "5.0"}
    assert vf.verify("result", "corpus.parquet").ok
    assert vf.keywords(old, 5).equals(vf.keywords(new, "5.0"))
    with pytest.warns(vf.VocabframeWarning) as told:
        old.counts + new
    assert any(str(each.message).startswith("1 and 1.0 are two groups") for each in told)
