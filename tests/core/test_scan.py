import unicodedata
from collections import Counter

import polars as pl
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from support import counted, quietly, write

import vocabframe as vf
from vocabframe.scan import _INERT_IN_NFC
from vocabframe.text.patterns import stops_at_blanks
from vocabframe.vocabulary import rank


def tokens(text, **options):
    return vf.token_records(iter([text]), **options)["text"].to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("don't 'tis dogs' a''b", "don't| |'|tis| |dogs|'| |a|'|'|b"),
        ("l’eau x2 3.14", "l’eau| |x|2| |3|.|14"),
        ("a\r\nb\rc\n\n", "a|\n|b|\n|c|\n|\n"),
        ("cafe\u0301 \u0301x", "café| |\u0301|x"),
        ("海はblue山", "海|はblue|山"),
        ("हिन्दी भाषा", "हिन्दी| |भाषा"),
        ("می\u200cخواهم\u200c", "می\u200cخواهم|\u200c"),
        ("🇫🇮🇸🇪🇳👨🏿\u200d🚀#️⃣", "🇫🇮|🇸🇪|🇳|👨🏿\u200d🚀|#️⃣"),
        ("ภาษาไทย", "ภาษาไทย"),
        ("a\x00\x1fb\u00a0\u2028", "a|\x00|\x1f|b|\u00a0|\u2028"),
    ],
)
def test_default_scanner(text, expected):
    assert tokens(text) == expected.split("|")


def test_records_stand_in_manifest_order(tmp_path):
    write(tmp_path, {"b.txt": "7!\n", "a.txt": "Hi you"})
    assert vf.token_records(tmp_path).rows() == [
        (0, 0, "Hi", "word"),
        (0, 1, " ", "space"),
        (0, 2, "you", "word"),
        (1, 0, "7", "number"),
        (1, 1, "!", "symbol"),
        (1, 2, "\n", "newline"),
    ]


def test_options():
    assert tokens("a, b!\n", scanner="whitespace") == ["a,", " ", "b!", "\n"]
    assert tokens("ab é", scanner="chars") == ["a", "b", " ", "é"]
    assert tokens("ΟΔΟΣ Ab", lowercase=True, drop_kind="space") == ["οδος", "ab"]
    assert tokens("e\u0301", normalize="none") == ["e\u0301"]
    assert tokens("ﬁx²", normalize="nfkc") == ["fix", "2"]
    assert tokens("New York, then", pattern=r"[A-Z]\w+ [A-Z]\w+|\w*") == ["New York", "then"]


def test_what_is_dropped_is_counted():
    header = vf.build(iter(["a, b 12"]), pattern=r"\w+", drop_kind="number").header
    assert header["dropped"] == {"number": 1, "unmatched_characters": 3}
    assert header["total_tokens"] == 2


def test_a_bad_pattern_is_refused():
    with pytest.raises(vf.ConfigError, match="look-around"):
        vf.build(iter(["a"]), pattern=r"a(?=b)")


@pytest.mark.parametrize("pattern", [r"\w+", r"[\p{L}'-]+|\d{2,4}", r"\b\S+\b", r"(?i)[^\s,]+"])
def test_patterns_that_stop_at_blanks(pattern):
    assert stops_at_blanks(pattern)


@pytest.mark.parametrize(
    "pattern", [".+", r"\w+ \w+", "^a", "a$", "[^,]+", r"\x20", r"\PL", "[] ]"]
)
def test_patterns_that_may_not(pattern):
    assert not stops_at_blanks(pattern)


def test_unicode_tables_have_not_moved():
    # A letter each from Unicode 15.0 and 16.0, then one from 17.0. If this fails after an upgrade
    # of Polars, the same corpus may give other tokens: raise SCANNER_RULES.
    probe = "a\U00011f04 a\U00010d4a a\U00010940"
    assert tokens(probe, drop_kind="space") == ["a\U00011f04", "a\U00010d4a", "a", "\U00010940"]


def inert_characters():
    ranges = zip(_INERT_IN_NFC[::3], _INERT_IN_NFC[2::3], strict=True)
    return [chr(code) for low, high in ranges for code in range(ord(low), ord(high) + 1)]


def test_what_is_spared_normalising_is_inert():
    inert = set(inert_characters())
    decomposed = (unicodedata.normalize("NFD", chr(code)) for code in range(0x20000))
    assert not inert & {later for text in decomposed for later in text[1:]}
    assert all(unicodedata.is_normalized("NFC", c) and not unicodedata.combining(c) for c in inert)


def test_every_inert_character_is_scanned_as_the_reference_scans_it():
    characters = [*map(chr, range(128)), *inert_characters()]
    text = "".join(f"{c}{c}1{c}a{c}a'{c}山{c}é " for c in characters)
    assert dict(vf.count(iter([text])).frame["text", "count"].rows()) == Counter(
        reference.tokens(text)
    )


PIECES = [
    *"abAΣσ19.,'’-=:^`# \t\n\r\x00\x0b\x1f\u00a0\u2028\u0301\u0338\u200c\u200d\ufe0f",
    *"éßİ¨ﬁ²Ⅷ〇山かก्😀🏽🇳🇱❤\u1100\u1161",
    *["\r\n", "word", "it's", "  "],
]
documents = st.lists(
    st.lists(st.sampled_from(PIECES), max_size=40).map("".join), min_size=1, max_size=3
)
scans = st.fixed_dictionaries(
    {"lowercase": st.booleans(), "normalize": st.sampled_from(["nfc", "nfkc", "nfd", "none"])}
).flatmap(
    lambda base: st.sampled_from(
        [
            base,
            base | {"drop_kind": ["space", "symbol"]},
            base | {"scanner": "whitespace"},
            base | {"scanner": "chars"},
            base | {"pattern": r"[\p{L}']+|\p{N}"},
            base | {"pattern": r"\p{L}+ ?|\n+"},
        ]
    )
)


@pytest.mark.parametrize("block", [1, 3, 16, 2**21])
@settings(max_examples=30)
@given(documents=documents, options=scans)
def test_fast_path_equals_group_by_and_counter(tmp_path, monkeypatch, block, documents, options):
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", block)
    monkeypatch.setattr("vocabframe.native.count._CACHED", 5)
    named = {f"{n}.txt": document for n, document in enumerate(documents)}
    write(tmp_path, named)
    files, options = [tmp_path / name for name in named], options | {"encoding": "utf-8"}
    scanner = {} if "pattern" in options else {"scanner": "default"}  # Thai needs one named
    with quietly():
        fast, records = vf.count(files, **scanner | options), vf.token_records(files, **options)
    del options["encoding"]
    assert counted(fast) == reference.ranking(documents, **options)
    assert fast.frame.equals(
        rank(records.group_by("text", "kind").agg(count=pl.len().cast(pl.UInt64)))
    )
    if "pattern" not in options:
        scanner = options.get("scanner", "default")
        assert all(reference.kind(t, scanner) == k for t, k, _ in fast.frame.iter_rows())


@given(documents=documents)
def test_tokens_join_up_to_the_text(documents):
    records = vf.token_records(iter(documents), normalize="none")
    for number, text in enumerate(documents):
        joined = "".join(records.filter(pl.col("document") == number)["text"])
        assert joined == text.replace("\r\n", "\n").replace("\r", "\n")
