import json
import random
import re
import shutil
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from formats.llama import llama_ids
from support import CORPUS, FIXTURES, TEXTBOOK, contents, quietly, words, write
from tokenizers import Tokenizer

import vocabframe as vf
from vocabframe import native
from vocabframe.formats.formats import load_tokenizer
from vocabframe.learners import sampling
from vocabframe.tokenizer.pieces import pieces

ODD = "It's  1234567 or ½², isn't\r\n\n  it?\tIt's\u00a0 山、山。<bos> 𝐀 🫠 x\n"
TEXTS = [*(path.read_text("utf-8") for path in sorted(CORPUS.iterdir())), words(1, 3000, 60), ODD]


def bpe(texts, **options):
    with quietly():
        return vf.bpe(iter(texts), **TEXTBOOK | {"max_size": 700, "superwords": 200} | options)


def stage(vocabulary, name):
    return vocabulary.frame.filter(stage=name)["text"].to_list()


def by_tokenizers(folder, texts):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.encode_special_tokens = True
    return [each.ids for each in tokenizer.encode_batch(texts, add_special_tokens=False)]


def uses(folder, texts):
    used = Counter(id for ids in by_tokenizers(folder, texts) for id in ids)
    return [used[id] for id in range(len(vf.load(folder)))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    bpe(TEXTS, out=(folder := tmp_path_factory.mktemp("superwords")))
    return folder


def test_a_case_worked_by_hand():
    vocabulary = bpe(["a b c\n", "a b c\n", "a b 12"], max_size=262, superwords=3)
    assert stage(vocabulary, "subword") == [" b", " c"]
    assert stage(vocabulary, "superword") == ["a b", "a b c", "12"]
    assert vocabulary.frame["pair_count"][256:-1].to_list() == [3, 2, 3, 2, 1]
    assert vocabulary.frame["count"][256:-1].to_list() == [0, 0, 1, 2, 1]


def test_the_first_stage_is_plain_bpe():
    plain = bpe(TEXTS[-2:-1], superwords=None, split="words", max_size=300)
    early = stage(bpe(TEXTS[-2:-1], max_size=400, superwords=100), "subword")
    assert early == plain.frame["text"][256:-1].to_list()
    assert "stage" not in plain.frame.columns and "superwords" not in plain.header["config"]


def test_each_later_merge_is_the_commonest_pair_that_is_allowed():
    lines = words(3, 600, 12).splitlines()
    entries = bpe(lines, max_size=330, superwords=60).frame
    texts = [bytes.fromhex(data) for data in entries["bytes"]]
    rows = [list(line.encode()) for line in lines]
    for merge in entries.filter(slab="merge").iter_rows(named=True):
        if merge["stage"] == "superword":
            pairs = Counter(pair for row in rows for pair in pairwise(row))
            most = max(n for (a, b), n in pairs.items() if len((texts[a] + texts[b]).split()) <= 4)
            assert pairs[merge["left"], merge["right"]] == merge["pair_count"] == most
        for row in rows:
            for at in range(len(row)):
                if row[at : at + 2] == [merge["left"], merge["right"]]:
                    row[at : at + 2] = [merge["id"]]


def test_boilerplate_is_not_learned_by_heart():
    text = "all rights in this work are kept by us\nsee 2024 notes\n" + "山川、日月、" * 9 + "\n"
    learned = bpe([text * 50], max_size=420, superwords=120).frame.filter(slab="merge")
    tokens = [bytes.fromhex(data) for data in learned["bytes"]]
    assert max(len(token.split()) for token in tokens) == 4 and max(map(len, tokens)) <= 64
    assert not any(re.search(rb"\n.|\d\D|\D\d", token) for token in tokens)


def test_line_ends_join_their_text_last(folder):
    late = stage(vf.load(folder), "superword")
    assert [n for n, text in enumerate(late) if "\n" in text] == [196, 197, 198, 199]


@pytest.mark.parametrize(
    "options", [{}, {"split": "gpt4"}, {"digits": 1}, {"learn_from": 3000}, {"learn_from": 1}]
)
def test_counts_are_the_uses_in_the_corpus(tmp_path, options):
    vocabulary = bpe(TEXTS, out=tmp_path, **options)
    assert vocabulary.frame["count"].to_list() == uses(tmp_path, TEXTS)
    assert vf.verify(tmp_path).problems == ()


def test_a_mix_has_true_counts_and_weighted_ones(tmp_path):
    write(tmp_path, {"a.txt": TEXTS[0], "b.txt": TEXTS[1]})
    a, b, out = (tmp_path / name for name in ("a.txt", "b.txt", "out"))
    options = {"max_size": 400, "superwords": 50, "min_count": 1}
    mixed = vf.bpe([a, b], weights=[1, 2], out=out, **options)
    assert mixed.frame["count"].to_list() == uses(out, TEXTS[:2])
    repeated = vf.bpe(iter([TEXTS[0], TEXTS[1], TEXTS[1]]), **options)
    assert mixed.frame["text", "weighted"].rows() == repeated.frame["text", "count"].rows()


def test_the_twins_learn_the_same(folder, monkeypatch):
    monkeypatch.setenv(native.SWITCH, "1")
    assert bpe(TEXTS) == vf.load(folder)


def test_the_sample_is_even_and_favours_no_repeated_line():
    lines = [f"{a}{b}{c}" for a in "abcd" for b in "efghijklmn" for c in "opqrstuvwx"]
    counts = bpe([*lines, *["zzz"] * 50]).counts
    texts, sample = sampling.evenly(counts, 305)
    assert sample == {"one_in": 4, "bytes": 303, "of_bytes": 1203}
    weights = Counter()
    for text, weight in texts["text", "weight"].rows():
        weights[text[0]] += weight
    assert weights == {"a": 100, "b": 100, "c": 100, "d": 100, "z": 50}


def test_a_line_beyond_the_limit_is_sampled_in_parts_and_told_of(cli, tmp_path):
    write(tmp_path, {"a.txt": words(1, 20_000, 60).replace("\n", " ")})
    said = cli("bpe", "a.txt", "--max-size", 340, "--superwords", 20, "--learn-from", "20kB").out
    sample = vf.load("output").header["sample"]
    assert 10_000 < sample["bytes"] <= 20_000
    assert sample["of_bytes"] == (tmp_path / "a.txt").stat().st_size
    assert "of distinct phrases out of that stage" in said and "the last 20 could cross" in said


def test_every_way_of_counting_gives_the_same_bytes(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 5000)
    write(tmp_path, {"a.txt": words(1, 9000, 300), "b.txt": words(2, 9000, 300) + ODD})
    learning = ("--max-size", 600, "--superwords", 100, "--learn-from", 9000)
    ways = {
        "plain": ("a.txt", "b.txt"),
        "spilled": ("a.txt", "b.txt", "--memory-limit", "50kB"),
        "sharded": ("a.txt", "b.txt", "--work-dir", "work"),
        "counted": ("--counts", "plain/counts.parquet"),
    }
    for name, way in ways.items():
        assert cli("bpe", *way, *learning, "--out", name).status == 0
        assert contents(tmp_path / name) == contents(tmp_path / "plain")
    assert vf.verify("plain", ["a.txt", "b.txt"]) and not vf.verify("plain", "a.txt")


def test_what_is_refused(cli, folder):
    cli("count", CORPUS, "--split", "words", "--out", "words.parquet")
    assert (
        "is not of pre-tokens as" in cli("bpe", "--counts", "words.parquet", "--superwords", 9).err
    )
    for command in ("bpe", "harris", "unigram"):
        assert "is not of" in cli(command, "--counts", folder).err
    assert "more than the 41 merges" in cli("bpe", CORPUS, "--max-size=300", "--superwords=44").err
    assert "is for superwords" in cli("retrain", folder, CORPUS).err


def test_explain_names_the_stage(folder):
    vocabulary = vf.load(folder)
    token = next(text for text in stage(vocabulary, "superword") if text.count(" ") > 1)
    explained = vf.explain(vocabulary, token)
    stages = [step["stage"] for step in explained.facts["merges"]]
    assert (stages[0], stages[-1]) == ("subword", "superword") and "superword" in explained.text
    assert [piece["text"] for piece in explained.facts["pieces"]] == [token]


def test_sizes_are_those_of_separate_trainings(folder):
    rows = vf.sizes(folder, at=[600, 700]).select("size", "tokens").rows()
    assert rows == [(n, bpe(TEXTS, max_size=n).header["total_tokens"]) for n in (600, 700)]


@pytest.fixture(scope="module")
def long_text():
    """Lines, and then one that must be cut within."""
    shuffled = random.Random(0).choices(re.split("( )", " ".join(TEXTS)), k=9000)
    return "".join(shuffled) + words(5, 40_000, 60).replace("\n", " ") + "🫠"


@pytest.mark.parametrize("twin", ["0", "1"])
def test_encoding_and_auditing_in_parts_give_the_tokens_of_the_whole(
    cli, tmp_path, monkeypatch, folder, long_text, twin
):
    monkeypatch.setenv(native.SWITCH, twin)
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 30_000)
    write(tmp_path, {"a.txt": long_text})
    (expected,) = by_tokenizers(folder, [long_text])
    for tokenizer in (folder, folder / "tokenizer.json"):
        assert cli("encode", tokenizer, "a.txt", "--out", "t.bin").status == 0
        assert np.fromfile("t.bin", np.uint16)[1:].tolist() == expected
    assert vf.audit(folder, "a.txt").facts["tokens"] == len(expected)


