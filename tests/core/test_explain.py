import shutil

import pytest
from support import CORPUS, write

import vocabframe as vf


@pytest.fixture
def built(cli, tmp_path):
    write(tmp_path, {"c/a.txt": "tide tide tide time time tides tile sea"})
    return lambda *flags: cli("build", "c", "--json", *flags).json


def test_an_entry_is_traced_to_its_corpus(cli, built):
    corpus_id = built()["corpus_id"]
    facts = cli("explain", "output", "--id", 5, "--json").json
    assert (facts["text"], facts["count"], facts["kind"]) == ("tide", 3, "word")
    assert corpus_id in cli("explain", "output", "tide").out
    assert cli("explain", "output", r"\s").out.startswith(r'"\s" has ID 4')


@pytest.mark.parametrize(
    ("flags", "cut_by"),
    [
        (("--max-size", 8), "max_size"),
        (("--min-count", 2), "min_count"),
        (("--coverage", 0.6), "coverage"),
        (("--min-docs", 2), "min_docs"),
        (("--max-doc-share", 0.5), "max_doc_share"),
    ],
)
def test_an_excluded_type_says_what_cut_it(cli, built, flags, cut_by):
    built(*flags)
    facts = cli("explain", "output", "tile", "--json").json
    assert (facts["status"], facts["cut_by"], facts["rank"]) == ("excluded", cut_by, 6)


@pytest.mark.parametrize(
    ("token", "words"),
    [("moon", "does not occur"), ("Tide", 'reads it as "tide"'), ("7", "drop_kind has number")],
)
def test_a_text_that_was_never_counted(cli, built, token, words):
    built("--lowercase", "--drop-kind", "number")
    assert words in cli("explain", "output", token).out


@pytest.mark.parametrize(
    ("pair", "why"),
    [
        (("time", "tide"), '"tide" (ID 5) comes before "time" (ID 6): it occurs 3 times against 2'),
        (("tides", "tile"), 'at character 3 U+0064 "d" is below U+006C "l"'),
        (("sea", "<eos>"), "reserved entries come first"),
    ],
)
def test_why_one_comes_before_another(cli, built, pair, why):
    built()
    assert why in cli("explain", "output", *pair).out


def test_a_prefix_wins_a_tie():
    facts = vf.explain(vf.build(iter(["ab", "a"])), "ab", "a").facts
    assert (facts["first"]["text"], facts["position"], facts["code_points"]) == (
        "a",
        1,
        [None, "U+0062"],
    )


def test_bad_questions(cli, built):
    built()
    assert "IDs run from 0 to 9" in cli("explain", "output", "--id", 10).err
    assert cli("explain", "output").status == 2
    assert cli("explain", "nowhere", "a").status == 1


def test_verify_names_what_changed(cli, tmp_path):
    shutil.copytree(CORPUS, "c")
    cli("build", "c")
    moved = shutil.move(tmp_path / "c", tmp_path / "moved")
    assert cli("verify", "output", "moved").status == 0
    (moved / "logbook.txt").unlink()
    write(moved, {"harbour.txt": "the", "new.txt": "x"})
    problems = cli("verify", "output", "moved", "--json").json["problems"]
    assert problems[:3] == [
        "moved/harbour.txt: changed.",
        "c/logbook.txt: removed.",
        "moved/new.txt: added.",
    ]
    assert '"the" (35 to 2)' in problems[3]


def test_verify_reads_the_sources_as_the_build_did(cli, tmp_path):
    write(tmp_path, {"a.log": b'{"q": "caf\xe9", "a": "b"}\n{broken\n'})
    flags = ("--format", "jsonl", "--text-field", "q", "--encoding", "cp1252", "--on-error", "skip")
    assert cli("build", "a.log", *flags).status == 0
    assert cli("verify", "output", "a.log").status == 0
