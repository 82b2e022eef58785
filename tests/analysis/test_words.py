"""`words`, lists of stop words, stems, and the defaults that an analyst relies on."""

import datetime
import pickle
import re
from collections import Counter

import numpy as np
import polars as pl
import pytest
import Stemmer
from support import CORPUS, FIXTURES, contents, counted, ordinary, write

import vocabframe as vf

TEXTS = ["Running dogs; the dog’s runs, running. Wills will run", "The runner runs\n\nrunning 42"]
STEMMED = {"words": True, "stop_words": ["the", "will"], "stem": "english"}


def test_words_is_short_for_three_options():
    long = vf.build(CORPUS, lowercase=True, drop_kind=["space", "newline", "symbol"])
    assert vf.build(CORPUS, words=True) == long
    found = vf.build(iter(["A b, 1"]), words=True, lowercase=False, drop_kind="number")
    assert ordinary(found) == [("A", 1), ("b", 1)]


def test_a_list_is_named_unless_a_file_has_its_name(cli, tmp_path):
    job = 'sources = ["../english"]\nwords = true\nstop_words = "english"'
    write(tmp_path, {"english/a.txt": "The world isn’t what I'm told", "jobs/job.toml": job})
    for flags in (["--config", "jobs/job.toml"], ["english", "--words", "--stop-words", "english"]):
        assert cli("build", *flags).err == ""
        assert ordinary(vf.load("output")) == [("told", 1), ("world", 1)]
    assert "The" not in vf.build("english", stop_words="english")
    write(tmp_path, {"jobs/english": "world", "german": "the"})
    assert "world" not in vf.build(config="jobs/job.toml")
    assert "die" in vf.build(iter(["the die"]), stop_words="german")
    assert "one of: chinese" in cli("build", "english", "--stop-words", "klingon").err


def test_every_named_list_exists():
    from vocabframe.settings.scanning import STOP_LISTS
    from vocabframe.text.stems import stop_list

    assert all(len(stop_list(name)) > 50 for name in STOP_LISTS)


@pytest.mark.parametrize("typed", ["don't", "don’t"])
def test_a_stop_word_has_either_apostrophe(typed):
    counts = vf.count(iter(["don't don’t do"]), words=True, stop_words=[typed])
    assert counted(counts) == [("do", 1)]


def test_an_earlier_list_with_one_apostrophe_still_agrees_with_its_file():
    stored = FIXTURES / "formats/v1/apostrophe"
    child = vf.build(iter(["don’t don't"]), extend=stored, stop_words=["don't"])
    assert child.header["config"]["stop_words"] == ["don't"] and "don’t" in child


def test_stems_by_hand(tmp_path):
    vocabulary = vf.build(iter(TEXTS), documents=True, out=tmp_path, **STEMMED)
    assert vocabulary.frame.select("text", "count", "documents", "form").rows()[4:] == [
        *[("run", 6, 2, "running"), ("dog", 2, 1, "dogs"), ("42", 1, 1, "42")],
        *[("runner", 1, 1, "runner"), ("will", 1, 1, "wills")],
    ]
    assert vocabulary.header["dropped"]["stop_words"] == 3
    assert vocabulary.header["config"]["stemmer"] == Stemmer.version()
    assert vf.verify(tmp_path, iter(TEXTS)).problems == ()
    assert vf.Tokenizer(tmp_path).tokenize("The DOGS will be running") == ["dog", "<unk>", "run"]
    assert vf.Tokenizer(tmp_path).tokenize("dogs " * 5000) == ["dog"] * 5000
    assert vf.audit(tmp_path, iter(["dogs cats"])).missing.rows() == [("cat", 1)]
    assert vf.token_records(iter(["Dogs ran"]), **STEMMED)["text"].to_list() == ["dog", "ran"]
    with pytest.raises(vf.ArtifactError, match="stem="):
        vf.export(vocabulary, format="huggingface", out=tmp_path / "t.json")