def test_a_file_is_never_held_whole(cli, tmp_path, monkeypatch, folder):
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 2000)
    write(tmp_path, {"a.txt": words(1, 3000), "b.txt": " ".join(TEXTS[0].split() * 30)})
    rest = ("a.txt", "b.txt", "--max-record-size", 5000)
    assert cli("encode", folder, *rest, "--out", "t.bin").status == 0
    assert cli("audit", folder, *rest).status == 0
    assert cli("grow", folder, *rest, "--add", 5).status == 0


def test_a_long_line_is_cut_only_where_no_token_could_lie(folder):
    line, spec = words(5, 3000, 60).replace("\n", " "), load_tokenizer(folder)
    parts = list(pieces(spec, line, 50))
    assert len(parts) > 50
    assert [id for ids in by_tokenizers(folder, parts) for id in ids] == spec.encode(line)


def test_growing_and_trimming_keep_exact_counts(tmp_path, folder, long_text):
    texts = [long_text.replace("<bos>", ""), words(7, 3000)]
    grown = vf.grow(folder, iter(texts), add=50, out=tmp_path / "grown")
    assert grown.frame["count"].to_list() == uses(tmp_path / "grown", texts)
    assert grown.counts.total_types < 6000  # words, and not lines
    trimmed = vf.trim(folder, iter(texts[:1]), out=tmp_path / "trimmed")
    assert trimmed.frame["count"].to_list() == uses(tmp_path / "trimmed", texts[:1])


