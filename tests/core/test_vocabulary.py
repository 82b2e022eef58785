import pickle

import polars as pl
import pytest
from support import CORPUS, ordinary, quietly, words

import vocabframe as vf
from vocabframe.counts.counts import from_ranking
from vocabframe.settings import VocabularyConfig
from vocabframe.vocabulary import choose_entries, merge_counts, plain_build, rank

RESERVED = ["<pad>", "<unk>", "<bos>", "<eos>"]


def build(*documents, **options):
    return vf.build(iter(documents), **options)


def test_reserved_block_then_count_then_text():
    assert build("b a\nb c B").frame.rows() == [
        *((id, text, 0, None, True) for id, text in enumerate(RESERVED)),
        (4, " ", 3, "space", False),
        (5, "b", 2, "word", False),
        (6, "\n", 1, "newline", False),
        (7, "B", 1, "word", False),
        (8, "a", 1, "word", False),
        (9, "c", 1, "word", False),
    ]


@pytest.mark.parametrize("max_size", [4, 300, 100_000])
@pytest.mark.parametrize("options", [{}, {"scanner": "whitespace"}, {"memory_limit": "100kB"}])
def test_a_build_equals_the_plain_rule(max_size, options):
    texts = [words(1, 4000), "<unk> <unk> Straße", (CORPUS / "harbour.txt").read_text("utf-8")]
    records = vf.token_records(iter(texts), scanner=options.get("scanner"))
    with quietly():
        built = build(*texts, max_size=max_size, **options).frame
    assert built.select("id", "text", "count").equals(plain_build(records, RESERVED, max_size))


def test_ties_go_by_code_point_not_by_utf16_or_locale():
    texts = ["Z", "a", "ab", "é", "ｚ", "𝐚"]
    assert [text for text, _ in ordinary(build(*reversed(texts)))] == texts


def test_ties_between_texts_that_begin_alike():
    texts = sorted("x" * size + end for size in (1, 15, 16, 17) for end in ("", "\0", "\0a", "é"))
    built = vf.build(records=pl.DataFrame({"text": texts[::-1]}))
    assert [text for text, _ in ordinary(built)] == texts


def test_the_limit_includes_the_reserved_block_and_cuts_through_a_tie():
    vocabulary = build("z", "z", "y", "x", "w", max_size=7, reserved=[*RESERVED, "<mask>"])
    assert ordinary(vocabulary) == [("z", 2), ("w", 1)]
    assert [vocabulary.header[f"excluded_{n}"] for n in ("types", "tokens")] == [2, 2]
    assert ordinary(build("a", max_size=4)) == []


@pytest.mark.parametrize("documents", [[""], ["", ""]])
def test_empty_documents_give_the_reserved_block(documents, tmp_path):
    build(*documents).save(tmp_path)
    assert list(vf.load(tmp_path).token_to_id) == RESERVED
    assert vf.verify(tmp_path, iter(documents))


def test_min_count():
    assert ordinary(build("a", "a", "b", min_count=2)) == [("a", 2)]


@pytest.mark.parametrize(("coverage", "last"), [(0.5, "a"), (0.51, "b"), (0.8, "b"), (0.81, "c")])
def test_coverage_is_a_share_of_the_tokens_that_are_not_blanks(coverage, last):
    kept = ordinary(build("a a a a a b b b c d", coverage=coverage))
    assert (kept[0][0], kept[-1][0]) == (" ", last)


def test_coverage_is_not_thrown_by_rounding():
    documents = ["a"] * 7 + [chr(0x4E00 + n) for n in range(93)]
    assert ordinary(build(*documents, coverage=0.07)) == [("a", 7)]


def test_a_reserved_string_in_the_corpus_gets_no_second_entry():
    with pytest.warns(vf.VocabframeWarning, match='"<unk>" occurs 2 times'):
        vocabulary = build("<unk>", "<unk>", "x", scanner="whitespace", max_size=5)
    assert vocabulary.frame.row(1) == (1, "<unk>", 2, None, True)
    assert ordinary(vocabulary) == [("x", 1)]
    assert vocabulary.header["excluded_types"] == 0


def test_mappings_are_inverse_and_read_only():
    vocabulary = vf.build(CORPUS)
    assert list(vocabulary.id_to_token) == list(range(len(vocabulary)))
    assert {text: id for id, text in vocabulary.id_to_token.items()} == vocabulary.token_to_id
    for mapping in (vocabulary.token_to_id, vocabulary.id_to_token, vocabulary.header):
        with pytest.raises(TypeError):
            mapping["new"] = 1
    vocabulary.frame[0, "text"] = "changed"
    assert vocabulary.frame["text"][0] == "<pad>"
    assert pickle.loads(pickle.dumps(vocabulary)) == vocabulary


def test_counts_above_two_to_the_32():
    narrow = pl.DataFrame({"text": ["a", "b"], "kind": "word", "count": [2**32 - 1, 5]})
    merged = merge_counts([narrow.cast({"count": pl.UInt32})] * 3)
    assert choose_entries([rank(merged)], VocabularyConfig())["count"][4] == 3 * (2**32 - 1)


def test_huge_counts_survive_the_files(tmp_path):
    small = vf.count(iter(["a"]))
    frame = small.frame.with_columns(count=pl.lit(2**53, pl.UInt64))
    huge = from_ranking(lambda: iter([frame]), small.manifest, small.internal.counted)
    huge.save(tmp_path / "huge")
    vf.build(counts=[tmp_path / "huge", vf.count(iter(["a", "b"]))]).save(tmp_path)
    assert ordinary(vf.load(tmp_path)) == [("a", 2**53 + 1), ("b", 1)]


def test_records_are_counted_as_they_stand_and_not_changed(tmp_path):
    records = pl.DataFrame(
        {"text": ["a b", "X", "a b", "X"], "kind": ["pair", "word", "pair", "tag"]}
    )
    before = records.clone()
    vocabulary = vf.build(records=records)
    assert vocabulary.frame[4:].rows() == [(4, "X", 2, None, False), (5, "a b", 2, "pair", False)]
    assert records.equals(before)
    records.write_parquet(tmp_path / "records.parquet", row_group_size=1)
    assert vf.build(records=tmp_path / "records.parquet") == vocabulary


def test_records_from_the_scanner_give_the_same_entries():
    from_records = vf.build(records=vf.token_records(CORPUS), documents=True)
    assert from_records.frame.equals(vf.build(CORPUS, documents=True).frame)


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"token": ["a"]}, "only token"), ({"text": ["a", None]}, "row 2"), ({"text": [""]}, "empty")],
)
def test_bad_records_are_refused(columns, message):
    with pytest.raises(vf.CorpusError, match=message):
        vf.build(records=pl.DataFrame(columns))


def test_the_default_limit_tells_when_it_cuts_and_none_lifts_it(cli, tmp_path):
    (tmp_path / "a.txt").write_text(" ".join(map(str, range(50_000))))  # and the space
    with pytest.warns(vf.VocabframeWarning, match='left out 5 types.*max_size="none"'):
        assert len(vf.build("a.txt")) == 50_000
    assert len(vf.build("a.txt", max_size=None)) == 50_005
    assert len(vf.build("a.txt", max_size=50_000)) == 50_000
    facts = cli("build", "a.txt", "--max-size", "none", "--json").json
    assert (facts["size"], facts["max_size"], facts["notices"]) == (50_005, None, [])
    assert vf.verify("output").ok
    assert cli("build", "a.txt", "--extend", "output", "--json").json["max_size"] is None
