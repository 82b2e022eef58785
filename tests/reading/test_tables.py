"""Delimited files: the rule for delimiter, header and quoting, and columns of counts."""

import csv
import io
import json
import tracemalloc

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import counted, documents_of, quietly, write

import vocabframe as vf
from vocabframe.corpus.formats.delimited import _Dialect

NUMBERED = {"header": "none", "text_field": "2"}
READ = {
    "headerless.csv": ('"3","oil, up"\n"4","gas"\n', NUMBERED, ["oil, up", "gas"]),
    "gaps.tsv": ("\ta\n\tb\n*\tc\n", NUMBERED, ["a", "b", "c"]),
    "one.csv": ("a, b\nc\n", {"header": "none", "delimiter": "tab"}, ["a, b", "c"]),
    "colons.csv": ("id:text\n1:a,b\n", {"delimiter": ":"}, ["a,b"]),
    "wide.csv": ('id¦text\n1¦"a¦b"\n2¦©\n', {"delimiter": "¦"}, ["a¦b", "©"]),
    "percent.csv": ('id%text\n1%"a%b"\n', {"delimiter": "%"}, ["a%b"]),
    "tabs.csv": ("id\ttext\n1\ta\n", {"delimiter": "\\t"}, ["a"]),
    "line.csv": ('a "title,b\nc,text\nid,text\n1,a\n', {"header": 3}, ["a"]),
    "years.csv": ("2020,review\n1,a\n", {"header": "1"}, ["a"]),
    "year.csv": ("id,text,2020\n1,a,5\n", {}, ["a"]),
    "index.csv": (",text\n0,a\n1,text\n", {}, ["a", "text"]),
    "frequent.csv": ("word,n\nthe,9\ntext,3\n", {}, ["the", "text"]),
    "column.csv": ("My notes\n\ntext\na\n", {}, ["a"]),
    "block.csv": ("Notes\nBy,me\n\n,n,text\n0,1,a\n", {}, ["a"]),
    "late.csv": ("\n" * 500 + "text\na\n", {}, ["a"]),
    "literal.csv": ('id,text\n1,"a"\n2,"b\n', {"quoting": "none"}, ['"a"', '"b']),
    "bare.tsv": ('id\ttext\n1\t"Stop"\n2\t"Go" I said\n', {}, ['"Stop"', '"Go" I said']),
    "inches.tsv": ('id\ttext\n1\t5" nail\n2\t"Stop"\n', {}, ['5" nail', '"Stop"']),
    "quoted.tsv": ('"id"\t"text"\n1\t"a"\n2\t"b\n""c"""\n', {}, ["a", 'b\n"c"']),
    "insisted.tsv": ('id\ttext\n1\t"a\n2\tb"\n', {"quoting": "csv"}, ["a\n2\tb"]),
    "models.csv": ("text,t5,bart\na,b,c\n", {}, ["a"]),
    "years only.csv": ("text,2020,2021\na,3,4\n", {}, ["a"]),
    "chat.csv": ("sender name,type,text\nbo,text,a\nal,photo,b\n", {}, ["a", "b"]),
    "like rows.csv": ('id,text\n1,"a\n2,b\n3,c"\n', {}, ["a\n2,b\n3,c"]),
    "short row.csv": ('text,other\n"a,b"\n', {}, ["a,b"]),
    "like rows.tsv": ('id\ttext\n1\t"a\n2\tb"\n3\t"""c"""\n', {}, ["a\n2\tb", '"c"']),
    "text title.csv": ("Text,\nid,text\n5,a\n", {}, ["a"]),
    "r.tsv": ('"text"\t"n"\n"x"\t"a"\t5\n"y"\t"b"\t3\n', {}, ["a", "b"]),
    "r bare.tsv": ("text\tn\n1\ta\t5\n2\tb\t3\n", {}, ["a", "b"]),
    "r one.csv": ('"text"\n"1","a"\n"2","b"\n', {}, ["a", "b"]),
    "spark.csv": (
        'n,text\n1,"\\"a\\", \\\\"\n2,C:\\\\b\\c\n',
        {"quoting": "backslash"},
        ['"a", \\', "C:\\\\b\\c"],
    ),
    "survey.csv": ('n,text\nAge,"How\nso?"\n{},{}\n1,a\n2,b\n', {"header": "1-3"}, ["a", "b"]),
    "no survey.csv": ("n,text\nx,a\n1,b\n2,c\n", {"header": 1}, ["a", "b", "c"]),
    "missing.csv": ("n,m,text\nNA,,a\n1,1,b\n2,2,c\n", {}, ["a", "b", "c"]),
    "twice.csv": ("x,x,text\n1,2,a\n", {}, ["a"]),
    "letter.csv": ('to,text\nx,"Hi\nBob, hello"\n', {}, ["Hi\nBob, hello"]),
}


