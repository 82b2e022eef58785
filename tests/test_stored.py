"""What each release stored opens whole, with the meaning that it had."""

import io
import json
import pickle
import subprocess
import sys

import pytest
from support import FIXTURES

import vocabframe as vf
from vocabframe.stored import Attributes

STORED = FIXTURES / "formats/v1"
# What that release gave for "the cat <bos>".
IDS = {
    "frequency": [2, 7, 4, 1, 4, 1, 1, 1],
    "harris": [320, 116, 104, 101, 32, 99, 97, 116, 32, 60, 98, 111, 115, 62],
    "trim": [13, 16, 1, 0, 0, 8, 9, 0],
}
EXPECTED = json.loads((STORED / "pickles/expected-0.3.json").read_bytes())  # by that release


class Naming(pickle.Unpickler):
    """Notes the modules that a pickle names, and passes over values that are promised no future."""

    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.modules = set()

    def find_class(self, module, name):
        self.modules.add(module)
        if any(part in module for part in (".inspection.", ".subword.", ".trim.", ".explanation")):
            return Attributes
        return super().find_class(module, name)


def unpickled(name):
    return pickle.loads((STORED / f"pickles/{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ["frequency", "harris", "trim"])
def test_the_first_vocabularies_unpickle(name):
    assert unpickled(name).frame.equals(vf.load(STORED / name).frame)


@pytest.mark.parametrize(("name", "ids"), IDS.items())
def test_the_first_tokenizers_unpickle_and_give_their_ids(name, ids):
    for tokenizer in (unpickled(f"{name}-tokenizer"), vf.Tokenizer(unpickled(name))):
        assert tokenizer.encode("the cat <bos>") == ids
        assert "the" in tokenizer.decode(ids)


@pytest.mark.parametrize("name", ["harris-tokenizer", "values-0.3"])
def test_an_old_pickle_opens_before_anything_is_imported(name):
    script = "import pickle, sys; pickle.load(sys.stdin.buffer)"
    data = (STORED / f"pickles/{name}.pickle").read_bytes()
    subprocess.run([sys.executable, "-c", script], input=data, check=True)


def test_the_values_of_0_2():
    found = Naming((STORED / "pickles/values-0.2.pickle").read_bytes()).load()
    counts = found["counts"]
    assert counts.frame.select("text", "count").rows() == [(" ", 2), ("the", 2), ("cat", 1)]
    assert counts.settings["documents"] and vf.build(counts).token_to_id == found["token_to_id"]
    assert found["mix"].frame["weighted"].to_list() == [3, 2, 1]
    assert found["groups"].groups.equals(vf.load_counts(STORED / "groups/counted.parquet").groups)
    assert all(found[name] == vf.load(STORED / name) for name in ("bpe", "grow"))
    assert found["tokenizer"].encode("the cat") == [286, 116, 256, 283, 97, 116]


@pytest.fixture(params=["v1/pickles/{}-0.3", "v2/pickles/{}", "pickled again"])
def sample(request):
    def load(name):
        if request.param == "pickled again":
            return pickle.loads(pickle.dumps(unpickled(f"{name}-0.3")))
        return pickle.loads((STORED.parent / f"{request.param.format(name)}.pickle").read_bytes())

    return load


def test_the_values_of_0_3(sample):
    found = sample("values")
    for name, vocabulary in found["vocabularies"].items():
        assert vocabulary == vf.load(STORED / name), name
    for name, tokenizer in found["tokenizers"].items():
        if ids := EXPECTED["ids"][name]:
            assert tokenizer.encode(EXPECTED["text"]) == ids, name
    for name, counts in found["counts"].items():
        totals = {"types": len(counts.frame), "tokens": counts.frame["count"].sum()}
        assert totals | {"corpus_id": counts.corpus_id} == EXPECTED["counts"][name]
    for name, path in {"mix": "mix", "groups": "groups/counted.parquet"}.items():
        counts, saved = found["counts"][name], vf.load_counts(STORED / path)
        assert counts.settings == saved.settings and counts.frame.equals(saved.frame)
    assert counts.groups.equals(saved.groups) and counts.manifest.equals(saved.manifest)
    frequency = vf.load(STORED / "frequency")
    assert found["token_to_id"] == frequency.token_to_id
    assert found["id_to_token"] == frequency.id_to_token
    with pytest.raises(TypeError, match="read-only"):
        found["token_to_id"]["new"] = 1


@pytest.mark.peer
def test_the_vectorizers_of_0_3(sample):
    found = sample("vectorizers")
    assert list(found["columns"]) == EXPECTED["features"]["default"]
    for name, vectorizer in found["vectorizers"].items():
        if name in EXPECTED["rows"]:
            row = vectorizer.transform([EXPECTED["text"]]).toarray()[0]
            assert row.tolist() == EXPECTED["rows"][name]
        features = vectorizer.fit(EXPECTED["documents"]).get_feature_names_out()
        assert features.tolist() == EXPECTED["features"][name]


@pytest.mark.parametrize("name", ["values", pytest.param("vectorizers", marks=pytest.mark.peer)])
def test_a_new_pickle_names_one_module(name):
    unpickler = Naming(pickle.dumps(unpickled(f"{name}-0.3")))
    unpickler.load()
    assert unpickler.modules == {"vocabframe.stored"}


def test_a_pickle_of_a_later_release_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("vocabframe.stored.PICKLE_VERSION", 99)
        data = pickle.dumps(vf.load(STORED / "frequency"))
    with pytest.raises(vf.ArtifactError, match="pickled by a later release"):
        pickle.loads(data)


def test_groups_of_floats_that_0_2_named_with_a_fraction(monkeypatch):
    monkeypatch.chdir(STORED / "float-groups")
    old, new = vf.load("result"), vf.count("corpus.parquet", by="s")
    assert set(old.groups["group"]) == {"1.0", "2.5", "5.0"}
    assert vf.verify("result", "corpus.parquet").ok
    assert vf.keywords(old, 5).equals(vf.keywords(new, "5.0"))
