import polars as pl
import pytest
from support import CORPUS, FIXTURES, quietly, words

import vocabframe as vf

TEXT = "a a a a a b b b c d"  # 9 spaces and 10 others


def test_coverage_worked_by_hand():
    assert vf.sizes(iter([TEXT]), at=[7, 5, 6, 100]).rows() == [
        (5, 0.0, 10 / 19, 9),
        (6, 0.5, 5 / 19, 5),
        (7, 0.8, 2 / 19, 3),
        (9, 1.0, 0.0, 1),
    ]


def test_each_row_is_what_a_build_of_that_size_gives():
    text = words(1, 3000) + " <unk> <unk> <mask>"
    settings = {"reserved": ["<pad>", "<unk>", "<bos>", "<eos>", "<mask>"]}
    counts = vf.count(iter([text]), scanner="whitespace", memory_limit="50kB")
    with quietly():
        table = vf.sizes(vf.build(counts, max_size=33, **settings))
        for size, _, unknown, least in table.rows():
            built = vf.build(counts, max_size=size, **settings)
            assert (len(built), built.frame["count"][-1]) == (size, least)
            assert unknown == pytest.approx(built.header["excluded_tokens"] / counts.total_tokens)
        for share in (0.9, 0.95, 0.99):
            least_size = table.filter(pl.col("coverage") >= share)["size"][0]
            assert len(vf.build(counts, coverage=share, **settings)) == least_size
    assert 33 in table["size"]


def test_a_folder_a_counts_file_and_a_corpus_agree(cli):
    vf.build(CORPUS, lowercase=True).save("v")
    expected = cli("sizes", CORPUS, "--lowercase", "--at", 20, "--json").json
    assert expected != cli("sizes", CORPUS, "--at", 20, "--json").json
    assert cli("sizes", "v", "--at", 20, "--json").json == expected
    assert cli("sizes", "v/counts.parquet", "--at", 20, "--json").json == expected
    assert "100.00%" in cli("sizes", "v").out


def test_a_parquet_corpus_is_not_taken_for_counts(tmp_path):
    pl.DataFrame({"text": [TEXT]}).write_parquet(tmp_path / "corpus.parquet")
    assert vf.sizes(tmp_path / "corpus.parquet", at=6)["coverage"].item() == 0.5


def test_a_trims_sizes_are_the_originals_commonest_tokens():
    trimmed = vf.load(FIXTURES / "formats/v1/trim")
    counts = trimmed.counts.frame["count"]
    unknown = vf.sizes(trimmed, at=2)["unknown_rate"].item()
    assert unknown == pytest.approx(counts[2:].sum() / counts.sum())


def test_the_harris_sweep_reads_once_and_measures_real_encodings():
    text = words(2, 4000)
    table = vf.sizes(iter([text]), harris=True, at=[64, 16])  # an iterator gives its text once
    first, second = (
        len(vf.encode(vf.harris(iter([text]), segments=n), text, bos=False)) for n in (16, 64)
    )
    size = len(text.encode())
    assert table.drop("saving", "levelled").rows() == [
        (16, 273, first, size / first),
        (64, 321, second, size / second),
    ]
    assert table["saving"].to_list() == [None, pytest.approx(1 - (second / first) ** (1024 / 48))]
    assert table["levelled"].to_list() == [False, None]


def test_the_sweep_finds_where_compression_levels_off(cli, tmp_path):
    (tmp_path / "text.txt").write_text("the " * 500_000 + words(3, 3000), encoding="utf-8")
    result = cli("sizes", "text.txt", "--harris", "--at", 1, "--at", 200, "--at", 500)
    assert "levels off at 200 segments" in result.out


def test_the_sweep_keeps_a_vocabularys_method_and_stops_when_the_corpus_runs_out():
    vocabulary = vf.harris(CORPUS, segments=30, method="classic")
    table = vf.sizes(vocabulary, at=[30, 5000, 9000])
    assert (len(table), table["tokens"][0]) == (2, vocabulary.header["total_tokens"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["v", "--at", 4], "reserved"),
        (["v", "--at", 0], "whole number"),
        (["v", "--lowercase"], "lowercase cannot apply"),
        (["v", "--harris"], "not of pre-tokens"),
        (["v/vocabulary.json"], "opened without them"),
        ([CORPUS, "--harris", "--lowercase"], "as it is, so lowercase cannot apply"),
        (["empty.txt"], "no tokens"),
    ],
)
def test_bad_input(cli, tmp_path, arguments, message):
    vf.build(CORPUS).save("v")
    (tmp_path / "empty.txt").touch()
    result = cli("sizes", *arguments)
    assert result.status == 1
    assert message in result.err