@pytest.mark.peer
def test_tiktoken_gives_the_same_ids(tmp_path, monkeypatch, folder, long_text):
    from tiktoken import Encoding, load

    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    vf.export(folder, format="tiktoken", out=(out := tmp_path / "t.tiktoken"))
    about = json.loads(out.with_suffix(".tiktoken.json").read_bytes())
    theirs = Encoding("ours", mergeable_ranks=load.load_tiktoken_bpe(str(out)), **about)
    assert [theirs.encode_ordinary(long_text)] == by_tokenizers(folder, [long_text])


@pytest.mark.peer
@pytest.mark.skipif(not shutil.which("llama-tokenize"), reason="llama.cpp is not installed")
def test_llama_cpp_gives_the_same_ids(tmp_path):
    numbers = " ".join(f"{7**n}½{n} ٣{n**3}\n\n " for n in range(40))
    texts = [text.replace("<bos>", "") for text in (*TEXTS, numbers)]
    bpe(texts, max_size=900, out=tmp_path)
    vf.export(tmp_path, format="gguf", out=(out := tmp_path / "t.gguf"))
    (expected,) = by_tokenizers(tmp_path, ["".join(texts)])
    assert llama_ids(out, "".join(texts)) == expected
    assert vf.encode(out, "".join(texts), bos=False) == expected


def test_digits_from_the_left_are_refused_for_llama_cpp(tmp_path):
    with pytest.raises(vf.VocabframeError, match="leave out split"):
        vf.export(bpe(TEXTS, split="gpt4"), format="gguf", out=tmp_path / "t.gguf")


def test_the_stored_sample_verifies():
    assert vf.verify(FIXTURES / "formats/v1/superwords").problems == ()