@pytest.mark.parametrize("name", READ)
def test_tables_that_are_read(tmp_path, any_block, name):
    content, options, expected = READ[name]
    assert documents_of(write(tmp_path, {name: content}), **options) == expected


PLAIN = "1\tplain\n" * 300
REFUSED = {
    "labels.tsv": ("ham\tSee you\nspam\tWin now\n", {}, "header=.none"),
    "cola.tsv": ("ab\t1\t\tOne.\nab\t0\t*\tTwo.\n", {}, "line 1: .*header=.none"),
    "second.csv": ("kind,body\ntext,hello\nimage,cat\n", {}, "one or more of: kind, body"),
    "unnamed.csv": (",body\n0,text\n1,b\n", {}, "line 1: .*text_field=.*body"),
    "words.csv": ("apple\nfig\ntext\npear\n", {}, "header=.none"),
    "short.csv": ("id,text\n1,a\n", {"header": 9}, "no row on line 9"),
    "cells.tsv": ('text\tother\n"a\tb"\n', {}, "line 2: .*quoting="),
    "rows.tsv": ('id\ttext\n1\t"a\n2\tb\n3\tc"\n', {}, "line 2: .*quoting="),
    "dated.csv": ("Made,2026-01-01\nkind,text\nx,a\n", {}, "header's line to header="),
    "lacking.csv": ("kind,body\ntext,a\n", {"text_field": "text"}, "one or more of: kind, body"),
    "text title.csv": ("Text\nid,body\n1,a\n", {}, "header's line to header="),
    "place.csv": ('"3","oil","up"\n"4","gas","down"\n', {"text_field": "3"}, "header=.none"),
    "ragged.csv": ("a, b\nc\n", {"header": "none"}, "delimiter="),
    "needless.tsv": ('id\ttext\n1\t"Stop"\n', {}, "line 2: .*quoting="),
    "late.tsv": (f'id\ttext\n1\t"a,b"\n{PLAIN}2\t"Go" I said\n', {}, "line 303: .*quoting="),
    "spark.csv": ('id,text\n1,"\\"a\\" b"\n', {}, "line 2: .*quoting=.backslash"),
    "spark.tsv": ('id\ttext\n1\t"\\"a\\" b"\n', {}, "line 2: .*quoting=.backslash"),
    "survey.csv": ("n,text\nAge,How so?\n{},{}\n1,a\n2,b\n", {}, "line 2: .*header=.1-3"),
    "blank labels.csv": ("id,a,b,text\n,,,Response\n1,2,3,x\n", {}, "header=.1-2"),
    "twice.csv": ("id,text,text\n1,a,b\n", {}, "2 columns named 'text'"),
}


@pytest.mark.parametrize("on_error", ["fail", "skip"])
@pytest.mark.parametrize("name", REFUSED)
def test_tables_in_doubt_name_the_flag(tmp_path, any_block, name, on_error):
    content, options, message = REFUSED[name]
    with pytest.raises(vf.CorpusError, match=message):
        documents_of(write(tmp_path, {name: content}), on_error=on_error, **options)


def test_a_comma_in_every_text_is_not_taken_for_row_names(tmp_path):
    with pytest.raises(vf.CorpusError, match="line 2: the row has 3 cells"):
        documents_of(write(tmp_path, {"a.csv": "id,text\n1,a, b\n2,c, d\n"}))