def test_questions_are_stemmed_too():
    texts = ["Conversations are happy; a conversation ran", "Some happiness"]
    frame = pl.DataFrame({"text": texts, "year": [1, 2]})
    vocabulary = vf.build(frame, by="year", ngrams=2, **STEMMED)
    assert Stemmer.Stemmer("english").stemWord("convers") != "convers"
    for token in ("Conversation", "convers"):  # the second is the entry, which stems further
        assert vf.explain(vocabulary, token).facts["text"] == "convers"
        assert vf.trends(vocabulary, token).select("text", "count").rows()[0] == ("convers", 2)
        found = vf.contexts(vocabulary, token, frame)["text"]
        assert found.to_list() == ["Conversations", "conversation"]
    assert vf.contexts(vocabulary, "are happiness", frame)["text"].to_list() == ["are happy"]
    assert vf.explain(vocabulary, "are happiness").facts["count"] == 1
    assert "is a stop word" in vf.explain(vocabulary, "the").text


@pytest.mark.parametrize("more", [{}, {"ngrams": 3}, {"ngrams": "2-3", "by_source": True}], ids=str)
def test_stems_are_a_plain_loops_however_they_are_counted(tmp_path, monkeypatch, more):
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 500)
    paths, stem = sorted(CORPUS.iterdir()), Stemmer.Stemmer("english").stemWord
    options = {"pattern": "[a-z]+", "stop_words": ["the"], "stem": "english", **more}
    options |= {"documents": True, "adjacent": False}
    lengths = {None: [1], 3: [1, 2, 3], "2-3": [2, 3]}[more.get("ngrams")]
    counts, holders = Counter(), Counter()
    for path in paths:
        kept = [stem(w) for w in re.findall("[a-z]+", path.read_text("utf-8")) if w != "the"]
        runs = [" ".join(kept[i : i + n]) for n in lengths for i in range(len(kept) - n + 1)]
        counts.update(runs), holders.update(set(runs))
    found = vf.build(paths, out=tmp_path / "usual", **options).counts.frame.drop("kind").rows()
    assert sorted(found) == sorted((text, n, holders[text]) for text, n in counts.items())

    first = vf.count(paths[:1], out=tmp_path / "first.parquet", **options)
    ways = {
        "spilled": {"source": paths, "memory_limit": "1MB", **options},
        "sharded": {"source": paths, "work_dir": tmp_path / "work", **options},
        "added": {"counts": pickle.loads(pickle.dumps(first)) + vf.count(paths[1:], **options)},
        "continued": {"counts": tmp_path / "first.parquet", "source": paths[1:]},
    }
    for name, how in ways.items():
        vf.build(out=tmp_path / name, **how)
        assert contents(tmp_path / name) == contents(tmp_path / "usual"), name


def test_another_stemmer_opens_a_vocabulary_but_does_not_stem_for_it(tmp_path, monkeypatch):
    vf.build(iter(TEXTS), out=tmp_path, **STEMMED)
    with pytest.raises(vf.ConfigError, match="Choose from: arabic"):
        vf.build(iter(TEXTS), stem="klingon")
    monkeypatch.setattr("Stemmer.version", lambda: "9.9")
    assert vf.verify(tmp_path).ok
    with pytest.raises(vf.ConfigError, match=r"9\.9 here may give other stems"):
        vf.Tokenizer(tmp_path).encode("dogs")


def test_the_stored_stems_open():
    stored = FIXTURES / "formats/v1/stems"
    assert vf.verify(stored).problems == ()
    assert vf.build(counts=stored).frame.filter(text="tide")["form"].item() == "tides"
    assert vf.trends(stored, "tides")["per_million"].to_list() == [250_000, 400_000]


@pytest.mark.parametrize("more", [{}, {"stem": "english"}, {"ngrams": 2}], ids=str)
def test_a_rate_is_of_all_tokens_but_blanks(tmp_path, more):
    frame = pl.DataFrame({"text": ["war of the of the .", "war peace peace"], "year": [1, 2]})
    options = {"by": "year", "words": True, "stop_words": ["of", "the"], **more}
    vf.count(frame[:1], out=tmp_path / "a.parquet", **options)
    vf.build(counts=[tmp_path / "a.parquet", vf.count(frame[1:], **options)], out=tmp_path / "v")
    assert vf.trends(tmp_path / "v", "war")["per_million"].to_list() == [1e6 / 6, 1e6 / 3]


