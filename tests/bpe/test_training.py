import json
import random
from collections import Counter

import pytest
from support import CORPUS, FIXTURES, TEXTBOOK, contents, quietly, words, write
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

import vocabframe as vf
from vocabframe import native

TEXTS = [*(path.read_text("utf-8") for path in sorted(CORPUS.iterdir())), words(1, 3000)]


def bpe(texts, **options):
    with quietly():
        return vf.bpe(iter(texts), **TEXTBOOK | options)


def merges(vocabulary):
    rows = vocabulary.frame.filter(slab="merge").select("left", "right", "pair_count").rows()
    return [(vocabulary.id_to_token[a], vocabulary.id_to_token[b], n) for a, b, n in rows]


def uses(vocabulary, texts):
    """By ID, how often tokenizers gives it."""
    encoded = vf.Tokenizer(vocabulary).encode_batch(texts, bos=False)
    used = Counter(id for ids in encoded for id in ids)
    return [used[id] for id in range(len(vocabulary))]


def test_a_case_worked_by_hand():
    with pytest.warns(vf.VocabframeWarning, match="only 262 of the 32,000 entries"):
        vocabulary = vf.bpe(iter(["low low lower"]), **TEXTBOOK)
    assert merges(vocabulary) == [
        *[("l", "o", 3), ("lo", "w", 3), (" ", "low", 2), ("e", "r", 1), (" low", "er", 1)]
    ]
    frame = vocabulary.frame
    assert frame["bytes"][:256].to_list() == [f"{byte:02x}" for byte in range(256)]
    assert frame["count"][256:].to_list() == [0, 1, 1, 0, 1, 0]
    assert frame.row(-1)[:5] == (261, "<bos>", 0, None, True)


@pytest.mark.parametrize("twin", ["0", "1"])
def test_under_gpt2s_rule_the_merges_are_bpetrainers(tmp_path, monkeypatch, twin):
    monkeypatch.setenv(native.SWITCH, twin)
    texts = [*TEXTS, "\0\x7f\u00ad\u00a0 \t\n" * 3]  # bytes that it numbers out of their order
    theirs = Tokenizer(models.BPE())
    theirs.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=1999, initial_alphabet=alphabet, show_progress=False)
    theirs.train_from_iterator(texts, trainer)
    vf.bpe(iter(texts), split="gpt2", max_size=2000, out=tmp_path, **TEXTBOOK)
    ours = json.loads((tmp_path / "tokenizer.json").read_bytes())
    assert ours["model"]["merges"] == json.loads(theirs.to_str())["model"]["merges"]


@pytest.mark.parametrize(
    "options", [{}, {"split": "gpt4"}, {"digits": 1}, {"learn_from": 900}, {"learn_from": 1}]
)
def test_counts_are_the_uses_in_the_corpus(options):
    vocabulary = bpe(TEXTS, max_size=700, **options)
    assert vocabulary.frame["count"].to_list() == uses(vocabulary, TEXTS)
    data = random.Random(0).randbytes(300) + TEXTS[0].encode()
    assert vf.Tokenizer(vocabulary).decode_bytes(vf.encode(vocabulary, data)) == data


def test_pairs_that_were_forgotten_come_back_if_markers_hold_up_the_common_words():
    common = [a + b for a in "abcdefghijklmnopqrst" for b in "abcdefghijklmnopqrst"]
    made = bpe([*common * 9, "xyz"], reserved=common, max_size=257 + len(common) + 2)
    assert merges(made) == [("x", "y", 1), ("xy", "z", 1)]


def test_limits_on_a_merge():
    assert [n for *_, n in merges(bpe(["low low lower"], min_count=2))] == [3, 3, 2]
    short = bpe(["low low lower"], max_token_length=2)
    assert merges(short) == [("l", "o", 3), ("e", "r", 1)]


def test_parts_of_characters_are_shown_as_bytes():
    vocabulary = bpe(["山 山"])
    assert vocabulary.frame["text"][256:-1].to_list() == ["<0xB1><0xB1>", "山", " 山"]
    assert vf.explain(vocabulary, "<0xB1><0xB1>").facts["merge"] == 1


def test_learn_from_leaves_out_the_rarest_and_says_so(cli, tmp_path):
    write(tmp_path, {"a.txt": "aa\naa\naa\nbb\nbb\ncc\ndd\n" + "z" * 50})
    result = cli("bpe", "a.txt", "--learn-from", 5)
    assert "left out 3 distinct pre-tokens (54 bytes), each with a count of 1 or less" in result.out
    vocabulary = vf.load("output")
    assert merges(vocabulary) == [("a", "a", 3), ("b", "b", 2)]
    assert vocabulary.header["left_out"] == {"types": 3, "tokens": 3, "bytes": 54, "count": 1}
    assert vf.verify("output", "a.txt")


def test_the_last_count_is_thinned_over_the_whole_alphabet():
    texts = [first + second for first in "abyz" for second in "cdefghij"]
    kept = Counter(left for left, *_ in merges(bpe(texts, learn_from=16)))
    assert kept == {"a": 2, "b": 2, "y": 2, "z": 2}


