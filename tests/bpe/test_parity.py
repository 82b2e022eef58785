import json
import re
from collections import Counter
from itertools import pairwise

import polars as pl
import pytest
from support import FIXTURES, TEXTBOOK, contents, quietly, words, write
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

import vocabframe as vf
from vocabframe import native
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, spell

SCRIPTS = {"a": "abcdéfghiж", "b": "абвгдеёжзи", "c": "abcd山川日月火水"}
SOURCES = ("a.txt", "b.txt", "c.txt")
PARITY = [word for name in SCRIPTS for word in ("--parity", f"dev/{name}")]


def text(name, seed, number):
    return words(seed, number, 900).translate(str.maketrans(SCRIPTS["a"], SCRIPTS[name]))


TRAIN = {
    name: text(name, 1 + n, size)
    for n, (name, size) in enumerate(zip("abc", (900, 200, 300), strict=True))
}
DEV = {name: text(name, 0, 100) for name in SCRIPTS}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {f"{name}.txt": content for name, content in TRAIN.items()})
    write(tmp_path, {f"dev/{name}": content for name, content in DEV.items()})


def bpe(**options):
    parity = [f"dev/{name}" for name in SCRIPTS]
    usual = {"parity": parity, "max_size": 377, "split": "words", "out": "out", **TEXTBOOK}
    return vf.bpe(list(SOURCES), **usual | options)


def textbook(ties_by_spelling):
    """(language, left, right) of 120 merges."""

    def opened(texts):
        found = {name: re.findall(" ?[^ \n]+", content) for name, content in texts.items()}
        return {name: [list(spell(w.encode())) for w in each] for name, each in found.items()}

    train, dev, tokens = opened(TRAIN), opened(DEV), sorted(BYTE_OF_CHARACTER)
    for _ in range(120):
        dearest = max(dev, key=lambda name: sum(map(len, dev[name])))
        pairs = Counter(pair for word in train[dearest] for pair in pairwise(word))
        tied = [pair for pair, count in pairs.items() if count == max(pairs.values())]
        best = max(tied) if ties_by_spelling else min(tied, key=lambda p: [*map(tokens.index, p)])
        tokens.append("".join(best))
        for word in (word for each in (*train.values(), *dev.values()) for word in each):
            for at in range(len(word)):
                if tuple(word[at : at + 2]) == best:
                    word[at : at + 2] = tokens[-1:]
        yield dearest, *best


@pytest.mark.parametrize("twin", ["0", "1"])
def test_the_merges_are_the_textbooks(tmp_path, monkeypatch, twin):
    monkeypatch.setenv(native.SWITCH, twin)
    languages = bpe().frame["language"].drop_nulls()
    merges = json.loads((tmp_path / "out/tokenizer.json").read_bytes())["model"]["merges"]
    ours = [(language, *pair) for language, pair in zip(languages, merges, strict=True)]
    assert ours == list(textbook(ties_by_spelling=False))


@pytest.mark.skipif(not hasattr(trainers, "ParityBpeTrainer"), reason="tokenizers is older")
def test_tokenizers_trainer_differs_only_in_its_ties():
    theirs = Tokenizer(models.BPE())
    theirs.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    lines = ([content.splitlines() for content in each.values()] for each in (TRAIN, DEV))
    trainers.ParityBpeTrainer(120, show_progress=False).train_from_iterator(theirs, *lines)
    expected = [pair for _, *pair in textbook(ties_by_spelling=True)]
    assert json.loads(theirs.to_str())["model"]["merges"] == expected


@pytest.mark.parametrize("options", [{}, {"learn_from": 1800}, {"split": "gpt4"}])
def test_counts_and_costs_are_those_of_encoding(options):
    with quietly():
        vocabulary = bpe(**options)
    tokenizer = Tokenizer.from_file("out/tokenizer.json")

    def ids(texts):
        encoded = tokenizer.encode_batch(texts, add_special_tokens=False)
        return [id for each in encoded for id in each.ids]

    used = Counter(ids(list(TRAIN.values())))
    assert vocabulary.frame["count"].to_list() == [used[id] for id in range(len(vocabulary))]
    costs = {each["language"]: each["tokens"] for each in vocabulary.header["languages"]}
    assert costs == {name: len(ids(content.splitlines())) for name, content in DEV.items()}
    assert ("left_out" in vocabulary.header) == ("learn_from" in options)
    assert vf.verify("out", list(SOURCES)).problems == ()