def test_earlier_counts_keep_their_rates_and_say_so():
    with pytest.warns(vf.VocabframeWarning, match="rates are of the kept tokens"):
        vf.trends(FIXTURES / "formats/v1/groups/built", "tide")


@pytest.mark.parametrize(
    ("limit", "left"),
    [({"min_count": 3}, "ac"), ({"min_docs": 2}, "acd"), ({"max_doc_share": 0.7}, "bcd")],
)
def test_keywords_heed_the_limits(limit, left):
    frame = pl.DataFrame({"text": ["a b b c c d", "a c", "a d"], "label": [0, 0, 1]})
    whole, vocabulary = (vf.build(frame, by="label", words=True, **l) for l in ({}, limit))  # noqa: E741
    for group in ([], [0]):
        expected = vf.keywords(whole, *group).filter(pl.col("text").is_in([*left]))
        assert vf.keywords(vocabulary, *group).equals(expected)


@pytest.mark.parametrize("top", [None, 2])
def test_the_keywords_of_all_groups_are_those_of_each(monkeypatch, top):
    monkeypatch.setattr("vocabframe.inspection.keywords._ROWS", 7)
    texts = (CORPUS / "harbour.txt").read_text("utf-8").split(".")[:11]
    vocabulary = vf.build(pl.DataFrame({"text": texts}).with_row_index(), by="index", words=True)
    each = (vf.keywords(vocabulary, n).with_columns(group=pl.lit(str(n))) for n in range(11))
    more = pl.col("count") / pl.sum("count") > pl.col("other_count") / pl.sum("other_count")
    expected = pl.concat(rows.filter(more).head(top or 999) for rows in each)
    found = vf.keywords(vocabulary, top=top)
    assert found.equals(expected.select(found.columns))


def test_the_summary_gives_the_share_of_words_and_the_worst_part(cli, tmp_path):
    write(tmp_path, {"c/en.txt": "a, " * 90 + "b", "c/ru.txt": "я я я я я ты он мы вы"})
    result = cli("build", "c", "--min-count", 2, "--by-source")
    assert "Excluded 5 types, 5.00% of words.\n  44.44% of the words in Cyrillic" in result.out
    assert '44.44% of the words in the group "c/ru.txt"' in result.out
    facts = cli("build", "c", "--min-count", 1, "--json").json
    assert (facts["excluded_word_share"], facts["worst_script"]) == (0, None)


@pytest.mark.parametrize("command", ["build", "count"])
def test_clauses_are_not_taken_for_words_unasked(cli, tmp_path, command):
    write(tmp_path, {"th.txt": "ภาษาไทยง่าย is easy", "en.txt": "ไทย is the Thai name"})
    result = cli(command, "th.txt", "--out", "out")
    assert result.status == 1 and not (tmp_path / "out").exists()
    assert "--scanner unicode" in result.err and "--scanner default" in result.err
    for words in (["en.txt"], ["th.txt", "--scanner", "default"], ["th.txt", "--pattern", "."]):
        assert cli(command, *words).err == ""


@pytest.mark.parametrize(
    ("options", "decoded"),
    [
        ({"drop_kind": "newline"}, "New York, 1 2a-b 東京"),
        ({"drop_kind": ["newline", "symbol"]}, "New York 1 2a b 東京"),
        ({"drop_kind": "newline", "scanner": "whitespace"}, "New York, 1 2a-b 東京"),
    ],
)
def test_decoding_does_not_join_what_a_dropped_token_parted(tmp_path, options, decoded):
    from tokenizers import Tokenizer

    text = "New\nYork, 1\n2a-b 東京"
    vocabulary = vf.build(iter([text]), **options)
    ours = vf.Tokenizer(vocabulary)
    assert ours.decode(ours.encode(text)) == decoded
    vf.export(vocabulary, format="huggingface", out=tmp_path / "tokenizer.json")
    theirs = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert theirs.decode(theirs.encode(text).ids) == decoded


def test_none_is_no_limit_for_contexts():
    texts = ["a"] * 25
    vocabulary = vf.build(iter(texts))
    assert len(vf.contexts(vocabulary, "a", iter(texts))) == 20
    assert len(vf.contexts(vocabulary, "a", iter(texts), limit=None)) == 25


