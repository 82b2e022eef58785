"""The layout `parquet`: one file, and a folder of parts."""

import datetime
import io
import json
import os
import shutil
from decimal import Decimal

import polars as pl
import pyarrow.parquet as pq
import pytest
import tokenizers
from encoding.decoded import on_lines
from support import FIXTURES, contents, documents_of, quietly, words, write

import vocabframe as vf

TEXTS = [None if seed % 7 == 3 else words(seed, seed % 13) for seed in range(40)]
FRAME = pl.DataFrame(
    {
        "id": pl.int_range(40, dtype=pl.Int16, eager=True),
        "text": TEXTS,
        "when": [datetime.datetime(2026, 1, 1, n % 24, tzinfo=datetime.UTC) for n in range(40)],
        "kind": pl.Series(["a", "b"] * 20, dtype=pl.Categorical),
        "price": [Decimal(n) / 4 for n in range(40)],
        "meta": [{"tags": ["a"] * (n % 3), "ok": n % 2 == 0} for n in range(40)],
    }
)


def as_parquet(frame):
    frame.write_parquet(file := io.BytesIO(), row_group_size=9)
    return file.getvalue()


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def ids_of(folder, texts):
    theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    return [None if text is None else theirs.encode(text).ids for text in texts]


@pytest.mark.parametrize("source", ["in.parquet", FRAME], ids=["file", "frame"])
def test_a_row_for_each_row_with_its_columns(cli, learned, tmp_path, any_block, source):
    write(tmp_path, {"in.parquet": as_parquet(FRAME)})
    about = vf.encode(learned, source, out="t.parquet")
    found, expected = pl.read_parquet("t.parquet"), ids_of(learned, TEXTS)
    assert found.drop("input_ids", "length").equals(FRAME.drop("text"))
    assert found.dtypes[:-2] == FRAME.drop("text").dtypes
    assert found.schema["input_ids"] == pl.List(pl.UInt32)
    assert found["input_ids"].to_list() == expected
    assert found["length"].to_list() == [ids and len(ids) for ids in expected]
    assert (about["rows"], about["documents"]) == (40, 34)
    stored = json.loads(pq.read_metadata("t.parquet").metadata[b"vocabframe"])
    assert stored.items() >= about.items() and about["tokens"] == found["length"].sum()
    assert cli("decode", learned, "t.parquet").out == on_lines(t for t in TEXTS if t is not None)
    assert sorted(os.listdir()) == ["in.parquet", "t.parquet"]


def test_keep_picks_columns_and_settles_a_clash(cli, learned, tmp_path):
    write(tmp_path, {"in.parquet": as_parquet(FRAME.with_columns(Length=1))})
    command = ("encode", learned, "in.parquet", "--out", "t.parquet")
    assert "'Length' has the name of one that is added" in cli(*command).err
    assert "'nope'" in cli(*command, "--keep", "nope").err and not os.path.exists("t.parquet")
    cli(*command, "--keep", "text", "--keep", "id")
    assert pl.read_parquet("t.parquet").drop("input_ids", "length").equals(FRAME["text", "id"])


def test_types_that_widen_from_row_to_row(learned, tmp_path, any_block):
    records = [{"text": "a", "n": 1, "m": {"x": 1}, "mixed": 1, "none": [{}]}] * 30
    records += [{"text": "b", "n": 1.5, "m": {"y": "z"}, "mixed": "one", "late": [1]}]
    write(tmp_path / "in", {"a.jsonl": as_lines(records[:20]), "b.jsonl": as_lines(records[20:])})
    for out in ("t.parquet", "parts"):
        vf.encode(learned, tmp_path / "in", out=tmp_path / out, layout="parquet")
        found = pl.read_parquet(tmp_path / out).select("n", "m", "late")
        assert found.rows()[-2:] == [
            (1, {"x": 1, "y": None}, None),
            (1.5, {"x": None, "y": "z"}, [1]),
        ]


