"""Sources that only a Python program can give."""

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from support import counted, documents_of, opened, write

import vocabframe as vf

TABLE = pa.table({"n": [1, 2], "text": ["a", "b"]})


class Stream:
    def __init__(self, data):
        self.data = data

    def __arrow_c_stream__(self, requested_schema=None):
        return self.data.__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize("wrap", [Stream, ds.dataset, lambda t: ds.dataset(t).scanner()])
def test_anything_that_gives_arrow(wrap):
    assert documents_of(wrap(TABLE)) == ["a", "b"]


def test_a_stream_is_not_gathered_first(monkeypatch):
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 7)
    taken = []
    parts = (taken.append(1) or TABLE.to_batches()[0] for _ in range(100))
    next(opened(Stream(pa.RecordBatchReader.from_batches(TABLE.schema, parts))).batches(None))
    assert len(taken) < 5


def test_a_lazy_frame_is_filtered_and_its_faults_are_told(tmp_path):
    pl.DataFrame(TABLE).write_parquet(tmp_path, partition_by="n")
    table = pl.scan_parquet(tmp_path)
    assert documents_of(table.filter(n=2)) == ["b"]
    with pytest.raises(vf.CorpusError, match=r"LazyFrame cannot be read.*nope"):
        documents_of(table.select("nope"))


@pytest.mark.peer
def test_a_duckdb_relation():
    import duckdb

    with duckdb.connect() as db:
        assert documents_of(db.sql("select 'a' || range as body from range(2)")) == ["a0", "a1"]


@pytest.mark.parametrize(
    "items", [["my corpus/a.txt", "my corpus/b.txt"], ["./my corpus"], ["a.txt", "b"], ["node.js"]]
)
def test_a_list_that_could_be_paths_or_documents(tmp_path, monkeypatch, items):
    monkeypatch.chdir(write(tmp_path, {"a.txt": "x"}))
    with pytest.raises(vf.CorpusError, match=r"paths or documents.*iter\(documents\)"):
        vf.count(items)
    assert documents_of(iter(items)) == items


def test_a_list_that_leaves_no_doubt(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"a.txt": "x", "my b": "y"}))
    assert documents_of(["my b", "*.txt"]) == ["y", "x"]
    texts = ["It ends here.", "red and/or blue", "It costs 3.50", "fox"]
    assert documents_of(texts) == texts


LISTS = [["a", "b"], ["a"]] * 1500


@pytest.mark.parametrize(
    "wrap", [list, iter, lambda lists: ({"tokens": each} for each in lists)], ids=range(3)
)
def test_lists_of_tokens_are_records(wrap):
    counts = vf.build(records=wrap(LISTS), documents=True).counts
    assert counts.frame.select("text", "documents").rows() == [("a", 3000), ("b", 1500)]
    assert counts.corpus_id == vf.build(records=pl.DataFrame({"text": LISTS})).counts.corpus_id
    with pytest.raises(vf.CorpusError, match="records="):
        vf.build(wrap(LISTS))


def test_texts_are_no_records():
    with pytest.raises(vf.CorpusError, match="not a list of tokens"):
        vf.build(records=iter(["a b"]))


@pytest.mark.peer
def test_a_dataset_of_tokens_is_records():
    import datasets

    data = datasets.Dataset.from_dict({"id": [1, 2], "tokens": LISTS[:2]})
    for each in (data, data.to_iterable_dataset()):
        assert counted(vf.build(records=each).counts) == [("a", 2), ("b", 1)]
    with pytest.raises(vf.CorpusError, match="records="):
        vf.build(data)
