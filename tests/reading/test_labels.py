"""Groups and carried columns stay beside their texts, whatever the format and the batches."""

import datetime

import polars as pl
import pytest
from support import opened, quietly, write

import vocabframe as vf
from vocabframe.engine.cuts import BEFORE_BLANKS

DAY = datetime.date(2026, 1, 2)
FRAME = pl.DataFrame(
    {
        "body": ["first text", None, "third text", "never", "fifth text"],
        "n": [2, 1, 1, 0, 3],
        "name": ["é", "x", "", "x", None],
        "year": [2**53 + 1, 1, 7, 1, None],
        "flag": [True, True, False, True, None],
        "day": [DAY, DAY, DAY, DAY, None],
    }
)
GROUPS = {
    "name": ["é", None, None],
    "year": [str(2**53 + 1), "7", None],
    "flag": ["true", "false", None],
    "day": ["2026-01-02", "2026-01-02", None],
}
FORMS = ["csv", "ndjson", "json", "parquet", "ipc", "frame", "records"]


def saved(frame, form, folder):
    if form in ("frame", "records"):
        return frame if form == "frame" else frame.to_dicts()
    getattr(frame, f"write_{form}")(folder / f"a.{form}")
    return folder / f"a.{form}"


def batches(source, carried=None, **options):
    corpus = opened(source, **options)
    corpus.carried = carried
    return list(corpus.batches(BEFORE_BLANKS))


@pytest.mark.parametrize("by", GROUPS)
@pytest.mark.parametrize("form", FORMS)
def test_groups_are_spelled_alike(tmp_path, monkeypatch, any_block, form, by):
    monkeypatch.setattr("vocabframe.corpus.formats.records.SAMPLE", 1)
    found = batches(saved(FRAME.select("body", "n", by), form, tmp_path), by=by, count_field="n")
    assert [group for batch in found for group in batch.groups.to_pylist()] == GROUPS[by]
    assert [times for batch in found for times in batch.times] == [2, 1, 3]


@pytest.mark.parametrize("form", FORMS)
def test_carried_columns(tmp_path, any_block, form):
    found = batches(saved(FRAME, form, tmp_path), ("day",), text_field="body")
    day = DAY if form in ("parquet", "ipc", "frame", "records") else "2026-01-02"
    assert [row for batch in found for row in batch.rows] == [0, 2, 3, 4]
    assert [value for batch in found for value in batch.columns["day"].to_pylist()] == [day] * 3 + [
        None
    ]
    assert [len(batch.columns) for batch in found] == [len(batch.texts) for batch in found]


def test_rows_leave_gaps_for_what_is_skipped(tmp_path, any_block):
    write(
        tmp_path, {"a.jsonl": '"a"\n{oops\n"c"', "b.txt": b"a\n\xff\nc\n", "c": "a b c d e f g h"}
    )
    found = batches(tmp_path, (), per_line=True, on_error="skip")
    assert [row for batch in found for row in batch.rows] == [0, 2, 0, 2, 0]
    assert {tuple(batch.rows) for batch in batches(tmp_path / "c", ())} == {(0,)}


def test_groups_that_are_none(tmp_path):
    write(tmp_path, {"a.jsonl": '{"text": "a", "tags": ["x"]}', "b.txt": "b"})
    with pytest.raises(vf.CorpusError, match="line 1: tags is a list"):
        batches(tmp_path / "a.jsonl", by="tags")
    with pytest.raises(vf.CorpusError, match="by= with one of: tags, text"):
        batches(tmp_path / "a.jsonl", by="tag", on_error="skip")
    with pytest.raises(vf.CorpusError, match="by_source=True"):
        batches(tmp_path / "b.txt", by="tags")


def test_groups_are_part_of_the_identity(tmp_path):
    def identity(source, by):
        corpus = opened(source, by=by, text_field="body")
        list(corpus.batches(None))
        with quietly():
            return corpus.manifest().select("sha256", "reading").row(0)

    for source in (FRAME, saved(FRAME, "csv", tmp_path)):
        assert len({identity(source, by) for by in (None, "name", "year")}) == 3
