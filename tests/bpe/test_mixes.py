import gzip
from functools import partial

import polars as pl
import pytest
from support import CORPUS, FIXTURES, contents, quietly, words, write

import vocabframe as vf

METHODS = {
    "build": {"max_size": 300, "min_count": 2},
    "bpe": {"max_size": 500, "min_count": 1, "learn_from": 2000},
    "harris": {"segments": 150, "min_count": 1},
}


@pytest.fixture
def parts(tmp_path):
    write(tmp_path, {"a.txt": words(1, 3000), "b.txt": words(2, 1000).upper() + " b c b"})
    return [tmp_path / "a.txt", tmp_path / "b.txt"]


@pytest.fixture
def tiny(tmp_path):
    write(tmp_path, {"en.txt": "the the the chat", "fr.txt": "le le chat"})
    return ("build", "en.txt", "fr.txt", "--drop-kind", "space")


def test_a_case_worked_by_hand(cli, tiny):
    result = cli(*tiny, "--weights", "0.5,1.5", "--max-size", 6, "--json")
    vocabulary = vf.load("output")
    rows = [("le", 2, 6), ("chat", 2, 4), ("the", 3, 3)]
    assert vocabulary.frame[4:].select("text", "count", "weighted").rows() == rows[:2]
    assert vocabulary.counts.frame.select("text", "count", "weighted").rows() == rows
    assert vocabulary.header["config"]["weights"] == [1, 3]
    assert (vocabulary.header["total_tokens"], vocabulary.header["excluded_tokens"]) == (7, 3)
    shares = [(part["share"], part["weighted_share"]) for part in result.json["parts"]]
    assert shares == [(13 / 21, 13 / 37), (8 / 21, 24 / 37)]
    assert "6 weighted times against 4" in vf.explain(vocabulary, "le", "chat").text
    facts = vf.explain(vocabulary, "the").facts
    assert (facts["cut_by"], facts["weighted"], facts["weights"]) == ("max_size", 3, [1, 3])
    assert vf.sizes(vocabulary, at=5)["coverage"].item() == 6 / 13


@pytest.mark.parametrize("method", METHODS)
def test_a_weight_chooses_as_repeating_the_source_does(parts, tmp_path, method):
    learn, (a, b) = getattr(vf, method), parts
    with quietly():
        mixed = learn(parts, weights=[0.5, 1.5], out=tmp_path / "out", **METHODS[method])
        repeated, plain = (learn(each, **METHODS[method]) for each in ([a, b, b, b], parts))
    assert mixed.frame.select("text", "weighted").rows() == repeated.frame["text", "count"].rows()
    assert mixed.id_to_token != plain.id_to_token
    encoded = vf.Tokenizer(mixed).encode_batch([a.read_bytes(), b.read_bytes()], bos=False)
    used = pl.Series(encoded[0] + encoded[1]).value_counts().rows()
    assert {row for row in used if row[0] != 1} == set(
        mixed.frame.filter(pl.col("count") > 0)["id", "count"].rows()
    )
    assert vf.load(tmp_path / "out") == mixed
    assert vf.verify(tmp_path / "out", parts)
    assert vf.explain(mixed, "b").facts["weights"] == [1, 3]


STORED = FIXTURES / "formats/v1"
LEARNERS = {
    "bpe": vf.bpe,
    "superwords": partial(vf.bpe, superwords=500),
    "guided": vf.harris,
    "classic": partial(vf.harris, method="classic"),
    "unigram": vf.unigram,
    "wordpiece": vf.wordpiece,
    "retrain": partial(vf.retrain, STORED / "bpe", max_size=5000),
    **{
        f"grow {n}": partial(vf.grow, STORED / n, add=3000) for n in ("bpe", "unigram", "wordpiece")
    },
}


