import json
from collections import Counter
from html import entities
from pathlib import Path
from pydoc_data.topics import topics

import polars as pl
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CORPUS, FIXTURES, quietly, words, write
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

import vocabframe as vf
from vocabframe.text.scripts import scripts_of

LEARNED = "the cat sat the cat the dog"  # the, cat, dog, sat and a space


@pytest.fixture
def corpus(tmp_path):
    return write(tmp_path / "corpus", {"a.txt": "the cat the кот 42", "b.txt": "the fox fox"})


@pytest.fixture
def vocabulary():
    return vf.build(iter([LEARNED]))


def rows(frame, *columns):
    return {key: tuple(rest) for key, *rest in frame.select(frame.columns[0], *columns).rows()}


def test_figures_worked_by_hand(vocabulary, corpus):
    # 6 spaces, the 3, cat 1; unknown: кот, 42, fox, fox. 21 + 11 bytes, 7 words.
    audit = vf.audit(vocabulary, corpus, dim=100, rare_below=3)
    assert (audit.tokens, audit.words, audit.bytes) == (14, 7, 32)
    assert (audit.ordinary_entries, audit.unused_entries, audit.rare_entries) == (5, 2, 1)
    assert (audit.unused_share, audit.rare_share) == (2 / 5, 1 / 5)
    assert (audit.unknown_rate, audit.word_unknown_rate) == (4 / 14, 3 / 7)
    assert (audit.bytes_per_token, audit.tokens_per_word) == (32 / 14, 2)
    assert audit.byte_fallback_rate == 0
    assert (audit.embedding_parameters, audit.unused_parameters) == (900, 200)
    assert audit.rare_parameters == 100
    assert audit.missing.rows() == [("fox", 2), ("42", 1), ("кот", 1)]
    assert audit.entries.filter(count=0, reserved=False)["text"].to_list() == ["dog", "sat"]
    assert audit.corpus_id == vf.count(corpus).corpus_id


def test_by_source_and_by_script_worked_by_hand(vocabulary, corpus):
    audit = vf.audit(vocabulary, corpus)
    columns = ("tokens", "words", "bytes", "unknown_tokens", "unused_share")
    assert list(rows(audit.by_source, *columns).values()) == [
        (9, 4, 21, 2, 0.4),
        (5, 3, 11, 2, 0.6),
    ]
    assert rows(audit.by_script, *columns) == {
        "Latin": (6, 6, 18, 2, 0.5),
        "Common": (7, 0, 8, 1, 0.0),
        "Cyrillic": (1, 1, 6, 1, None),
    }


def test_the_vocabularys_own_scanner_is_used():
    vocabulary = vf.build(iter([LEARNED]), lowercase=True, drop_kind="space")
    audit = vf.audit(vocabulary, iter(["The CAT\r\n"]))
    assert (audit.tokens, audit.bytes, audit.missing.rows()) == (3, 9, [("\n", 1)])


@pytest.mark.parametrize(
    "options", [{}, {"scanner": "whitespace"}, {"scanner": "chars"}, {"pattern": r" ?\w*"}]
)
def test_its_own_corpus_gives_its_own_counts(options):
    with quietly():
        vocabulary = vf.build(CORPUS, max_size=30, **options)
    audit, header = vf.audit(vocabulary, CORPUS), vocabulary.header
    assert audit.entries["count"][4:].equals(vocabulary.frame["count"][4:])
    assert audit.unknown_tokens == header["excluded_tokens"]
    assert (audit.missing_types, audit.unused_share) == (header["excluded_types"], 0)
    assert audit.words == vf.count(CORPUS).frame.filter(kind="word")["count"].sum()


def test_each_source_is_as_if_audited_alone(tmp_path, any_block):
    texts = {f"{n}.txt": words(n, size, 300) for n, size in enumerate([40, 0, 3, 90, 1])}
    texts["2.jsonl"] = '{"text": "a b"}\nbroken\n{"text": ""}\n{"text": "c"}\n'
    write(tmp_path, texts | {".hidden": "x", "3-bad.txt": b"ab \xff"})
    vocabulary = vf.build(iter([words(9, 200, 300)]))
    with quietly():
        audit = vf.audit(vocabulary, tmp_path, on_error="skip", memory_limit="40kB", rare_below=3)
        assert len(audit.by_source) == len(texts)
        for row in audit.by_source.filter(pl.col("tokens") > 0).to_dicts():
            alone = vf.audit(vocabulary, row.pop("path"), on_error="skip", rare_below=3)
            assert row == {name: getattr(alone, name) for name in row}
    assert audit.by_source.filter(tokens=0).select("unused_share", "unknown_rate").rows() == [
        (1, None)
    ]


