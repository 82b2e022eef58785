"""A source's rows with their other columns, and chats, as `encode` reads them."""

import datetime
import json

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import documents_of, opened, write

import vocabframe as vf
from vocabframe.corpus.spans import split

FRAME = pl.DataFrame({"n": [1, 2, 3], "text": ["a", None, "c"], "tag": ["x", "y", None]})
CHAT = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": None, "name": "é"}]


def rows(source, keep=None, chat=False, **options):
    corpus = opened(source, **options)
    corpus.chat = chat
    return [
        (text, part.columns and part.columns.to_pylist()[at], part.place(at).number)
        for part in corpus.rows(keep)
        for at, text in enumerate(part.texts.to_pylist())
    ]


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet", "ipc"])
def test_every_row_comes_with_its_columns_and_its_place(tmp_path, any_block, form):
    (tmp_path / "k=7").mkdir()
    getattr(FRAME, f"write_{form}")(tmp_path / f"k=7/a.{form}")
    kind, first = (str, 2) if form == "csv" else (int, 1)
    assert rows(tmp_path) == [
        ("a", {"n": kind(1), "tag": "x", "k": 7}, first),
        (None, {"n": kind(2), "tag": "y", "k": 7}, first + 1),
        ("c", {"n": kind(3), "tag": None, "k": 7}, first + 2),
    ]
    assert rows(tmp_path, ["k", "text"])[0] == ("a", {"k": 7, "text": "a"}, first)
    assert [text for text, *_ in rows(tmp_path, [])] == ["a", None, "c"]
    with pytest.raises(vf.CorpusError, match="no field is named 'nope'"):
        rows(tmp_path, ["nope"])


@pytest.mark.parametrize("texts", [[b"a", b"b"], [b"\xff", b"b"]])
def test_columns_keep_their_arrow_types(tmp_path, texts):
    columns = {
        "at": pa.array([datetime.datetime(2026, 1, 1)] * 2, pa.timestamp("ms", "UTC")),
        "row": pa.array([1, 2], pa.int8()),
        "kind": pa.array(["x", "y"]).dictionary_encode(),
        "meta": pa.array([{"a": [1.5]}, None]),
    }
    pq.write_table(pa.table({"text": texts, **columns}), tmp_path / "a.parquet")
    (part,) = opened(tmp_path, on_error="skip").rows(None)
    stored = pq.read_table(tmp_path / "a.parquet").drop_columns("text")
    assert part.columns.equals(stored[texts.count(b"\xff") :])


def test_json_values_of_several_kinds_come_as_text(tmp_path):
    write(tmp_path, {"a.jsonl": '{"text": "a", "x": 1, "y": 0.5}\n\n{"text": "b", "x": "1"}'})
    assert rows(tmp_path) == [("a", {"x": "1", "y": 0.5}, 1), ("b", {"x": "1", "y": None}, 3)]


def test_a_row_with_several_texts_is_refused():
    for fields in (["text", "tag"], "parts"):
        with pytest.raises(vf.CorpusError, match=r"row 1: it has 2 texts.*text_field="):
            rows(FRAME.with_columns(parts=["a b", "c d"]), text_field=fields)


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_chat_is_one_text(tmp_path, name):
    records = [
        {"id": "x", "messages": CHAT, "tools": [{"name": "f"}]},
        {"id": "y", "messages": None},
    ]
    write(tmp_path, {name: "\n".join(map(json.dumps, records))})
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(records), tmp_path / name)
    (text, columns, _), second = rows(tmp_path, chat=True)
    assert json.loads(text) == {"messages": CHAT, "tools": [{"name": "f"}]}
    assert (columns, second) == ({"id": "x"}, (None, {"id": "y"}, 2))
    with pytest.raises(vf.CorpusError, match="no field 'id' holds a list of roles"):
        rows(tmp_path, chat="id")
    with pytest.raises(vf.CorpusError, match=r"`encode` takes each as one.*without its role"):
        documents_of(tmp_path)


def test_a_named_chat_outranks_the_text_in_every_span(tmp_path):
    corpus = opened(write(tmp_path, {"a.jsonl": (json.dumps({"text": "a", "m": CHAT}) + "\n") * 9}))
    corpus.sources, corpus.chat = split(corpus.sources[0], corpus.config, None, 1).units, "m"
    assert all(unit.span for unit in corpus.sources)
    assert {part.is_chat for part in corpus.rows(())} == {True}


def test_chats_and_texts_share_no_batch(tmp_path):
    write(tmp_path, {"a/a.jsonl": json.dumps({"messages": CHAT}), "b/b.jsonl": '{"text": "b"}'})
    corpus = opened([tmp_path / "a", tmp_path / "b"])
    corpus.chat = True
    assert [(batch.is_chat, len(batch.texts)) for batch in corpus.batches(None)] == [
        (True, 1),
        (False, 1),
    ]