def test_a_phrase_passes_over_nothing_unless_it_was_typed_so():
    texts = ["In June. The government of the U.S. army", "June government"]
    vocabulary = vf.build(iter(texts), words=True, stop_words=["the", "of"])
    assert vf.contexts(vocabulary, "june government", iter(texts))["document"].to_list() == [1]
    vocabulary = vf.build(iter(texts), pattern=r"\w+")
    assert vf.contexts(vocabulary, "U.S. army", iter(texts))["text"].to_list() == ["U.S. army"]


def test_numpy_numbers_are_numbers():
    plain = {"max_size": 50, "coverage": 0.9, "lowercase": True, "ngrams": (1, 2)}
    numpy = {"max_size": np.int64(50), "coverage": np.float32(0.9), "lowercase": np.True_}
    assert vf.build(CORPUS, ngrams=(1, np.int8(2)), **numpy) == vf.build(CORPUS, **plain)
    vocabulary = vf.build(CORPUS, memory_limit=np.int64(10**9))
    assert vf.explain(vocabulary, id=np.uint32(5)).facts["id"] == 5
    assert vf.sizes(vocabulary, at=np.array([9, 20]))["size"].to_list() == [9, 20]
    with pytest.raises(vf.ConfigError, match="whole number"):
        vf.build(CORPUS, min_count=np.float64(2.5))


def test_reserved_strings_follow_the_four():
    four = ["<pad>", "<unk>", "<bos>", "<eos>"]
    assert vf.build(CORPUS, reserved=["<cls>"]) == vf.build(CORPUS, reserved=[*four, "<cls>"])
    with pytest.raises(vf.ConfigError, match="in that order"):
        vf.build(CORPUS, reserved=["<unk>", "<cls>"])


def test_a_vocabulary_is_looked_into_and_listed():
    vocabulary = vf.build(iter(["film"]))
    assert (vocabulary["film"], vocabulary["stranger"]) == (4, 1)
    assert list(vocabulary) == ["<pad>", "<unk>", "<bos>", "<eos>", "film"]
    with pytest.raises(TypeError, match="id_to_token"):
        vocabulary[4]
    pieces = vf.load(FIXTURES / "formats/v1/wordpiece")
    assert pieces["stranger"] == pieces.token_to_id["[UNK]"]
    with pytest.raises(KeyError):
        vf.load(FIXTURES / "formats/v1/bpe")["stranger"]


def test_a_concordance_carries_columns_and_hides_no_word(cli, tmp_path):
    texts = ["one two three four five six seven nearest hit, and so on", "none", "hit hit"]
    days = [datetime.date(2020, 1, day) for day in (1, 2, 3)]
    pl.DataFrame({"text": texts, "day": days, "who": [*"abc"]}).write_parquet("a.parquet")
    vocabulary = vf.build("a.parquet", out="output")
    hits = vf.contexts(vocabulary, "hit", "a.parquet", columns=["who", "day"])
    assert hits.select("who", "day").rows() == [("a", days[0]), ("c", days[2]), ("c", days[2])]
    for shown in (hits, hits.head(1), hits.filter(who="a").select("before", "text")):
        assert "nearest" in repr(shown) and "nearest" in shown._repr_html_()
    assert pickle.loads(pickle.dumps(hits)).equals(hits)
    assert vf.contexts(vocabulary, "absent", "a.parquet", columns="day")["day"].dtype == pl.Date
    words = ("contexts", "output", "hit", "a.parquet", "--columns", "day")
    assert cli(*words, "--json").json["rows"][0]["day"] == "2020-01-01"
    assert "line 1, 2020-01-03" in cli(*words).out
    assert "of their own" in cli(*words, "--columns", "line").err


def test_periods_within_another_field_are_drawn_as_names():
    frame = pl.DataFrame({"text": ["a", "a b"], "lang": ["en", "de"], "day": "2026-01-05"})
    vocabulary = vf.build(frame, by=["lang", "day"], period="year")
    assert vf.plot(vocabulary, "trends", tokens="a").to_dict()["mark"]["type"] == "bar"
