"""Each way of keeping the same documents must give those documents."""

import bz2
import gzip
import io
import json
import lzma

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import documents_of, write

import vocabframe as vf
from vocabframe.corpus.open.streams import zstd

DOCUMENTS = ['née "Smith", 007', "NA", "two\nlines; 山\\"]
RECORDS = [{"id": n, "text": text} for n, text in enumerate(DOCUMENTS)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
CSV = 'id,text\n0,"née ""Smith"", 007"\n1,NA\n2,"two\nlines; 山\\"\n'
SEMICOLONS = CSV.replace("id,", "id;").replace("0,", "0;").replace("1,", "1;").replace("2,", "2;")


def table_bytes(method, frame=None, **options):
    sink = io.BytesIO()
    getattr(pl.DataFrame(RECORDS) if frame is None else frame, method)(sink, **options)
    return sink.getvalue()


def in_two(compress):
    return compress(LINES.encode()[:20]) + compress(LINES.encode()[20:])


SAVED = {
    "a.jsonl": LINES,
    "A.NDJSON": "\ufeff\r\n" + LINES.replace("\n", "\r\n \r\n"),
    "mac.jsonl": LINES.replace("\n", "\r"),
    "joined.jsonl": LINES.replace("\n", "\n\ufeff"),
    "lines.json": LINES.rstrip(),
    "array.json": json.dumps(RECORDS, ensure_ascii=False),
    "indented.json": json.dumps(RECORDS, indent=2),
    "strings.json": json.dumps(DOCUMENTS),
    "stream.json": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "content.jsonl": LINES.replace('"text"', '"Content"'),
    "only.jsonl": LINES.replace('"text"', '"body"'),
    "wide.jsonl": LINES.encode("utf-16"),
    "wider.jsonl": LINES.encode("utf-32"),
    "a.jsonl.gz": in_two(gzip.compress) + bytes(9),
    "a.jsonl.BZ2": in_two(bz2.compress),
    "a.jsonl.xz": in_two(lzma.compress),
    "padded.jsonl.xz": in_two(lambda data: lzma.compress(data) + bytes(20)),
    "a.jsonl.zst": in_two(zstd.compress),
    "a.csv": CSV,
    "semicolons.csv": "\ufeff" + SEMICOLONS,
    "stated.csv": "sep=;\n" + SEMICOLONS,
    "title.csv": "Text\nExported, at last;\n\n" + SEMICOLONS + ";\n\n",
    "titled.csv": "Survey 2026,\n,\n" + CSV,
    "unnamed.csv": CSV.replace("text", "Answer"),
    "padded.csv": 'id, text\n0,"née ""Smith"", 007"\n1, NA\n2, "two\nlines; 山\\"\n',
    "column.csv": 'Text\nnée "Smith", 007\nNA\n"two\nlines; 山\\"',
    "a.tsv": SEMICOLONS.replace(";", "\t", 4).encode("utf-16"),
    "commas.tsv": CSV,
    "a.parquet": table_bytes("write_parquet", row_group_size=2),
    "a.parquet.gz": gzip.compress(table_bytes("write_parquet")),
    "df.parquet.gzip": table_bytes("write_parquet", compression="gzip"),
    "df.parquet.snappy": table_bytes("write_parquet", compression="snappy"),
    "coded.parquet": table_bytes(
        "write_parquet", pl.DataFrame(RECORDS).cast({"text": pl.Categorical})
    ),
    "a.arrow": table_bytes("write_ipc"),
    "stream.arrow": table_bytes("write_ipc_stream"),
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_forms(tmp_path, any_block, name):
    assert documents_of(write(tmp_path, {name: SAVED[name]})) == DOCUMENTS


@pytest.mark.parametrize(
    "text", ["x^2 y", "BZh91AY", "PAR1", '{"text": a}', "ORC\n", 'a,b\n"c', "a\ufeff"]
)
def test_plain_text_is_never_taken_for_something_else(tmp_path, text):
    assert documents_of(write(tmp_path, {"a.txt": text, "b": text})) == [text, text]


def test_the_flag_outranks_the_suffix(tmp_path):
    write(tmp_path, {"a.csv": LINES})
    assert documents_of(tmp_path, format="jsonl") == DOCUMENTS
    assert documents_of(tmp_path, format="text") == [LINES]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_text_comes_decoded_and_otherwise_raw(tmp_path, any_block, encoding):
    text = "Море и e\u0301 😀\r\nsea\r"
    assert documents_of(write(tmp_path, {"a.txt": text.encode(encoding)})) == [text]


def test_a_named_encoding(tmp_path, any_block):
    write(tmp_path, {"a.txt": "表示 する".encode("shift_jis"), "b.txt": "\ufeffé"})
    assert documents_of(tmp_path, encoding="shift_jis") == ["表示 する", "é"]


def test_per_line(tmp_path, any_block):
    write(tmp_path, {"a.txt": "a b\r\n\nc\u2028d\re\n", "b.txt": "", "c.txt": "f"})
    assert documents_of(tmp_path, per_line=True) == ["a b", "", "c\u2028d", "e", "f"]


def test_tsv_without_quoting_keeps_its_quotes(tmp_path):
    write(tmp_path, {"a.tsv": 'id\ttext\n1\t"Go" he said\n2\t"open\n3\t5" nail\n'})
    assert documents_of(tmp_path) == ['"Go" he said', '"open', '5" nail']


def test_a_first_row_that_may_be_data_is_not_lost_silently(tmp_path):
    write(tmp_path, {"a.csv": "1,good day\n2,good night\n", "b.csv": "review\nfine\n"})
    with pytest.raises(vf.CorpusError, match=r"a\.csv, line 1: .*header.*text_field="):
        documents_of(tmp_path / "a.csv")
    with pytest.raises(vf.CorpusError, match=r"b\.csv, line 1: .*text_field= .*review"):
        documents_of(tmp_path / "b.csv")
    assert documents_of(tmp_path / "b.csv", text_field="review") == ["fine"]


def test_records_inside_one_object(tmp_path):
    write(tmp_path, {"a.json": '{"data": [\n{"text": "a"},\n{"text": "b"}\n]}'})
    assert documents_of(tmp_path, text_field="data.text") == ["a", "b"]


@pytest.mark.parametrize("first", ["[1, 2]", '{"text": "a",', '{"te', "{"])
def test_a_bad_first_line_does_not_hide_json_lines(tmp_path, first):
    write(tmp_path, {"a.jsonl": f"{first}\n{LINES}"})
    assert documents_of(tmp_path, on_error="skip") == DOCUMENTS


CHATS = [
    {"title": "t", "messages": [{"content": "a"}, {"content": None}, {"content": "b"}], "a.b": "c"},
    {"title": None, "messages": [], "a.b": "d"},
]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_several_fields_and_paths_into_lists(tmp_path, name):
    frame = pl.DataFrame(CHATS)
    (frame.write_ndjson if name == "a.jsonl" else frame.write_parquet)(tmp_path / name)
    assert documents_of(tmp_path, text_field=["messages.content", "title"]) == ["a", "b", "t"]
    assert documents_of(tmp_path, text_field=["title", "a.b"]) == ["t", "c", "d"]
    for options in ({}, {"text_field": "titel"}, {"text_field": ["title", "messages"]}):
        with pytest.raises(vf.CorpusError, match="text_field="):
            documents_of(tmp_path, **options)
    with pytest.raises(vf.CorpusError, match=r"title, messages\.content, a\.b"):
        documents_of(tmp_path)


def test_null_rows_are_no_documents_and_are_counted(tmp_path):
    many = '{"text": "a"}\n{"text": null}\n{"id": 1}\n{"text": ""}\n' * 100
    write(tmp_path, {"a.jsonl": many, "b.csv": "id,text\n1,\n2,007\n"})
    pl.DataFrame({"text": ["a", None]}).write_parquet(tmp_path / "c.parquet")
    with pytest.warns(vf.VocabframeWarning, match="left out 202 null rows"):
        manifest = vf.count(tmp_path).manifest
    assert manifest.select("documents", "null_rows").rows() == [(200, 200), (1, 1), (1, 1)]


def test_empty_shards_are_no_documents(tmp_path):
    empty = {"a.jsonl": "", "b.json": "[ ]", "c.csv": "", "d.csv": "text\n"}
    assert documents_of(write(tmp_path, empty | {"e.jsonl.gz": gzip.compress(b"")})) == []


@pytest.mark.parametrize("indent", [None, 2])
@settings(max_examples=25)
@given(
    texts=st.lists(
        st.text(st.sampled_from('a "\\[]{},:\n\r\x00é😀'), max_size=12), min_size=1, max_size=3
    )
)
def test_json_agrees_with_the_standard_library(tmp_path, any_block, monkeypatch, indent, texts):
    monkeypatch.setattr("vocabframe.corpus.formats.records.SAMPLE", 1)
    records = [{"n": [[{}], text], "text": text} for text in texts]
    write(tmp_path, {"a.json": json.dumps(records, indent=indent)})
    write(tmp_path, {"b.jsonl": "\n".join(json.dumps(r, ensure_ascii=not indent) for r in records)})
    assert documents_of(tmp_path) == texts * 2


IN_MEMORY = {
    "list": lambda: DOCUMENTS,
    "generator": lambda: (text for text in DOCUMENTS),
    "records": lambda: RECORDS,
    "frame": lambda: pl.concat([pl.DataFrame([record]) for record in RECORDS], rechunk=False),
    "lazy": lambda: pl.LazyFrame(RECORDS),
    "series": lambda: pl.Series(DOCUMENTS),
    "table": lambda: pa.Table.from_pylist(RECORDS),
    "array": lambda: pa.chunked_array([DOCUMENTS[:1], DOCUMENTS[1:]]),
}


@pytest.mark.parametrize("name", IN_MEMORY)
def test_documents_in_memory(any_block, name):
    assert documents_of(IN_MEMORY[name]()) == DOCUMENTS
    assert vf.build(IN_MEMORY[name]()) == vf.build(iter(DOCUMENTS))


def test_where_documents_end_is_part_of_their_identity():
    assert vf.count(iter(["ab", "c"])).corpus_id != vf.count(iter(["a", "bc"])).corpus_id


@pytest.mark.parametrize("source", [["data/a.txt", "data/b.txt"], [], 7, {"text": ["a"]}])
def test_what_is_no_corpus_is_refused(source):
    with pytest.raises(vf.CorpusError):
        vf.build(source)


@pytest.mark.peer
def test_pandas():
    import pandas as pd

    assert documents_of(pd.DataFrame(RECORDS)) == documents_of(pd.Series(DOCUMENTS)) == DOCUMENTS
    mixed = pd.DataFrame({"text": ["a", None, 7, "b"], "other": [1, "x", None, 2.0]})
    assert documents_of(mixed, on_error="skip") == ["a", "b"]


@pytest.mark.peer
def test_datasets_and_their_cache(tmp_path):
    import datasets

    data = datasets.Dataset.from_list(RECORDS)
    assert documents_of(data.select([2, 0])) == [DOCUMENTS[2], DOCUMENTS[0]]
    assert documents_of(data.to_iterable_dataset()) == DOCUMENTS
    datasets.DatasetDict(train=data).save_to_disk(tmp_path)
    datasets.load_from_disk(tmp_path).map(lambda row: {"text": "derived"})
    assert documents_of(tmp_path) == DOCUMENTS


PARTS = [{"type": "text", "text": "b"}, {"type": "image", "text": None}]
AS_MET = {
    "chat": ({"m": [{"content": "a"}, {"content": PARTS}]}, "m.content"),
    "lists": ([[{"v": "a"}], [[{"v": "b"}]]], "v"),
    "strings": ([["a"], ["b"]], "[]"),
    "pandas": ({"id": {"0": 7, "3": 8}, "text": {"0": "a", "3": "b"}}, None),
    "a path into pandas": ({"v": {"0": ["a", "b"], "1": "c"}}, "v.0[]"),
    "wrapped": ('{"data": [{"text": "a"},\n{"text": "b"}]}\n', "data.text"),
    "commas first": ('{"data": [{"text": "a"}\n,{"text": "b"}\n]}', "data.text"),
}


@pytest.mark.parametrize("name", AS_MET)
def test_json_as_it_is_met(tmp_path, any_block, name):
    value, field = AS_MET[name]
    write(tmp_path, {"a.json": value if isinstance(value, str) else json.dumps(value)})
    assert documents_of(tmp_path, text_field=field) == ["a", "b"]


def test_a_long_object_whose_lines_look_like_records(tmp_path):
    text = "a" * 1000  # the file is longer than the start that shows its layout
    write(tmp_path, {"a.json": '{"data": [' + ",\n".join([f'{{"text": "{text}"}}'] * 1200) + "]}"})
    assert documents_of(tmp_path, text_field="data.text") == [text] * 1200


def test_typed_parts_in_parquet(tmp_path):
    pl.DataFrame([{"m": [{"content": PARTS}]}]).write_parquet(tmp_path / "a.parquet")
    assert documents_of(tmp_path, text_field="m.content") == ["b"]


@pytest.mark.parametrize("field", [None, "text"])
def test_json_lines_under_another_name_stop_the_run(tmp_path, field):
    write(tmp_path, {"wiki_00": LINES, "code": '{"a" + b}\n'})
    with pytest.raises(vf.CorpusError, match=r"wiki_00: .*format=.jsonl.*format=.text"):
        vf.count(tmp_path, text_field=field, on_error="skip")
    assert vf.count(tmp_path, format="text").total_documents == 2


def test_a_parquet_footer_that_says_no_rows(tmp_path):
    data = table_bytes("write_parquet")
    # In Thrift, the file's 3 rows are the field 0x16 0x06, before its list of one row group.
    at = data.index(b"\x16\x06\x19\x1c")
    write(tmp_path, {"a.parquet": data[: at + 1] + b"\0" + data[at + 2 :]})
    assert pq.read_metadata(tmp_path / "a.parquet").num_rows == 0
    assert documents_of(tmp_path) == DOCUMENTS


def test_times_beside_the_text_are_never_made_into_python_values(tmp_path):
    kind = pa.list_(pa.struct({"text": pa.string(), "at": pa.int64(), "day": pa.int32()}))
    timed = pa.list_(pa.struct({"text": pa.string(), "at": pa.timestamp("ns"), "day": pa.date32()}))
    turns = pa.array([[{"text": "a", "at": 1, "day": 2**30}]], kind).cast(timed)
    pq.write_table(pa.table({"turns": turns}), tmp_path / "a.parquet")
    assert documents_of(tmp_path, text_field="turns.text") == ["a"]