@pytest.mark.parametrize(("name", "gap"), [("a.csv", ","), ("a.tsv", "\t")])
def test_cells_of_text_stay_text(learned, tmp_path, any_block, name, gap):
    cells = "text,n,version,code,zip\na,1,1.10,1e5,007\nb,,2.50,12e3,501\n"
    write(tmp_path, {name: cells.replace(",", gap)})
    vf.encode(learned, tmp_path / name, out=tmp_path / "t.parquet")
    found = pl.read_parquet(tmp_path / "t.parquet").drop("input_ids", "length")
    assert found.rows() == [("1", "1.10", "1e5", "007"), (None, "2.50", "12e3", "501")]


@pytest.fixture
def table(cli, tmp_path):
    names = [f"lang={lang}/day=2026-01-0{day}/0.parquet" for lang in ("de", "en") for day in (1, 2)]
    parts = FRAME.select("id", "text").iter_slices(10)
    return write(tmp_path / "in", dict(zip(names, map(as_parquet, parts), strict=True)))


def test_a_later_run_encodes_only_what_changed(cli, learned, table, tmp_path):
    def encode(*flags):
        found = cli("encode", learned, "in", "--out", "o/", "--json", *flags).json
        cli("encode", learned, table, "--out", "fresh/", *flags)
        assert contents(tmp_path / "o") == contents(tmp_path / "fresh")
        shutil.rmtree("fresh")
        return len(found["parts"]), found["reused_shards"], found["removed_shards"]

    assert encode() == (4, 0, 0)
    found = pl.read_parquet("o")
    assert found["input_ids"].to_list() == ids_of(learned, TEXTS)
    assert found.select("lang", "day").row(-1) == ("en", datetime.date(2026, 1, 2))
    assert cli("decode", learned, "o").out == on_lines(t for t in TEXTS if t is not None)
    assert encode() == (4, 4, 0)
    changed = {"lang=de/day=2026-01-01/0.parquet": 5, "lang=fr/day=2026-01-03/0.parquet": 6}
    write(table, {name: as_parquet(FRAME["id", "text"][:n]) for name, n in changed.items()})
    shutil.rmtree(table / "lang=en")
    assert encode() == (3, 1, 2) and not os.path.exists("o/lang=en")
    next((tmp_path / "o").rglob("*.parquet")).write_bytes(b"PAR1")
    assert encode() == (3, 2, 0)
    assert encode("--eos") == encode("--eos", "--keep", "id") == (3, 0, 0)


def test_a_part_outlives_an_extension_unless_it_had_an_unknown_token(cli, tmp_path):
    write(tmp_path / "in", {"1.txt": "a a b b", "2.txt": "a c"})
    vf.build("in", min_count=2, out="v1")
    vf.encode("v1", "in", out="o/")
    write(tmp_path / "in", {"3.txt": "c d d"})
    vf.build("in", extend="v1", min_count=2, out="v2")
    assert vf.encode("v2", "in", out="o/")["reused_shards"] == 1
    assert cli("decode", "v2", "o").out == "a a b b\na c\nc d d"
    assert "another vocabulary" in cli("decode", "v1", "o").err


def test_a_large_file_has_a_part_for_each_span(cli, learned, tmp_path, monkeypatch):
    monkeypatch.setattr("vocabframe.engine.shards.SPAN", 300)
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 100)
    lines = as_lines(FRAME["id", "text"].to_dicts())
    first = vf.encode(learned, write(tmp_path / "in", {"a.jsonl": lines}), out="o/")
    second = vf.encode(learned, write(tmp_path / "in", {"a.jsonl": lines * 2}), out="o/")
    assert second["reused_shards"] >= len(first["parts"]) - 1 > 3
    assert pl.read_parquet("o")["input_ids"].to_list() == ids_of(learned, TEXTS * 2)


def test_files_of_one_name_in_two_sources(cli, learned, tmp_path):
    write(tmp_path, {"a/0.txt": "one", "b/0.txt": "two"})
    cli("encode", learned, "a", "b", "--out", "o/")
    assert cli("decode", learned, "o").out == "one\ntwo"


