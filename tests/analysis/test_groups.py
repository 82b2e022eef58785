"""How groups are named, periods, and what is asked of them."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from support import FIXTURES, quietly, write

import vocabframe as vf
from vocabframe.corpus.groups import natural

MOMENTS = [
    dt.datetime(2020, 12, 31, 23, 30),
    dt.datetime(2021, 1, 3),
    dt.datetime(2021, 1, 4),
    None,
]
PERIODS = {  # the first Thursday of 2021 is 7 January
    "year": ["2020", "2021", "2021", None],
    "month": ["2020-12", "2021-01", "2021-01", None],
    "week": ["2020-W53", "2020-W53", "2021-W01", None],
    "day": ["2020-12-31", "2021-01-03", "2021-01-04", None],
}


def groups(source=None, **options):
    """The group of each document, where their texts are a, b, c and so on."""
    return vf.build(source, **options).groups.sort("text")["group"].to_list()


@pytest.mark.parametrize("period", PERIODS)
def test_periods_of_every_kind_of_date(tmp_path, period):
    frame, at = pl.DataFrame({"text": [*"abcd"], "at": MOMENTS}), pl.col("at")
    zoned = frame.with_columns(at.dt.replace_time_zone("America/New_York"))
    zoned.write_csv(tmp_path / "a.csv")
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.with_columns(at.dt.date()).write_parquet(tmp_path / "a.parquet")
    for source in (frame, zoned, frame.to_dicts(), *tmp_path.iterdir()):
        assert groups(source, by="at", period=period) == PERIODS[period], source
    assert groups(records=frame, by="at", period=period) == PERIODS[period]
    assert (
        groups(zoned.select("text", m=pl.struct("at")), by="m.at", period=period) == PERIODS[period]
    )


@pytest.mark.parametrize(
    "bad", ["31/01/2020", "2020-02-30", "2020", "1601011200000", 20200131, True]
)
def test_what_is_no_date_is_a_bad_document(tmp_path, bad):
    rows = [{"text": "a", "at": "2020-01-31T10:00Z"}, {"text": "b", "at": bad}]
    path = write(tmp_path, {"a.jsonl": "\n".join(map(json.dumps, rows))}) / "a.jsonl"
    with pytest.raises(vf.CorpusError, match=r"line 2: at is .*, not a date"):
        vf.count(path, by="at", period="month")
    with pytest.warns(vf.VocabframeWarning, match="skipped 1 bad document"):
        assert groups(path, by="at", period="month", on_error="skip") == ["2020-01"]
    for name in ("source", "records"):
        with pytest.raises(vf.CorpusError, match="not a date"):
            vf.build(**{name: pl.DataFrame(rows[1:])}, by="at", period="month")


def test_periods_resume_verify_and_merge_only_alike(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("vocabframe.engine.shards.SPAN", 2000)
    frame = pl.DataFrame({"text": "a b", "at": [f"2020-{n % 12 + 1:02}-01" for n in range(240)]})
    frame.write_ndjson("a.jsonl")
    vocabulary = vf.build("a.jsonl", by="at", period="month", work_dir="work", out="output")
    assert vocabulary.groups.filter(text="a")["count"].to_list() == [20] * 12
    assert vf.verify("output", "a.jsonl").problems == ()
    assert (
        "--period year" in cli("build", "--counts", "output", "--by", "at", "--period", "year").err
    )
    assert "Name it with --by" in cli("build", "a.jsonl", "--period", "year").err


def test_equal_numbers_are_one_group(tmp_path):
    values = ["5", "5.0", "0.50", "1e2", "-0.0", '"5.0"']
    lines = (f'{{"text": "{t}", "n": {n}}}\n' for t, n in zip("abcdef", values, strict=True))
    expected = ["5", "5", "0.5", "100", "0", "5.0"]
    assert groups(write(tmp_path, {"a.jsonl": "".join(lines)}), by="n") == expected
    frame = pl.DataFrame({"text": [*"abc"], "n": [5.0, 0.5, float("nan")]})
    assert groups(frame, by="n") == groups(frame.to_dicts(), by="n") == ["5", "0.5", None]


@pytest.mark.peer
def test_the_periods_and_intervals_of_pandas(tmp_path):
    import pandas as pd

    frame = pd.DataFrame({"text": [*"abcd"], "at": pd.to_datetime(MOMENTS)})
    frame["month"] = frame["at"].dt.to_period("M")
    frame.to_parquet(tmp_path / "a.parquet")
    frame["age"] = pd.cut([3, 15, 150, np.nan], [0, 10, 100, 200])
    for how in (
        {"source": frame},
        {"source": tmp_path / "a.parquet"},
        {"records": frame[["text", "month"]]},
    ):
        assert groups(**how, by="month") == PERIODS["month"]
    assert groups(frame, by="age") == ["(0, 10]", "(10, 100]", "(100, 200]", None]
    for by in ("at", "month", "age"):
        assert vf.keywords(vf.build(frame, by=by), frame[by][0])["text"][0] == "a"


def test_a_group_is_found_by_its_own_value():
    frame = pl.DataFrame({"text": [*"abcd"], "at": MOMENTS, "flag": [False, True, False, False]})
    assert vf.keywords(vf.build(frame, by="flag"), np.True_)["text"][0] == "b"
    for options in ({}, {"period": "day"}):
        for value in (MOMENTS[1], MOMENTS[1].date(), np.datetime64(MOMENTS[1]), "2021-01-03"):
            assert vf.keywords(vf.build(frame, by="at", **options), value)["text"][0] == "b"


def test_each_message_has_its_role(tmp_path):
    def chat(*turns):
        return {"title": "t", "messages": [{"role": role, "content": text} for role, text in turns]}

    chats = [chat(("user", "a"), ("bot", "b")), chat(), chat((None, "c"), ("user", "d"))]
    write(tmp_path, {"a.jsonl": "\n".join(map(json.dumps, chats))})
    options = {"text_field": "messages.content", "by": "messages.role"}
    for source in (tmp_path / "a.jsonl", pl.DataFrame(chats)):
        assert groups(source, **options) == ["user", "bot", None, "user"]
    with pytest.raises(vf.CorpusError, match="is a list"):  # the title has no one role
        groups(chats, **options | {"text_field": ["title", "messages.content"]})


def test_natural_order():
    for names in (
        ["-2", "-0.5", "0.25", "0.5", "9", "10", None],
        ["(-inf, -1.5]", "(-1.5, 2]", "(2, 10]", "(10, inf]"],
        ["2019-12", "2020-02", "2020-10"],
        ["ch9.txt", "ch10.txt", "v1.9", "v1.10"],
    ):
        assert sorted(names[1:] + names[:1], key=natural) == names


@pytest.fixture
def years():
    frame = pl.DataFrame({"text": ["War of war now", "peace now", "war peace"], "n": [9, 10, None]})
    return vf.build(frame, by="n", lowercase=True, ngrams=2, stop_words=["of"], max_size=5)


def test_trends_by_hand(cli, years):
    assert vf.trends(years, ["War", "peace now"]).rows() == [
        *[("9", "war", 2, 2e6 / 4), ("9", "peace now", 0, 0)],
        *[("10", "war", 0, 0), ("10", "peace now", 1, 500_000)],
        *[(None, "war", 1, 500_000), (None, "peace now", 0, 0)],
    ]
    years.save("output")
    facts = cli("trends", "output", "tea", "--json").json
    assert facts["rows"][0] == {"group": "9", "text": "tea", "count": 0, "per_million": 0}
    assert "does not occur" in facts["notices"][0]["message"]
    assert cli("trends", "output", "now").out.splitlines()[2].split() == [
        "10",
        "1",
        "500,000.00",
        "now",
    ]
    for token, why in (("of", "is a stop word"), ("war war now", "ngrams is 2")):
        result = cli("trends", "output", token)
        assert result.status == 1 and why in result.err


def test_the_plot_of_trends_puts_periods_in_time(years):
    frame = pl.DataFrame({"text": [*"aaba"], "at": MOMENTS})
    chart = vf.plot(vf.build(frame, by="at", period="week"), "trends", tokens="a").to_dict()
    (rows,) = chart["datasets"].values()
    assert [(row["day"], row["count"]) for row in rows] == [("2020-12-28", 2), ("2021-01-04", 0)]
    (rows,) = vf.plot(years, "trends", tokens=["war"]).to_dict()["datasets"].values()
    assert [row["group"] for row in rows] == ["9", "10", "null"]


def test_keywords_without_a_group_are_those_of_each(cli, years):
    rows = vf.keywords(years, top=2)
    assert rows["group"].to_list() == ["9", "9", "10", "10", None, None]
    for (group,), own in rows.group_by("group"):
        assert own.drop("group").equals(vf.keywords(years, group, top=2))
    years.save("output")
    assert cli("keywords", "output", "--top", 2, "--json").json["rows"] == rows.to_dicts()
    assert cli("keywords", "output").out.splitlines()[-1].split()[0] == "null"


def test_contexts_read_the_field_that_the_build_read():
    frame = pl.DataFrame({"text": ["x title"], "body": ["x body"], "label": ["y"]})
    vocabulary = vf.build(frame, text_field="body")
    assert vf.contexts(vocabulary, "x", frame)["after"].to_list() == [" body"]
    assert vf.contexts(vocabulary, "x", frame, text_field="text")["after"].to_list() == [" title"]
    assert vf.contexts(vocabulary, "x", frame.drop("body"))["after"].to_list() == [" title"]
    with quietly():
        guessed = vf.build(frame.drop("text"), by="label")
    assert vf.contexts(guessed, "x", frame.drop("text"))["after"].to_list() == [" body"]


def test_the_stored_sample_opens():
    stored = FIXTURES / "formats/v1/periods"
    assert vf.verify(stored).ok and vf.load(stored).header["max_size"] is None
    assert vf.trends(stored, "tide")["group", "count"].rows() == [("2026-01", 2), ("2026-02", 1)]
    assert "tide low" not in vf.load(stored)
