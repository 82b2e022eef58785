"""Words that are already cut, labels beside tokens, and the notices of a build."""

import polars as pl
import pytest
from support import ordinary, quietly, write

import vocabframe as vf

LISTS = [["b", "a", "the", "b"], [], ["b", "a"]]


def test_a_list_column_is_a_document_a_row(tmp_path):
    frame = pl.DataFrame({"tokens": LISTS, "label": ["x", "x", None]})
    frame.write_parquet(path := tmp_path / "cut.parquet")
    options = {"documents": True, "ngrams": 2, "stop_words": ["the"], "adjacent": False}
    vocabulary = vf.build(records=path, by="label", out=tmp_path / "out", **options)
    assert vocabulary.frame[4:].select("text", "count", "documents").rows() == [
        *[("b", 3, 2), ("a", 2, 2), ("b a", 2, 2), ("a b", 1, 1)]
    ]
    assert vocabulary.header["total_documents"] == 3
    assert vocabulary.groups.filter(text="b").rows() == [(None, "b", 1, 1), ("x", "b", 2, 1)]
    assert vf.build(records=LISTS, **options).frame.equals(vocabulary.frame)
    assert vf.verify(tmp_path / "out", path).problems == ()
    frame.with_columns(label=pl.lit("x")).write_parquet(path)
    assert not vf.verify(tmp_path / "out", path)


def test_lists_count_as_rows_do_and_encode():
    vocabulary = vf.build(records=pl.DataFrame({"text": LISTS}))
    assert ordinary(vocabulary) == [("b", 3), ("a", 2), ("the", 1)]
    assert vf.Tokenizer(vocabulary).encode(["a", "b", "?"], bos=False) == [5, 4, 1]


def test_lists_beside_the_raw_text_are_pointed_to():
    frame = pl.DataFrame({"text": ["b a", "?"], "words": [["b", "a"], None]})
    with pytest.raises(vf.CorpusError, match=r"text_field=.words"):
        vf.build(records=frame)
    with pytest.warns(vf.VocabframeWarning, match="1 null row"):
        assert ordinary(vf.build(records=frame, text_field="words")) == [("a", 1), ("b", 1)]


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        ({"text": [["a"], ["b", None]]}, {}, "row 2: a token is null"),
        ({"text": [[1]]}, {}, "no string column"),
        ({"text": ["a"]}, {"ngrams": 2}, "needs a list"),
        ({"text": [["a b"]]}, {"ngrams": 2}, "holds a space"),
        ({"text": ["a"]}, {"by": "label"}, "named label"),
        ({"text": ["a"]}, {"by_source": True}, "as they stand"),
        (
            {"text": ["a", "a"], "document": 0, "g": [1, 2]},
            {"by": "g", "documents": True},
            "several",
        ),
    ],
)
def test_records_that_cannot_be_counted_are_refused(records, options, message):
    with pytest.raises(vf.VocabframeError, match=message):
        vf.build(records=pl.DataFrame(records), **options)


def test_tokens_keep_their_row_and_label_past_a_null_text():
    frame = pl.DataFrame({"text": ["a", None, "", "b c"], "stars": [5, 4, 3, 2]})
    with quietly():
        records = vf.token_records(frame, row=True, columns="stars", stop_words=["b"])
    assert records.rows() == [
        *[(0, 0, "a", "word", 0, 5), (2, 1, " ", "space", 3, 2), (2, 2, "c", "word", 3, 2)]
    ]


def test_rows_of_files_and_of_a_document_in_parts(tmp_path, any_block):
    write(tmp_path, {"a.txt": "one two three four", "b.jsonl": '{"text": "x"}\n{"text": "y"}\n'})
    records = vf.token_records(tmp_path, row=True, drop_kind="space")
    assert records.select("document", "row").rows() == [(0, 0)] * 4 + [(1, 0), (2, 1)]
