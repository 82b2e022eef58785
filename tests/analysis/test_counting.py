"""Stop words, n-grams and groups against a plain count, however the counting is done."""

import json
import math
import pickle
import random
import re
from collections import Counter

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FIXTURES, contents, counted, quietly, words, write

import vocabframe as vf

WORDS = r"\w+"


def plain(documents, longest=1, stop=(), groups=None):
    """{(group, text): (count, documents)} of lower-cased words."""
    counts, holders = Counter(), Counter()
    for group, document in zip(groups or [None] * len(documents), documents, strict=True):
        kept = [word for word in re.findall(WORDS, document.lower()) if word not in stop]
        runs = [
            (group, " ".join(kept[at : at + n]))
            for n in range(1, longest + 1)
            for at in range(len(kept) - n + 1)
        ]
        counts.update(runs)
        holders.update(set(runs))
    return {key: (count, holders[key]) for key, count in counts.items()}


def found(counts):
    rows = counts.frame.with_columns(group=None) if counts.groups is None else counts.groups
    return {(r["group"], r["text"]): (r["count"], r.get("documents")) for r in rows.to_dicts()}


def jsonl(rows):
    return "".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in rows)


def test_runs_stay_within_a_document_and_may_pass_over_stop_words():
    texts = ["a  b\nthe c", "c d"]
    assert "b c" not in vf.build(iter(texts), ngrams=2, stop_words=["the"])
    vocabulary = vf.build(iter(texts), ngrams=2, stop_words=["the"], adjacent=False)
    kinds = dict(vocabulary.frame.filter(reserved=False).select("text", "kind").iter_rows())
    assert [text for text in kinds if kinds[text] == "ngram"] == ["a b", "b c", "c d"]
    assert counted(vocabulary.counts)[:2] == [(" ", 4), ("c", 2)]
    assert vocabulary.header["dropped"] == {"stop_words": 1}


@settings(max_examples=20)
@given(
    st.lists(st.text("aAb é,\n\r", max_size=40), min_size=1, max_size=3),
    st.integers(1, 4),
    st.booleans(),
    st.sampled_from([{"pattern": WORDS}, {"drop_kind": ["space", "newline", "symbol"]}]),
)
def test_files_in_parts_count_as_a_plain_loop_does(tmp_path, any_block, texts, n, documents, how):
    write(tmp_path, {f"{at}.txt": text for at, text in enumerate(texts)})
    paths = [str(tmp_path / f"{at}.txt") for at in range(len(texts))]
    options = {"ngrams": n, "stop_words": ["A"], "lowercase": True, "documents": documents, **how}
    options["adjacent"] = False
    for groups in (None, paths):
        expected = plain(texts, n, {"a"}, groups)
        expected = {key: (c, d if documents else None) for key, (c, d) in expected.items()}
        assert found(vf.count(paths, by_source=bool(groups), **options)) == expected


@pytest.mark.parametrize("ngrams", [1, 3])
def test_a_count_field_stands_for_repeated_rows(tmp_path, ngrams):
    write(
        tmp_path, {"a.csv": "text,n,label\nx y z,3,p\ny z,2,\n", "b.csv": "text,n,label\nx,5,p\n"}
    )
    options = {"pattern": WORDS, "ngrams": ngrams, "documents": True, "count_field": "n"}
    texts = ["x y z"] * 3 + ["y z"] * 2 + ["x"] * 5
    labels, files = [*"ppp", None, None, *"ppppp"], [f"{tmp_path}/{n}.csv" for n in "aaaaabbbbb"]
    assert found(vf.count(tmp_path, by="label", **options)) == plain(texts, ngrams, (), labels)
    by_file = vf.count(tmp_path, by_source=True, text_field="text", **options)
    assert found(by_file) == plain(texts, ngrams, (), files)


@pytest.fixture
def labelled(tmp_path):
    rng, lines = random.Random(1), words(3, 6000, 300).splitlines()
    rows = [(line, rng.choice([None, "null", 7, *"pqrs"])) for line in lines]
    write(tmp_path, {"a.jsonl": jsonl(rows[:250]), "b.jsonl": jsonl(rows[250:])})
    return [tmp_path / "a.jsonl", tmp_path / "b.jsonl"], rows