def test_the_limit_of_the_csv_module_is_neither_changed_nor_felt(tmp_path):
    long, before = "a,\n" * 20 + "b" * 200_000, csv.field_size_limit(10)
    try:
        assert documents_of(write(tmp_path, {"a.csv": f'id,text\n1,"{long}"\n'})) == [long]
        assert csv.field_size_limit() == 10
    finally:
        csv.field_size_limit(before)


CELLS = st.text(st.sampled_from('a é",;\t\n\r'), min_size=1, max_size=8).filter(str.strip)


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@settings(max_examples=25)
@given(
    texts=st.lists(CELLS, max_size=6), quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
)
def test_what_the_standard_library_writes_comes_back(
    tmp_path, any_block, delimiter, texts, quoting
):
    sink = io.StringIO()
    rows = [("gap", "text", "id"), *(("", text, n) for n, text in enumerate(texts))]
    csv.writer(sink, delimiter=delimiter, quoting=quoting).writerows(rows)
    assert documents_of(write(tmp_path, {"a.csv": sink.getvalue()})) == texts


@settings(max_examples=150)
@given(
    text=st.text(st.sampled_from('aa,,""\n\n\r é\\'), max_size=14),
    quoting=st.sampled_from(["csv", "none", "backslash"]),
)
def test_arrow_and_python_parse_alike(read, tmp_path, monkeypatch, text, quoting):
    def parsed():
        options = {"quoting": quoting, "header": 1, "on_error": "skip"}
        texts, manifest = read(tmp_path, text_field=["a", "b"], **options)
        return texts, manifest.rows()

    write(tmp_path, {"a.csv": f"a,b\nx,y\n{text}\nx,y\n"})
    with monkeypatch.context() as patch:
        patch.setattr(_Dialect, "at_once", lambda *_: None)
        expected = parsed()
    assert parsed() == expected


def test_a_title_is_told_in_the_summary(cli, tmp_path):
    write(tmp_path, {"a.csv": "Survey\n\nid;text\n1;a\n", "b.csv": "Survey\nid,text\n1,a\n2,b,c\n"})
    assert "left out 2 lines as a title" in cli("build", "a.csv").out
    assert "; the header is on line 2" in cli("build", "b.csv", "--on-error", "skip").err


def test_quotes_that_never_close_are_passed_once(tmp_path, monkeypatch):
    fed, make = [], _Dialect.reader
    counting = lambda lines: (fed.append(1) or line for line in lines)  # noqa: E731
    monkeypatch.setattr(_Dialect, "reader", lambda own, x, **k: make(own, counting(x), **k))
    write(tmp_path, {"a.tsv": "text\tstate\n" + 'a pipe of 5"\t"new\n' * 2000})
    assert documents_of(tmp_path, quoting="none") == ['a pipe of 5"'] * 2000
    assert documents_of(tmp_path, quoting="csv", on_error="skip") == []
    assert len(fed) < 4 * 2000