def test_a_failed_run_leaves_whole_parts_and_no_marker(cli, learned, table, tmp_path):
    cli("encode", learned, "in", "--out", "o/")
    before = contents(tmp_path / "o")
    marked = FRAME["id", "text"][:2].with_columns(text=pl.Series([None, "<eos>"]))
    write(table, {"lang=en/day=2026-01-02/0.parquet": as_parquet(marked)})
    assert "0.parquet, row 2: the text spells" in cli("encode", learned, "in", "--out", "o/").err
    assert contents(tmp_path / "o") | {".vocabframe-complete": b""} == before
    assert "no complete folder" in cli("decode", learned, "o").err


def test_only_its_own_parts_are_removed(cli, learned, table, tmp_path):
    command = ("encode", learned, "in", "--out", "o/")
    cli("encode", learned, "in", "--out", "o/other/")
    write(tmp_path / "o", {"mine-0123456789abcdef.parquet": as_parquet(FRAME), "notes.txt": "mine"})
    before = contents(tmp_path / "o")
    assert "notes.txt" in cli(*command).err and contents(tmp_path / "o") == before
    assert cli(*command, "--force").status == 0
    assert contents(tmp_path / "o").items() > before.items()
    before = contents(table)
    assert "would take for parts" in cli(*command[:-1], "in/").err
    assert "would be lost" in cli(*command[:-1], f"in/{min(before)}").err
    assert contents(table) == before


def test_a_copied_part_is_no_silent_duplicate(cli, learned, table, tmp_path):
    first = vf.encode(learned, "in", out="o/")["parts"][0]
    copy = shutil.copy(f"o/{first}", "o/lang=en")
    assert "would take for parts" in cli("encode", learned, "in", "--out", "o/").err
    assert os.path.exists(copy) and not os.path.exists("o/.vocabframe-complete")


def test_parts_within_the_corpus_are_no_sources(cli, learned, tmp_path):
    write(tmp_path, {"in/a.txt": "the tide"})
    assert [vf.encode(learned, "in", out="in/o/")["reused_shards"] for _ in range(2)] == [0, 1]
    with quietly():
        assert documents_of("in") == ["the tide"]


@pytest.mark.parametrize(
    "flags",
    [
        *("--shuffle 0", "--weights 2", "--validation 0.1", "--shard-tokens 9", "--work-dir w"),
        *("--ray local", "--keep id --layout flat"),
    ],
)
def test_what_is_refused_is_named(cli, learned, table, flags):
    result = cli("encode", learned, "in", "--out", "t.parquet", *flags.split())
    assert f"error: {flags.split()[0]} is " in result.err and os.listdir() == ["in"]


def test_a_url(learned, table):
    import fsspec

    store = fsspec.filesystem("memory")
    for reused in (0, 4):
        about = vf.encode(learned, "in", out=f"memory://{table.parent.name}/o/")
        assert about["reused_shards"] == reused
    vf.encode(learned, "in", out="o/")
    root = f"/{table.parent.name}/o/"
    found = {name.removeprefix(root): store.cat(name) for name in store.find(root)}
    assert found == contents(table.parent / "o")


def test_the_stored_parts(cli):
    stored = FIXTURES / "formats/v1"
    assert cli("decode", stored / "bpe", stored / "parts").out == "die Flut\nthe tide"


@pytest.mark.peer
@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("out", ["t.parquet", "o/"])
def test_duckdb_and_datasets_need_no_option(learned, table, out):
    import datasets
    import duckdb

    vf.encode(learned, "in", out=out)
    expected = pl.read_parquet(out).to_dicts()
    assert len(expected) == 40 and len(expected[0]) == 5
    assert duckdb.sql(f"from read_parquet('{out}')").pl().to_dicts() == expected
    where = {"data_dir" if out == "o/" else "data_files": out, "cache_dir": "cache"}
    assert datasets.load_dataset("parquet", **where)["train"].to_list() == expected
