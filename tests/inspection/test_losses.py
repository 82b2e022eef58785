"""`lost_share`: the non-blank characters that are dropped or become unk."""

import random

import pytest
from support import CORPUS, quietly, write
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

import vocabframe as vf

BYTES = sorted(pre_tokenizers.ByteLevel.alphabet())
FALLBACK = [f"<0x{byte:02X}>" for byte in range(256)]


def made(model, splitter=None, normalizer=None):
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = splitter or pre_tokenizers.WhitespaceSplit()
    tokenizer.normalizer = normalizer
    return tokenizer


def numbered(*texts):
    return {text: id for id, text in enumerate(texts)}


def bpe(*more, **options):
    return models.BPE(numbered("?", "a", "b", "ab", *more), [("a", "b")], **options)


def byte_level(*lacking):
    vocab = numbered(*(each for each in BYTES if each not in lacking), "ab")
    return made(models.BPE(vocab, [("a", "b")]), pre_tokenizers.ByteLevel(add_prefix_space=False))


def unigram(*more, fallback=False):
    pieces = [(text, -1.0) for text in ("?", "▁", "a", "b", "ab", *more)]
    return made(models.Unigram(pieces, 0, fallback), pre_tokenizers.Metaspace())


def characters(lacking):
    return lambda word: sum(character in lacking for character in word)


def lost(tokenizer, *texts):
    audit = vf.audit(tokenizer, iter(texts))
    return audit.lost_characters, audit.lost_share


# Each with what it loses of a word. é is C3 A9, ж is D0 B6, and 猫 is E7 8C AB.
FAMILIES = {
    "no unk": (made(bpe()), characters("xéж猫")),
    "unk": (made(bpe(unk_token="?")), characters("xéж猫")),
    "fused unk": (made(bpe(unk_token="?", fuse_unk=True)), characters("xéж猫")),
    "all bytes": (byte_level(), characters("")),
    "some bytes": (byte_level("x", "©", "ç", "«", "Ċ"), characters("xé猫")),
    "fallback": (made(bpe(*FALLBACK, byte_fallback=True)), characters("")),
    "some fallback": (made(bpe(*FALLBACK[:0xC4], byte_fallback=True)), characters("ж猫")),
    "some fallback and unk": (
        made(bpe("<0xE7>", "<0x8C>", "<0xAB>", byte_fallback=True, unk_token="?")),
        characters("xéж"),
    ),
    "no later é": (
        made(models.BPE(numbered("a", "é", "##a"), [], continuing_subword_prefix="##")),
        lambda word: (word[0] not in "aé") + sum(each != "a" for each in word[1:]),
    ),
    "wordpiece": (
        made(models.WordPiece(numbered("[UNK]", "a", "b", "##a", "##b"))),
        lambda word: len(word) * bool(word.strip("ab")),
    ),
    "wordlevel": (
        made(models.WordLevel(numbered("?", "a", "ab"), "?")),
        lambda word: len(word) * (word not in ("a", "ab")),
    ),
    "unigram": (unigram(), characters("xéж猫")),
    "unigram with fallback": (unigram(*FALLBACK, fallback=True), characters("")),
    "a split that removes": (
        made(bpe("é", unk_token="?"), pre_tokenizers.Split(Regex("[éж ]"), "removed")),
        characters("xéж猫"),
    ),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family(name):
    (tokenizer, loses), rng = FAMILIES[name], random.Random(1)
    texts = ["".join(rng.choices("aabbxéж猫  \n\u3000", k=length)) for length in range(60)] * 2
    words = " ".join(texts).split()
    expected = sum(map(loses, words))
    assert lost(tokenizer, *texts) == (expected, expected / len("".join(words)))


def test_what_a_normalizer_changes_or_removes_is_not_lost():
    assert lost(made(bpe(), normalizer=normalizers.BertNormalizer()), "A\u0301\0b x") == (1, 1 / 5)
    letters = pre_tokenizers.Split(Regex(r"\p{L}+"), "removed", invert=True)
    assert lost(made(bpe("é"), letters, normalizers.NFC()), "ae\u0301, b") == (1, 1 / 5)
    assert lost(made(bpe(), normalizer=normalizers.NFKD()), "a한") == (1, 1 / 2)  # three letters


def test_a_frequency_vocabulary_loses_all_that_has_no_id():
    with quietly():
        vocabulary = vf.build(iter(["the café"]), pattern=r"\w+", stop_words=["the"])
    assert lost(vocabulary, "the cafe\u0301, fox!") == (8, 8 / 12)  # all but café
    assert lost(vf.build(iter(["a"]), drop_kind="number"), "a 42\r\na") == (2, 2 / 4)
    assert lost(vf.bpe(CORPUS, max_size=260), "a 猫") == (0, 0)


def test_the_gate_sees_a_source_that_gives_no_token(cli, tmp_path):
    made(bpe()).save("t.json")
    write(tmp_path, {"a.txt": "ab ab ab ba", "b.txt": "жж"})
    audit = ("audit", "t.json", "a.txt", "b.txt", "--max-unknown", 0, "--max-lost")
    passed = cli(*audit, 0.2, "--json").json
    assert (passed["failures"], passed["missing"]) == ([], [{"text": "ж", "count": 2}])
    assert [row["lost_share"] for row in passed["by_source"]] == [0, 1]
    failed = cli(*audit, 0.19)
    assert (failed.status, "20.00%" in failed.out, "lost_share is 0.2" in failed.err) == (1, 1, 1)
    assert "b.txt: lost_share is 1," in cli(*audit, 0.2, "--each-source").err
    assert "drops all of its text" in cli("audit", "t.json", "b.txt").err
    compare = ("compare", "t.json", "--on", "*.txt")
    assert cli(*compare, "--json").json["rows"][0]["lost_share"] == 0.2
    assert "20.00%" in cli(*compare).out


def test_counts_are_exact_up_to_2_to_the_64(cli, tmp_path):
    made(bpe()).save("t.json")
    unigram().save("marked.json")  # which makes two tokens of a letter
    write(tmp_path, {"n.csv": f"text,n\na,{2**63}\nx,{2**62}\nb,1\n"})
    audit = cli("audit", "t.json", "n.csv", "--count-field", "n", "--json").json
    for figures in (audit, audit["by_source"][0]):
        assert (figures["tokens"], figures["lost_characters"]) == (2**63 + 1, 2**62)
    for command in (["audit", "t.json"], ["compare", "t.json", "--on"]):
        assert f"{2**63 + 1:,}" in cli(*command, "n.csv", "--count-field", "n").out
    assert "2^64 tokens" in cli("audit", "marked.json", "n.csv", "--count-field", "n").err