OPTIONS = {"pattern": WORDS, "ngrams": 2, "stop_words": ["b"], "by": "label", "documents": True}
OPTIONS["adjacent"] = False


def test_every_way_of_counting_gives_the_same_bytes(labelled, tmp_path, monkeypatch):
    paths, rows = labelled
    monkeypatch.setattr("vocabframe.storage.parquet._GROUP", 500)
    vocabulary = vf.build(paths, out=tmp_path / "usual", **OPTIONS)
    labels = [label and str(label) for _, label in rows]
    assert found(vocabulary.counts) == plain([text for text, _ in rows], 2, {"b"}, labels)
    ungrouped = vf.count(paths, **(OPTIONS | {"by": None}))
    assert vocabulary.counts.frame.equals(ungrouped.frame)
    assert pl.read_parquet(tmp_path / "usual/counts.parquet").equals(ungrouped.frame)
    assert pl.read_parquet(tmp_path / "usual/groups.parquet").equals(vocabulary.groups)
    assert vocabulary.groups.columns == ["group", "text", "count", "documents"]

    first = vf.count(paths[0], out=tmp_path / "first.parquet", **OPTIONS)
    second = vf.build(paths[1], out=tmp_path / "second", **OPTIONS).counts
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 3000)
    monkeypatch.setattr("vocabframe.engine.shards.SPAN", 4000)
    ways = {
        "spilled": {"source": paths, "memory_limit": "1MB", **OPTIONS},
        "sharded": {"source": paths, "work_dir": tmp_path / "work", **OPTIONS},
        "resumed": {"source": paths, "work_dir": tmp_path / "work", **OPTIONS},
        "merged": {"counts": [tmp_path / "first.parquet", tmp_path / "second"]},
        "added": {"counts": pickle.loads(pickle.dumps(first)) + second},
        "chosen again": {"counts": tmp_path / "usual/counts.parquet"},
    }
    for name, how in ways.items():
        vf.build(out=tmp_path / name, **how)
        assert contents(tmp_path / name) == contents(tmp_path / "usual"), name
    vf.load(tmp_path / "usual").save(tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(tmp_path / "usual")
    assert vf.verify(tmp_path / "usual", paths).problems == ()


def test_runs_cross_what_would_be_the_spans_of_a_large_file(tmp_path, monkeypatch):
    monkeypatch.setattr("vocabframe.engine.shards.SPAN", 500)
    text = words(1, 1000, 50)
    path = write(tmp_path, {"a.txt": text}) / "a.txt"
    counts = vf.count(path, pattern=WORDS, ngrams=2, work_dir=tmp_path / "work")
    assert dict(counted(counts)) == {t: c for (_, t), (c, _) in plain([text], 2).items()}


def test_one_type_in_ten_thousand_groups_spills(monkeypatch):
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 30_000)
    frame = pl.DataFrame({"text": "a b", "label": range(10_000)})
    groups = vf.count(frame, by="label", documents=True, pattern=WORDS, memory_limit="1MB").groups
    assert groups.rows() == [(g, t, 1, 1) for t in "ab" for g in sorted(map(str, range(10_000)))]