def test_an_open_quote_holds_little_more_than_the_limit(tmp_path):
    write(tmp_path, {"a.csv": 'id,text\n1,"a\n' + ("b" * 39 + "\n") * 800_000})
    tracemalloc.start()
    with pytest.raises(vf.CorpusError, match=r"line 2: one record is longer.*quoting="):
        documents_of(tmp_path, max_record_size="1MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16_000_000


BIG = 2**53 + 1  # no float holds it
ROWS = [("red fox", BIG), ("never", 0), (None, 5), ("red", 2)]
FRAME = pl.DataFrame(ROWS, ["word", "n"], orient="row")
SAVERS = {
    "a.csv": FRAME.write_csv,
    "a.jsonl": FRAME.write_ndjson,
    "a.json": FRAME.write_json,
    "a.parquet": FRAME.write_parquet,
    "text.parquet": FRAME.cast({"n": pl.String}).write_parquet,
    "a.arrow": FRAME.write_ipc,
    "frame": lambda _: FRAME,
    "records": lambda _: FRAME.to_dicts(),
}


@pytest.mark.parametrize("sample", [1, 100])
@pytest.mark.parametrize("name", SAVERS)
def test_each_row_counts_as_often_as_it_says(tmp_path, monkeypatch, any_block, name, sample):
    monkeypatch.setattr("vocabframe.corpus.formats.records.SAMPLE", sample)
    source = SAVERS[name](tmp_path / name)
    with quietly():
        counts = vf.count(tmp_path if source is None else source, count_field="N", documents=True)
    assert counts.frame.select("text", "count", "documents").rows() == [
        ("red", BIG + 2, BIG + 2),
        (" ", BIG, BIG),
        ("fox", BIG, BIG),
    ]
    assert counts.manifest.select("documents", "null_rows").row(0) == (BIG + 2, 1)


@pytest.mark.parametrize("count", [-1, 1.5, "1,000", "1.000", "", None, True, "x", 2**64, [1, 2]])
def test_a_count_that_is_no_whole_number_is_a_bad_document(tmp_path, count):
    lines = [json.dumps({"text": t, "n": n}) for t, n in [("a", 3.0), ("b", count), ("c", "1e+02")]]
    table = f"text\tn\na\t3.0\nb\t{'' if count is None else count}\nc\t1e+02\n"
    for name, content in {"a.jsonl": "\n".join(lines), "a.tsv": table}.items():
        path = write(tmp_path, {name: content}) / name
        with pytest.raises(vf.CorpusError, match=r"line [23]: n is .*not a whole number"):
            vf.count(path, count_field="n")
        with quietly():
            assert counted(vf.count(path, count_field="n", on_error="skip")) == [
                ("c", 100),
                ("a", 3),
            ]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.txt"])
def test_counts_that_are_not_there_always_stop_the_run(tmp_path, name):
    write(tmp_path, {name: '{"text": "a"}' if name == "a.jsonl" else "text\na\n"})
    with pytest.raises(vf.CorpusError, match=r"count_field=|has no field 'n'"):
        vf.count(tmp_path, count_field="n", on_error="skip")


def test_the_counts_are_part_of_the_identity(tmp_path):
    write(tmp_path, {"a.csv": "text,m,n\na,1,2\n"})
    assert len({vf.count(tmp_path, count_field=n).corpus_id for n in (None, "m", "n")}) == 3
    frames = [pl.DataFrame({"text": "a", "n": n}) for n in (1, 2)]
    assert len({vf.count(frame, count_field="n").corpus_id for frame in frames}) == 2


def test_a_row_of_totals_is_no_text(tmp_path):
    write(tmp_path, {"a.csv": "text,n\ntotal,1\nb,2\n", "b.csv": "text,n\na,1\nb,2\nTotal,3\n"})
    with pytest.raises(vf.CorpusError, match=r"b\.csv: its last row is the total"):
        vf.count(tmp_path, count_field="n")
    assert documents_of(tmp_path / "a.csv", count_field="n") == ["total", "b"]


def test_sums_never_wrap(tmp_path):
    folder = write(tmp_path / "c", {f"{n}.csv": f"text,n\na,{2**63}\n" for n in (1, 2)})
    assert vf.count(folder / "1.csv", count_field="n").total_tokens == 2**63
    for work in (None, tmp_path / "work", tmp_path / "work"):
        with pytest.raises(vf.CorpusError, match=r"2\^64 bytes"):
            vf.count(folder, count_field="n", work_dir=work)


def test_counts_in_spans(tmp_path, monkeypatch):
    monkeypatch.setattr("vocabframe.engine.shards.SPAN", 1500)
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 512)
    path = write(tmp_path, {"a.jsonl": '{"text": "a", "N": 3}\n' * 500}) / "a.jsonl"
    counts = vf.count(path, count_field="n", work_dir=tmp_path / "work")
    assert (counted(counts), counts.total_documents) == ([("a", 1500)], 1500)
    assert counts.corpus_id == vf.count(path, count_field="n").corpus_id


@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": "ab"},
        {"delimiter": '"'},
        {"header": 0},
        {"header": True},
        {"header": "3-1"},
        {"quoting": "all"},
        {"max_skipped": 1.5},
        {"count_field": "a", "text_field": "a"},
        {"encoding": "idna"},
        {"encoding": "hex"},
    ],
)
def test_bad_settings(options):
    with pytest.raises(vf.ConfigError):
        vf.count(iter(["a"]), **options)