def test_the_summary_and_explain_name_the_languages(cli):
    said = cli("bpe", *SOURCES, *PARITY, "--max-size", 377).out
    vocabulary = vf.load("output")
    for each in vocabulary.header["languages"]:
        assert re.search(rf"{each['merges']} +{each['tokens']} +1\.0\d\d +{each['language']}", said)
    assert {step["language"] for step in vf.explain(vocabulary, "бв").facts["merges"]} == {"b"}
    part = vocabulary.frame.filter(language="c").filter(pl.col("kind").is_null())["text"][0]
    assert "language c" in " ".join(vf.explain(vocabulary, part).text.split())


def test_every_way_of_counting_gives_the_same_bytes(cli, tmp_path):
    for name in SCRIPTS:
        cli("count", f"{name}.txt", "--digits", 2, "--out", f"{name}.parquet")
    ways = {
        "plain": (*SOURCES, "--digits", 2),
        "spilled": (*SOURCES, "--digits", 2, "--memory-limit", "50kB"),
        "sharded": (*SOURCES, "--digits", 2, "--work-dir", "work"),
        "counted": ("--counts", "a.parquet", "b.parquet", "c.parquet"),
    }
    for name, way in ways.items():
        options = ("--max-size", 320, "--learn-from", 2000, "--out", name)
        assert cli("bpe", *way, *PARITY, *options).status == 0
        assert contents(tmp_path / name) == contents(tmp_path / "plain")


def test_a_language_without_pairs_gives_way_and_is_told_of(tmp_path):
    write(tmp_path, {"b.txt": "аб"})
    with pytest.warns(vf.VocabframeWarning) as told:
        assert len(bpe()) == 377
    assert "no pair was left to merge for b;" in str(told[0].message)


def test_files_in_another_order_than_the_sources_are_told_of():
    with pytest.warns(vf.VocabframeWarning, match="in the order of the sources"):
        bpe(parity=["dev/b", "dev/a", "dev/c"])


def test_files_of_one_name_are_numbered_and_publish_no_folder(tmp_path):
    write(tmp_path, {f"x/{name}/dev": content for name, content in DEV.items()})
    languages = bpe(parity=[tmp_path / "x" / name / "dev" for name in DEV]).header["languages"]
    assert [each["language"] for each in languages] == ["dev (1)", "dev (2)", "dev (3)"]


def test_verify_needs_the_languages_of_this_very_result(tmp_path):
    bpe()
    write(tmp_path, {"dev/a": DEV["c"]})
    assert bpe(out="other").header["config_id"] != vf.load("out").header["config_id"]
    (tmp_path / "other.private/parity.parquet").replace(tmp_path / "out.private/parity.parquet")
    assert "parity.parquet is not the one" in vf.verify("out").problems[0]
    assert vf.verify("other").problems == ("parity.parquet is missing.",)


def test_sizes_are_those_of_separate_trainings():
    rows = vf.sizes(bpe(), at=[300, 400]).select("size", "tokens").rows()
    assert rows == [(n, bpe(max_size=n).header["total_tokens"]) for n in (300, 400)]


@pytest.mark.parametrize(
    ("changed", "line", "message"),
    [
        ({"dev/b": "один\n"}, (*SOURCES, *PARITY), "dev/b has 1 line, and the first file has 10"),
        ({"dev/b": "\n" * 10}, (*SOURCES, *PARITY), "dev/b has no text"),
        ({"dev/b": b"\xff\n"}, (*SOURCES, *PARITY), "dev/b, line 1"),
        ({"b.txt": ""}, (*SOURCES, *PARITY), "b.txt has no text"),
        ({}, (*SOURCES, *PARITY[:4]), "2 distinct files for 3 sources"),
        ({}, (*SOURCES[:1], *PARITY[:2]), "two or more"),
        ({}, (*SOURCES, *PARITY[:4], *PARITY[:2]), "2 distinct files for 3 sources"),
        ({}, (*SOURCES, *PARITY, "--superwords", 5), "cannot be combined with --superwords"),
        ({}, (*SOURCES, *PARITY, "--balance", 0), "cannot be combined with --balance"),
    ],
)
def test_what_is_refused(cli, tmp_path, changed, line, message):
    write(tmp_path, changed)
    result = cli("bpe", *line)
    assert result.status == 1 and message in result.err
    assert not (tmp_path / "output").exists()


def test_the_stored_sample_verifies():
    assert vf.verify(FIXTURES / "formats/v1/parity").problems == ()