def test_unused_settings_change_nothing_and_used_ones_the_identity():
    def identity(**options):
        frame = pl.DataFrame({"text": ["a b"], "label": ["x"]})
        return vf.build(frame, lowercase=True, **options).header["config_id"]

    assert identity() == identity(ngrams=1, stop_words=[], by_source=False)
    assert identity(stop_words=["A", "b", "a"]) == identity(stop_words={"B", "a"})
    used = [{"ngrams": 2}, {"ngrams": 3}, {"stop_words": ["a"]}, {"stop_words": ["b"]}]
    used += [{}, {"by": "label"}, {"by_source": True}, {"scanner": "unicode"}]
    assert len({identity(**options) for options in used}) == len(used)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_stop_words_is_prepared_as_the_text_is(cli, tmp_path, encoding):
    stop = "The \r\n\r\nE\u0301te\u0301\r\n".encode(encoding)
    write(tmp_path, {"stop.txt": stop, "a.txt": "THE été the end"})
    result = cli("build", "a.txt", "--lowercase", "--stop-words", "stop.txt")
    assert "dropped 3 stop words" in result.out and not result.err
    assert counted(vf.load_counts("output")) == [(" ", 3), ("end", 1)]
    assert "is a stop word" in cli("explain", "output", "the").out
    assert cli("build", "--counts", "output", "--stop-words", "stop.txt", "--out", "b").status == 0
    (tmp_path / "stop.txt").unlink()
    assert cli("verify", "output", "a.txt").status == 0
    assert vf.Tokenizer("output").tokenize("The end") == [" ", "end"]
    assert vf.audit("output", "a.txt").tokens == 4


def test_a_stop_word_that_is_no_token_is_told_of_and_drops_no_pair():
    with pytest.warns(vf.VocabframeWarning, match=r'"a\\sb", "don\'t" never match'):
        vocabulary = vf.build(iter(["a b"]), pattern=WORDS, ngrams=2, stop_words=["a b", "don't"])
    assert "a b" in vocabulary


def test_the_exported_tokenizer_drops_stop_words_too(tmp_path):
    from tokenizers import Tokenizer

    vocabulary = vf.build(iter(["a (an) ant."]), stop_words=["an", "(", "."], drop_kind="space")
    vf.export(vocabulary, format="huggingface", out=tmp_path / "tokenizer.json")
    theirs = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert theirs.encode("a (an) ant.").tokens == ["a", ")", "ant"]