def test_a_small_memory_limit_changes_nothing(tmp_path, monkeypatch):
    write(tmp_path, {f"{n}.txt": words(n, 500) for n in range(3)})
    vocabulary = vf.build(tmp_path, max_size=50)
    roomy = vf.audit(vocabulary, tmp_path)
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 2000)
    assert vf.audit(vocabulary, tmp_path, memory_limit="100kB").facts == roomy.facts
    assert roomy.missing_types > len(roomy.missing) == 100


def wordpiece():
    pieces = ["[UNK]", "the", "cat", "##s", "dog", "кот"]
    tokenizer = Tokenizer(models.WordPiece({t: n for n, t in enumerate(pieces)}))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def byte_level():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([LEARNED + "  é\n\n", "\u00a0 ", "\u3000 "], trainer)
    return tokenizer


def byte_fallback():
    pieces = ["<unk>", "▁", "a", "▁a", "a▁a", *(f"<0x{byte:02X}>" for byte in range(256))]
    vocab, merges = {t: n for n, t in enumerate(pieces)}, [("▁", "a"), ("a", "▁a")]
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    return tokenizer


def test_wordpiece_names_the_text_behind_each_unk(tmp_path):
    tokenizer = wordpiece()
    tokenizer.enable_truncation(2)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    for named in (tmp_path, tmp_path / "tokenizer.json", tokenizer):
        audit = vf.audit(named, iter(["The cats, Fox 猫 Fox"]))
        assert (audit.tokens, audit.unknown_rate, audit.word_unknown_rate) == (7, 4 / 7, 3 / 6)
        assert audit.missing.rows() == [("Fox", 2), (",", 1), ("猫", 1)]
        assert rows(audit.by_script, "tokens", "unused_entries") == {
            "Latin": (5, 1),
            "Common": (1, 0),
            "Han": (1, 0),
            "Cyrillic": (0, 1),
        }
    assert tokenizer.truncation is not None


@pytest.mark.parametrize(("make", "known"), [(byte_level, "the"), (byte_fallback, "a")])
def test_characters_that_fall_back_to_bytes(make, known):
    audit = vf.audit(make(), iter([known, "猫猫ж"]))
    assert (audit.tokens, audit.byte_fallback_rate, audit.unknown_rate) == (9, 8 / 9, 0)
    assert audit.missing.rows() == [("猫", 2), ("ж", 1)]
    assert rows(audit.by_script, "tokens_per_word", "bytes_per_token")["Han"] == (3, 1)


TEXTS = st.lists(st.sampled_from([*"a é\n\t\u00a0\u3000猫,s", " the", "cat", "  "])).map("".join)


@pytest.mark.parametrize("make", [wordpiece, byte_level, byte_fallback])
@settings(max_examples=4)
@given(st.lists(TEXTS, min_size=12, max_size=24))
def test_counts_are_those_of_encoding_each_document(make, documents):
    tokenizer, documents = make(), [*documents, "the"]
    audit = vf.audit(tokenizer, iter(documents))
    expected = Counter(id for text in documents for id in tokenizer.encode(text).ids)
    assert {id: n for id, n in audit.entries.select("id", "count").rows() if n} == expected
    assert audit.tokens == expected.total()
    assert audit.bytes == len("".join(documents).encode())


@pytest.mark.parametrize("blank", ["\u00a0", "\u3000"])
def test_a_run_of_blanks_is_not_cut_after_one_beyond_ascii(blank):
    tokenizer, text = byte_level(), f"the{blank}  cat"
    assert vf.audit(tokenizer, iter([text])).tokens == len(tokenizer.encode(text).ids) == 3


def test_harris():
    vocabulary = vf.harris(CORPUS, segments=40)
    assert vf.audit(vocabulary, CORPUS).entries["count"].equals(vocabulary.frame["count"])
    audit = vf.audit(vocabulary, iter(["<bos>ᚠ"]))
    ids = vf.encode(vocabulary, "<bos>ᚠ", bos=False)
    assert (audit.tokens, audit.byte_fallback_rate) == (len(ids), 3 / len(ids))
    assert audit.single_byte_rate == sum(id < 256 for id in ids) / len(ids)
    assert (audit.ordinary_entries, audit.missing.rows()) == (296, [("ᚠ", 1)])


