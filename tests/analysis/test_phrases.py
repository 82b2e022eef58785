"""Adjacent runs, and the three ways of scanning for a matrix, against a plain loop."""

import re
from collections import Counter

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import counted, quietly, write

import vocabframe as vf
from vocabframe import scan
from vocabframe.settings import ScanConfig
from vocabframe.text import short

PIECES = ["a", "B", "é", "of", ",", " ", " ", " ", "\t", "\u00a0", "\n", "\r\n", " of "]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
WORDS = [{"pattern": r"\w+"}, {"pattern": r"\w*"}, {"drop_kind": ["space", "newline", "symbol"]}]


def plain(text, longest):
    text, stretches, end = text.lower().replace("\r\n", "\n"), [[]], 0
    for word in re.finditer(r"\w+", text):
        if word[0] != "of":
            if not re.fullmatch(r"[^\S\n]*\n?[^\S\n]*", text[end : word.start()]):
                stretches.append([])
            stretches[-1].append(word[0])
            end = word.end()
    return Counter(
        " ".join(words[at : at + n])
        for words in stretches
        for n in range(1, longest + 1)
        for at in range(len(words) - n + 1)
    )


def runs(vocabulary):
    return sorted(vocabulary.frame.filter(kind="ngram")["text"])


def test_by_hand(cli, tmp_path):
    write(tmp_path, {"a.txt": "Government of the United  States\r\nnow. Then\n \nwar", "s": "of"})
    options = "--ngrams", 2, "--lowercase", "--pattern", r"\w{2,}", "--stop-words", "s"
    assert cli("build", "a.txt", *options).err == ""
    assert runs(vf.load("output")) == ["states now", "the united", "united states"]
    assert cli("verify", "output", "a.txt").status == 0
    assert "does not occur" in cli("contexts", "output", "government the", "a.txt").out
    assert "[Government of the]" in cli("contexts", "output", "government of the", "a.txt").out
    assert 'holds "of", which is a stop word' in cli("explain", "output", "secretary of war").out
    assert cli("build", "a.txt", *options, "--no-adjacent").err == ""
    assert "government the" in vf.load("output")
    assert "adjacent" not in vf.load("output").header["config"]


@settings(max_examples=20)
@given(st.lists(TEXTS, min_size=1, max_size=2), st.integers(2, 4), st.sampled_from(WORDS))
@example(["a   \n        \n   b         \n         a  of         b"], 3, WORDS[0])
def test_documents_in_parts_count_as_a_plain_loop_does(tmp_path, any_block, texts, n, how):
    write(tmp_path, {f"{at}.txt": text for at, text in enumerate(texts)})
    paths = [tmp_path / f"{at}.txt" for at in range(len(texts))]
    options = {"lowercase": True, "stop_words": ["of"], **how}
    vocabulary = vf.build(paths, ngrams=n, adjacent=True, **options)
    expected = sum((plain(text, n) for text in texts), Counter())
    assert dict(counted(vocabulary.counts)) == expected
    assert vocabulary.counts.internal.dropped == vf.count(paths, **options).internal.dropped
    for phrase in runs(vocabulary)[:1]:
        assert len(vf.contexts(vocabulary, phrase, paths, limit=99)) == expected[phrase]


@pytest.mark.peer
@pytest.mark.parametrize("size", [0, 2**14], ids=["by chunks", "by re"])
@settings(max_examples=12)
@given(st.lists(TEXTS, min_size=1, max_size=3), st.sampled_from(WORDS))
def test_a_matrix_has_the_same_runs(monkeypatch, size, texts, how):
    monkeypatch.setattr("vocabframe.methods.frequency.codec._SHORT", size)
    options = {"lowercase": True, "stop_words": ["of"], "ngrams": 3, "adjacent": True, **how}
    vocabulary = vf.build(iter(texts), **options)
    matrix = vf.Tokenizer(vocabulary).document_term_matrix(texts).toarray()
    found = [{vocabulary.id_to_token[id]: n for id, n in enumerate(row) if n} for row in matrix]
    assert found == [plain(text, 3) for text in texts]


@pytest.mark.peer
def test_lists_of_tokens_break_at_what_is_left_out():
    lists = [["a", "of", "b", " ", "c", "\n", "\n", "d"], ["e", "\n", "f"]]
    vocabulary = vf.build(records=lists, ngrams=2, adjacent=True, stop_words=["of"])
    assert runs(vocabulary) == ["b c", "e f"]
    matrix = vf.Tokenizer(vocabulary).document_term_matrix([["b", "of", "c"], ["b", "c"]])
    assert matrix[:, vocabulary.token_to_id["b c"]].toarray().tolist() == [[0], [1]]


SCANNERS = [
    {},
    {"lowercase": True, "drop_kind": ["symbol", "newline"]},
    {"scanner": "whitespace", "drop_kind": ["space"], "normalize": "nfkc"},
    {"scanner": "chars", "normalize": "none", "drop_kind": ["word", "number"]},
    {"pattern": r"\w+(?:['’]\w+)*", "normalize": "nfd"},
    {"pattern": r"(?u)\b\w\w+\b", "lowercase": True},
    {"pattern": r"[\p{L}&&[^a]]{1,2}(?:'\w)?|\s\d+|[[:punct:]]\S", "drop_kind": ["number"]},
    {"pattern": r"\b[\p{Ll}\\b]{2,}\b|#?\d+"},
    {"pattern": r"\s+|\pL+|\x{2B}", "drop_kind": ["newline"]},
]


@pytest.mark.parametrize("options", SCANNERS, ids=str)
def test_re_scans_as_polars_does(options):
    config = ScanConfig(**options)
    characters = [
        *map(chr, [*range(0x700), *range(0x700, 0xD800, 37), *range(0x1F1E6, 0x1F400, 9)])
    ]
    characters += ["👩\u200d👧\ufe0f", "\u1100\u1161", "ΑΣ"]
    texts = [f"{c}a{c}{c} 1{c}'s{c}'b\r{c}\n" for c in characters]
    records = scan.scan(pl.DataFrame({"text": texts}).with_row_index("document"), config)
    expected = dict(records.group_by("document").agg("text").iter_rows())
    scanner = short.short_scanner(config)
    found = {at: scanner.terms(text) for at, text in enumerate(texts)}
    answered = {at: terms for at, terms in found.items() if terms is not None}
    assert answered == {at: expected.get(at, []) for at in answered}
    assert len(answered) > 0.9 * len(texts) and found[len(texts) - 1] is None


@pytest.mark.parametrize(
    "pattern",
    [
        r"(\w+)+x",
        r"(a\w+)*x",
        "(?i)a",
        "^a",
        "a$",
        r"\b{start}a",
        "a++",
        r"[a]+(?:[a][a]+)*\b",
        ".*x",
        "[]a]",
        "[^][a]]",
        r"\[a]",
        r"\w*",
    ],
)
def test_a_pattern_that_re_might_read_otherwise_is_left_to_polars(pattern):
    assert short.short_scanner(ScanConfig(pattern=pattern)) is None
    with quietly():
        assert vf.Tokenizer(vf.build(iter(["ax [a] a"]), pattern=pattern)).tokenize("ax [a] a")