@pytest.mark.parametrize("mix", [{"weights": [1, 3]}, {"balance": 0}], ids=str)
@pytest.mark.parametrize("name", LEARNERS)
def test_text_seen_once_in_a_heavy_part_becomes_no_token(tmp_path, name, mix):
    light = (CORPUS / "harbour.txt").read_text("utf-8") + " a fjx and a fjx"
    write(tmp_path, {"light.txt": light, "heavy.txt": "the password is zqxjkvw and the kqw, a kqw"})
    parts = [tmp_path / "light.txt", tmp_path / "heavy.txt"]
    with quietly():
        texts = LEARNERS[name](parts, out=tmp_path / "out", **mix).frame["text"]
    assert texts.filter(texts.str.contains("zq|qx|xj|jk|kv|vw")).to_list() == []
    assert texts.str.contains("kq|qw").any()  # which the heavy part has twice
    assert name == "guided" or texts.str.contains("fj|jx").any()  # and this the light one
    assert vf.verify(tmp_path / "out", parts)


def test_a_mix_whose_min_count_was_of_its_weights_still_verifies():
    old = vf.load(STORED / "mixed-bpe")
    assert " zqxjkvw" in old and vf.verify(STORED / "mixed-bpe").problems == ()


def test_counts_files_spilling_and_shards_give_the_same_mix(cli, parts, tmp_path):
    for name in "ab":
        cli("count", f"{name}.txt", "--documents", "--out", f"{name}.parquet")
    ways = {
        "plain": ("a.txt", "b.txt", "--weights", "1/3,1"),
        "spilled": ("a.txt", "b.txt", "--weights", "0.1,0.3", "--memory-limit", "50kB"),
        "sharded": ("a.txt", "b.txt", "--weights", "2,6", "--work-dir", "work"),
        "counted": ("--counts", "a.parquet", "b.parquet", "--weights", "1, 3"),
        "again": ("--counts", "plain/counts.parquet"),
    }
    for name, way in ways.items():
        assert cli("build", *way, "--documents", "--out", name).status == 0
        expected = contents(tmp_path / "plain")["vocabulary.json"]
        assert contents(tmp_path / name)["vocabulary.json"] == expected
    assert "a mix already" in cli("build", "--counts", "plain/counts.parquet", "a.parquet").err


@pytest.mark.parametrize(("power", "weights"), [(0, [1, 16]), (0.5, [1, 4]), (1, [1, 1])])
def test_a_balance_goes_by_the_size_of_the_text(cli, tmp_path, power, weights):
    write(tmp_path, {"a.txt.gz": gzip.compress(b"aaa " * 160), "b.txt": "b " * 20})
    assert cli("build", "a.txt.gz", "b.txt", "--balance", power).status == 0
    config = vf.load("output").header["config"]
    assert (config["weights"], config["balance"]) == (weights, power)
    assert vf.verify("output", [tmp_path / "a.txt.gz", tmp_path / "b.txt"])


def test_verify_sees_a_source_in_another_part(tmp_path):
    a, b, c = (write(tmp_path, {name: name}) / name for name in "abc")
    vf.build([[a, b], c], weights=[1, 2], out=tmp_path / "out")
    assert vf.verify(tmp_path / "out", [[a, b], c])
    with pytest.raises(vf.ConfigError, match="a mix of 2 parts"):
        vf.verify(tmp_path / "out", [a, b, c])
    assert "weighted counts" in vf.verify(tmp_path / "out", [a, [b, c]]).problems[0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        *(
            (("--weights", f"1,{w}"), "above 0")
            for w in ("0", "-1", "x", "", "nan", "1/0", "1e999")
        ),
        (("--weights", "1,2,3"), "2 parts and 3 weights"),
        (("--weights", "1,1e-30"), "past 2^63"),
        (("--balance", "1.5"), "from 0 to 1"),
        (("--balance", "0.5", "--weights", "1,2"), "not both"),
        (("--balance", "0.5", "--drop-kind", "word"), "en.txt has no tokens"),
    ],
)
def test_bad_mixes(cli, tiny, flags, message):
    result = cli(*tiny, *flags)
    assert result.status == 1 and message in result.err


def test_a_lone_folder_is_no_mix(cli, tiny):
    assert "two or more parts" in cli("build", ".", "--balance", "0.5").err