def test_what_cannot_fit_is_refused_before_counting(cli, tmp_path):
    write(tmp_path, {"a.txt": b"\xff" * 12_000_000})  # which would be refused if it were read
    result = cli("bpe", "a.txt", "--memory-limit", "400MB")
    assert result.status == 1
    assert "Pass --memory-limit 600MB" in result.err and "--learn-from 6MB" in result.err
    assert "UTF" in cli("bpe", "a.txt", "--memory-limit", "400MB", "--learn-from", "6MB").err


def test_a_very_long_token_is_told_of_and_pads_no_other_row(cli, tmp_path):
    write(tmp_path, {"a.txt": "a" * 2**15})
    assert "16,384 bytes; --max-token-length" in cli("bpe", "a.txt").err
    assert (tmp_path / "output/vocabulary.txt").stat().st_size < 400_000


def test_every_way_of_counting_gives_the_same_bytes(cli, tmp_path):
    write(tmp_path, {"a.txt": words(1, 9000), "b.txt": words(2, 9000) + "12345"})
    rule, learning = ("--split", "gpt4", "--digits", 2), ("--max-size", 600, "--learn-from", 9000)
    for name in "ab":
        cli("count", f"{name}.txt", *rule, "--out", f"{name}.parquet")
    ways = {
        "plain": ("a.txt", "b.txt", *rule),
        "spilled": ("a.txt", "b.txt", *rule, "--memory-limit", "50kB"),
        "sharded": ("a.txt", "b.txt", *rule, "--work-dir", "work"),
        "counted": ("--counts", "a.parquet", "b.parquet"),
    }
    for name, way in ways.items():
        assert cli("bpe", *way, *learning, "--out", name).status == 0
        for file in ("vocabulary.json", "tokenizer.json"):
            assert contents(tmp_path / name)[file] == contents(tmp_path / "plain")[file]


@pytest.mark.parametrize("method", ["bpe", "harris"])
def test_counts_keep_their_rule(cli, tmp_path, method):
    write(tmp_path, {"a.txt": "12345 " * 9})
    cli("count", "a.txt", "--digits", 2, "--out", "digits.parquet")
    cli("count", "a.txt", "--out", "words.parquet")
    assert cli(method, "--counts", "digits.parquet").status == 0
    vocabulary = vf.load("output")
    pieces = [vocabulary.id_to_token[id] for id in vf.encode("output", "12345", bos=False)]
    assert pieces == ["12", "34", "5"]
    assert vf.verify("output", "a.txt")
    assert "digits 2 and 3" in cli(method, "--counts", "digits.parquet", "--digits", 3).err
    assert "not of pre-tokens" in cli(method, "--counts", "words.parquet").err
    assert "Give one of" in cli(method, "a.txt", "--counts", "digits.parquet").err
    assert "without --split" in cli("build", "--counts", "digits.parquet").err
    assert "lowercase" in cli("count", "a.txt", "--split", "gpt2", "--lowercase").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_size": 257, "eos_token": "<eos>"}, "max_size=259 or more"),
        ({"min_count": 0}, "min_count is 0"),
        ({"max_token_length": 0}, "max_token_length is 0"),
        ({"learn_from": "1TB"}, "500MB or less"),
        ({"lowercase": True}, "unknown key 'lowercase'"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(vf.ConfigError, match=message):
        vf.bpe(CORPUS, **options)


def test_an_empty_corpus_gives_the_bytes():
    assert len(bpe([""])) == 257


def test_explain_gives_each_merge_with_its_rank_and_count():
    explained = vf.explain(bpe(["low low lower"]), "slower")
    steps = [(step["rank"], step["count"], step["pieces"]) for step in explained.facts["merges"]]
    assert steps == [
        (1, 3, ["s", "lo", "w", "e", "r"]),
        (2, 3, ["s", "low", "e", "r"]),
        (4, 1, ["s", "low", "er"]),
    ]
    assert '"slower" is s + low + er (IDs 115, 257, 259)' in explained.text


def test_explain_ends_where_the_tokenizer_does():
    vocabulary = bpe(TEXTS, max_size=700, split="gpt4")
    for text in (TEXTS[2][:300], "aaaaaaa", "\n"):
        pieces = vf.explain(vocabulary, text).facts["pieces"]
        assert [piece["id"] for piece in pieces] == vf.encode(vocabulary, text, bos=False)


def test_sizes_are_those_of_separate_trainings():
    def row(size):
        tokens = sum(uses(bpe(TEXTS, max_size=size, eos_token="<eos>"), TEXTS))
        return size, size - 258, tokens, len("".join(TEXTS).encode()) / tokens

    vocabulary = bpe(TEXTS, max_size=500, eos_token="<eos>")
    assert vf.sizes(vocabulary).rows() == [row(500)]
    assert vf.sizes(vocabulary, at=[258, 400, 600]).rows() == [row(258), row(400), row(600)]


@pytest.mark.parametrize("name", ["bpe", "mix"])
def test_stored_samples_verify(name):
    assert vf.verify(FIXTURES / "formats/v1" / name).problems == ()
    assert "the" in vf.decode(
        FIXTURES / "formats/v1" / name, vf.encode(FIXTURES / "formats/v1" / name, "the")
    )


def test_harris_names_the_limit_that_its_search_needs():
    draw = random.Random(0)
    texts = ["".join(draw.choices("abcdefgh", k=200)) for _ in range(8000)]
    with pytest.raises(vf.ConfigError, match=r"the segments does not fit .* memory_limit=.\d+MB"):
        vf.harris(iter(texts), memory_limit="400MB")