def test_a_trim_wastes_less_than_its_original(tmp_path):
    wordpiece().save(str(tmp_path / "tokenizer.json"))
    trimmed = vf.trim(tmp_path / "tokenizer.json", iter(["the cats"]), alphabet=False)
    assert vf.audit(wordpiece(), iter(["the cats"])).unused_share == 2 / 5
    assert vf.audit(trimmed, iter(["the cats"])).unused_share == 0
    assert vf.audit(FIXTURES / "formats/v1/trim", CORPUS).tokens > 0


def test_the_command_is_a_gate(cli, vocabulary, corpus):
    vocabulary.save("v")
    passed = cli("audit", "v", corpus, "--max-unused", 0.4, "--max-unknown", 0.3, "--json")
    assert (passed.status, passed.json["unused_share"], passed.json["failures"]) == (0, 0.4, [])
    assert (passed.json["unknown_rate"], passed.json["bytes_per_token"]) == (4 / 14, 32 / 14)
    for flag in ("unused", "unknown"):
        failed = cli("audit", "v", corpus, f"--max-{flag}", 0, "--dim", 8)
        assert failed.status == 1
        assert f"above max_{flag} 0" in failed.err
        assert "40.00%  2 of 5 ordinary entries" in failed.out
        assert "72 parameters: 16 unused" in failed.out


def test_missing_text_cannot_steer_a_terminal(vocabulary):
    assert '"\\u{1B}"' in str(vf.audit(vocabulary, iter(["\x1b[2J"])))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["v", "corpus", "--max-unused", 40], "from 0 to 1"),
        (["v", "corpus", "--max-unknown", "nan"], "from 0 to 1"),
        (["v", "corpus", "--dim", 0], "dim is 0"),
        (["v", "corpus", "--revision", "main"], "on the hub"),
        (["v", "empty.txt", "--max-unknown", 0.1], "no tokens"),
        (["corpus", "v"], "has no tokenizer.json"),
        (["./nowhere", "corpus"], "no such file"),
        (["broken", "corpus"], "damaged"),
    ],
)
def test_bad_input(cli, vocabulary, corpus, tmp_path, arguments, message):
    vocabulary.save("v")
    vocabulary.save("broken")
    write(tmp_path, {"empty.txt": "", "broken/vocabulary.json": json.dumps([])})
    result = cli("audit", *arguments)
    assert (result.status, result.out) == (1, "")
    assert message in result.err


def test_scripts_agree_with_the_regex_module():
    characters = pl.Series([chr(c) for c in range(0x20000) if not 0xD800 <= c < 0xE000])
    characters = characters.filter(characters.str.contains(r"[\p{L}\p{M}\p{N}\p{P}\p{S}]"))
    found = pl.DataFrame({"text": characters, "script": scripts_of(characters)})
    for script, texts in found.group_by("script").agg("text").rows():
        other = r"\p{Script=Inherited}" if script == "Common" else ""
        assert regex.fullmatch(rf"[\p{{Script={script}}}{other}]+", "".join(texts)), script
    assert scripts_of(pl.Series([" (кот) cat", "", None])).to_list() == ["Cyrillic", "Common", None]


@pytest.mark.model
@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"]
)
def test_real_tokenizers(name):
    tokenizer = Tokenizer.from_pretrained(name)
    tokenizer.no_truncation()
    texts = [path.read_bytes().decode() for path in CORPUS.iterdir()]
    ids = [id for text in texts for id in tokenizer.encode(text, add_special_tokens=False).ids]
    entries = vf.audit(name, CORPUS).entries
    assert {id: n for id, n in entries.select("id", "count").rows() if n} == Counter(ids)


def test_real_text_wastes_little_where_it_matches_and_much_where_not():
    paragraphs = sorted({part for text in topics.values() for part in text.split("\n\n")})
    vocabulary = vf.build(iter(paragraphs[::2]), max_size=1000)
    matched = vf.audit(vocabulary, iter(paragraphs[1::2]))
    mismatched = vf.audit(vocabulary, iter([Path(entities.__file__).read_text("utf-8")]))
    assert matched.unused_share < 0.1 < 0.6 < mismatched.unused_share
    assert 2 * matched.word_unknown_rate < mismatched.word_unknown_rate
