"""`encode_column` and `count_column`, of expressions and of each library's columns."""

import os
import subprocess
import sys

import polars as pl
import pyarrow as pa
import pytest
from tokenizers import Tokenizer, models
from trimming.tiny import documents, trained

import vocabframe as vf

TEXTS = [None, "a b", "", None, "c"]
IDS, LENGTHS = [None, [2, 4, 5], [2], None, [2, 6]], [None, 3, 1, None, 2]


@pytest.fixture
def tokenizer(letters):
    return vf.Tokenizer(letters)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Binary])
def test_a_series_keeps_its_name_and_nulls(tokenizer, any_block, dtype):
    texts = pl.Series("body", TEXTS).cast(dtype)
    for end in (5, 1, 0):
        ids, lengths = tokenizer.encode_column(texts[:end]), tokenizer.count_column(texts[:end])
        assert (ids.name, ids.dtype, ids.to_list()) == ("body", pl.List(pl.UInt32), IDS[:end])
        assert (lengths.name, lengths.dtype, lengths.to_list()) == ("body", pl.Int64, LENGTHS[:end])


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_expressions_in_a_lazy_query(tokenizer, engine):
    query = pl.LazyFrame({"text": TEXTS}).select(
        tokenizer.encode_column(pl.col("text")), n=tokenizer.count_column(pl.col("text"))
    )
    assert query.collect_schema() == {"text": pl.List(pl.UInt32), "n": pl.Int64}
    assert query.collect(engine=engine).rows() == list(zip(IDS, LENGTHS, strict=True))
    assert query.filter(pl.col("n") > 2).collect(engine=engine).rows() == [([2, 4, 5], 3)]


def test_an_expression_within_groups(tokenizer):
    frame = pl.DataFrame({"group": [1, 1, 2, 2, 2], "text": TEXTS})
    tokens = tokenizer.count_column(pl.col("text"), bos=False).sum()
    assert frame.group_by("group").agg(tokens).sort("group").rows() == [(1, 2), (2, 1)]


def test_arrow_columns(tokenizer):
    for texts in (pa.array(TEXTS), pa.chunked_array([TEXTS[:2], TEXTS[2:]])):
        ids, lengths = tokenizer.encode_column(texts), tokenizer.count_column(texts)
        assert isinstance(ids, pa.ChunkedArray) == isinstance(texts, pa.ChunkedArray)
        assert (ids.to_pylist(), lengths.to_pylist()) == (IDS, LENGTHS)


@pytest.mark.peer
@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_a_pandas_column_keeps_its_index(tokenizer, tmp_path, dtype):
    import pandas as pd

    frame = pd.DataFrame({"text": TEXTS}, index=[9, 7, 5, 3, 1], dtype=dtype)
    frame["ids"], frame["n"] = (
        each(frame["text"]) for each in (tokenizer.encode_column, tokenizer.count_column)
    )
    frame.to_parquet(tmp_path / "t.parquet")
    assert pd.read_parquet(tmp_path / "t.parquet").loc[7, "ids"].tolist() == [2, 4, 5]
    assert pl.read_parquet(tmp_path / "t.parquet")["ids", "n"].rows() == [
        *zip(IDS, LENGTHS, strict=True)
    ]
    with pytest.raises(vf.ConfigError, match="more than texts"):
        tokenizer.encode_column(pd.Series(["a", 7]))


@pytest.mark.parametrize(
    ("texts", "message"),
    [("text", r"not a str\. Give pl\.col"), (["a"], "not a list"), (pl.Series([7]), "int cannot")],
)
def test_what_is_no_column_of_texts(tokenizer, texts, message):
    with pytest.raises(vf.ConfigError, match=message):
        tokenizer.encode_column(texts)


def test_dropped_characters_are_told():
    tokenizer = vf.Tokenizer(Tokenizer(models.BPE({"a": 0}, [])))
    with pytest.warns(vf.VocabframeWarning, match="dropped 2 characters"):
        assert tokenizer.count_column(pl.Series(["ab", "ba"])).to_list() == [1, 1]


BUSY = """
import sys, polars as pl, tokenizers, vocabframe as vf
from vocabframe.corpus import batches
batches.BLOCK = 2**15
frame, theirs = pl.read_parquet(sys.argv[1]), tokenizers.Tokenizer.from_file(sys.argv[2])
expected = [theirs.encode(text, add_special_tokens=False).ids for text in frame["text"]]
words = vf.Tokenizer(vf.build(frame))
for engine in ("in-memory", "streaming"):
    ours, text = vf.Tokenizer(theirs), pl.col("text")
    options = {"bos": False, "allow_special": True}
    query = frame.lazy().select(
        ids=ours.encode_column(text, **options),
        n=ours.count_column(text, **options),
        wrapped=text.map_batches(vf.Tokenizer(theirs).count_column, pl.Int64),
        words=words.count_column(text),
    )
    found = query.collect(engine=engine)
    assert found["ids"].to_list() == expected and found["n"].to_list() == list(map(len, expected))
"""


@pytest.mark.parametrize("threads", ["1", "3"])
def test_expressions_that_take_all_of_polars_threads_do_not_wait_for_ever(tmp_path, threads):
    pl.DataFrame({"text": documents(3000, 1)}).write_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.json").write_text(trained("byte_level"), encoding="utf-8")
    command = [sys.executable, "-c", BUSY, tmp_path / "t.parquet", tmp_path / "t.json"]
    subprocess.run(
        command, check=True, timeout=120, env=os.environ | {"POLARS_MAX_THREADS": threads}
    )