def test_npmi_by_hand(tmp_path):
    vf.build(iter(["new york", "new york", "a b a", "a"]), ngrams=3, max_size=10, out=tmp_path)
    scores = dict(vf.load(tmp_path).frame.select("text", "npmi").iter_rows())
    assert scores["new york"] == 1 and scores["new"] is None
    excluded = vf.explain(tmp_path, "b a").facts
    assert excluded["status"] == "excluded"
    assert excluded["npmi"] == round(math.log(8 * 1 / (3 * 1)) / math.log(8), 6)
    assert vf.explain(tmp_path, "a b a").facts["npmi"] is None
    assert "a run of 4 tokens" in vf.explain(tmp_path, "a b a b").text
    assert "does not occur" in vf.explain(tmp_path, "york new").text
    assert vf.verify(tmp_path).ok


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ngrams": 0}, "from 1 to 16"),
        ({"ngrams": (3, 2)}, "those lengths alone"),
        ({"ngrams": 2, "pattern": "a b|."}, "holds a space"),
        ({"stop_words": "elvish"}, "elvish: No such file"),
        ({"stop_words": 5}, "stop_words holds 5"),
        ({"by": "label", "by_source": True}, "not both"),
        ({"by_source": True, "balance": 0.5}, "not weighed"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(vf.ConfigError, match=message):
        vf.build(iter(["a b"]), **options)


def test_what_cannot_be_honoured_is_refused_by_name(tmp_path):
    for options, name in (({"ngrams": 2}, "ngrams="), ({"scanner": "unicode"}, "unicode")):
        with pytest.raises(vf.ArtifactError, match=name):
            vf.export(vf.build(iter(["a"]), **options), format="huggingface", out=tmp_path / "t")
    grouped, bare = vf.count(iter(["a"]), by_source=True), vf.count(iter(["b"]))
    with pytest.raises(vf.ConfigError, match="by_source"):
        grouped + bare
    with pytest.raises(vf.ConfigError, match="not counted with by_source=True"):
        vf.build(counts=bare, by_source=True)


def test_groups_that_are_lost_or_foreign_are_found(labelled, tmp_path):
    out, other = tmp_path / "out", tmp_path / "other"
    vf.build(labelled[0], by="label", out=out)
    vf.build(labelled[0], by="label", stop_words=["b"], out=other)
    (other / "groups.parquet").replace(out / "groups.parquet")
    assert "groups.parquet" in vf.verify(out).problems[0]
    assert "groups.parquet is missing" in vf.verify(other).problems[0]
    for folder, message in ((out, "do not add up"), (other, "is missing")):
        with pytest.raises(vf.ArtifactError, match=message):
            vf.keywords(folder, "p")
    vf.build(labelled[0], out=out)
    assert not (out / "groups.parquet").exists() and vf.load(out).groups is None


def test_an_extension_keeps_stop_words_and_runs():
    parent = vf.build(
        iter(["The a b"]), ngrams=2, stop_words=["THE"], lowercase=True, adjacent=False
    )
    child = vf.build(iter(["c the d"]), extend=parent)
    assert child.frame["text"][len(parent) :].to_list() == ["c", "c d", "d"]
    with pytest.raises(vf.ConfigError, match="stop_words"):
        vf.build(iter(["c"]), extend=parent, stop_words=["c"])


@pytest.mark.peer
def test_counts_are_scikit_learns_and_scores_gensims():
    from gensim.models.phrases import npmi_scorer
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
    from support import ROOT

    texts = "".join(p.read_text("utf-8") for p in sorted(ROOT.glob("fixtures/corpus/*"))).split(
        "\n"
    )
    texts += words(2, 5000, 200).splitlines()
    theirs = CountVectorizer(
        ngram_range=(1, 3), stop_words="english", token_pattern="(?u)[a-zéж]{2,}"
    )
    matrix = theirs.fit_transform(texts)
    with quietly():
        ours = vf.build(
            iter(texts),
            pattern=theirs.token_pattern,
            lowercase=True,
            normalize="none",
            stop_words=ENGLISH_STOP_WORDS,
            ngrams=3,
            adjacent=False,
            documents=True,
        )
    sums, holders = matrix.sum(0).A1, (matrix > 0).sum(0).A1
    expected = {(None, text): (sums[at], holders[at]) for text, at in theirs.vocabulary_.items()}
    assert found(ours.counts) == expected
    counts = dict(counted(ours.counts))
    total = sum(count for text, count in counts.items() if " " not in text)
    pairs = ours.frame.drop_nulls("npmi")
    assert len(pairs) == sum(text.count(" ") == 1 for text in counts)
    for text, count, score in pairs.select("text", "count", "npmi").iter_rows():
        a, b = (counts[word] for word in text.split())
        assert score == pytest.approx(npmi_scorer(a, b, count, 0, 1, total), abs=1e-6)


@pytest.mark.parametrize("limit", [None, "3MB"])
def test_many_counts_are_summed_in_buckets(monkeypatch, limit):
    monkeypatch.setattr("vocabframe.engine.store._MERGE_AT", 20_000)
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 10_000)
    texts = words(4, 20_000).splitlines()
    counts = vf.count(iter(texts), pattern=WORDS, ngrams=2, documents=True, memory_limit=limit)
    assert found(counts) == plain(texts, 2) and len(counts.frame) == len(found(counts))


def test_batches_are_divided_for_long_runs(monkeypatch):
    monkeypatch.setattr("vocabframe.engine.sequences._ROOM", 4000)
    texts, labels = ["a b", words(5, 300, 20), "b c", "", words(6, 200, 20)], [*"xyxzy"]
    frame = pl.DataFrame({"text": texts, "label": labels})
    counts = vf.count(frame, pattern=WORDS, ngrams=3, documents=True, by="label")
    assert found(counts) == plain(texts, 3, (), labels)


def test_the_stored_samples_open():
    stored = FIXTURES / "formats/v1/groups"
    assert vf.verify(stored / "built").problems == ()
    vocabulary = vf.load(stored / "built")
    assert vocabulary.groups.filter(text="high tide").rows() == [
        *[(None, "high tide", 1, 1), ("sea", "high tide", 2, 1)]
    ]
    assert vocabulary.frame.filter(text="high tide")["npmi"].item() == 1
    again = vf.build(counts=stored / "counted.parquet", max_size=50_000)
    assert again.header == vocabulary.header and again.frame.drop("n").equals(vocabulary.frame)
