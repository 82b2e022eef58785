import json
import math

import polars as pl
import pytest
from support import CORPUS, FIXTURES, write

import vocabframe as vf

ID_MAP = [
    *((n, n, text) for n, text in enumerate(["<pad>", "<unk>", "<bos>", "<eos>"])),
    *[(5, 4, "b"), (4, 5, "a"), (None, 6, "d"), (6, None, "c")],
]


@pytest.fixture
def pair():
    return [
        vf.build(iter([text]), drop_kind="space") for text in ("a a a b b c", "b b b b a a a d")
    ]


def test_entries_worked_by_hand(pair):
    diff = vf.diff(*pair)
    assert diff.added.rows() == [(None, 6, "d", None, 1)]
    assert diff.removed.rows() == [(6, None, "c", 1, None)]
    assert diff.moved.rows() == [(5, 4, "b", 2, 4), (4, 5, "a", 3, 3)]
    assert diff.recounted.rows() == [(5, 4, "b", 2, 4)]
    assert vf.diff(*reversed(pair)).recounted.rows() == [(4, 5, "b", 4, 2)]
    assert "-> 7 (frequency); 1 added, 1 removed, 2 moved, 1 recounted" in str(diff)


def test_the_id_map_is_written_as_it_was_first_stored(cli, pair):
    for name, vocabulary in zip(("old", "new"), pair, strict=True):
        vocabulary.save(name)
    assert cli("diff", "old", "new", "--id-map", "ids.parquet").status == 0
    for path in ("ids.parquet", FIXTURES / "formats/v1/id-map/ids.parquet"):
        stored = pl.read_parquet(path)
        assert stored.schema == {"old_id": pl.UInt32, "new_id": pl.UInt32, "text": pl.String}
        assert stored.rows() == ID_MAP
        assert json.loads(pl.read_parquet_metadata(path)["vocabframe"]) == {
            "format_version": 1,
            "old_vocabulary_id": pair[0].header["vocabulary_id"],
            "new_vocabulary_id": pair[1].header["vocabulary_id"],
        }


def test_it_names_the_sources_and_settings_that_differ(cli, tmp_path):
    write(tmp_path, {"c/same.txt": "a", "c/edited.txt": "b", "c/gone.txt": "c"})
    cli("build", "c", "--out", "old")
    write(tmp_path, {"c/edited.txt": "B b", "c/new.txt": "d"})
    (tmp_path / "c/gone.txt").unlink()
    cli("build", "c", "--out", "new", "--lowercase", "--coverage", 1)
    facts = cli("diff", "old", "new", "--json").json
    assert {row["path"]: row["change"] for row in facts["sources"]} == {
        "c/edited.txt": "changed",
        "c/gone.txt": "removed",
        "c/new.txt": "added",
    }
    assert facts["settings"] == {
        "coverage": {"old": None, "new": 1.0},
        "lowercase": {"old": False, "new": True},
    }
    assert not any(facts[f"same_{part}"] for part in ("vocabulary", "corpus", "config"))
    text = cli("diff", "old", "new").out
    assert "lowercase: False -> True" in text
    assert "changed  c/edited.txt" in text
    assert vf.diff("old/vocabulary.json", "new").sources is None


def test_no_change(cli):
    cli("build", CORPUS)
    result = cli("diff", "output", "output")
    assert result.out.splitlines()[1:] == [
        "Vocabulary: the same.",
        "Corpus: the same.",
        "Config: the same.",
    ]


def test_other_methods():
    small, large = (vf.harris(CORPUS, segments=n) for n in (10, 20))
    diff = vf.diff(small, large)
    assert len(diff.added) - len(diff.removed) == 10
    assert diff.moved.row(-1)[:3] == (266, 276, "<bos>")
    assert diff.settings == {"segments": {"old": 10, "new": 20}}
    assert "(harris) -> 23 (trim)" in str(vf.diff(small, FIXTURES / "formats/v1/trim"))


def test_stable_ids_allows_only_additions(cli, pair):
    pair[0].save("old")
    pair[1].save("moved")
    vf.build(iter(["d d b"]), extend="old", out="extended")
    assert cli("diff", "old", "extended", "--stable-ids").status == 0
    assert cli("diff", "old", "extended", "--stable-ids", "--exit-code").status == 1
    assert vf.diff("old", "extended", stable_ids=True).failures == ()
    assert "1 old ID moved or went" in cli("diff", "extended", "old", "--stable-ids").err
    result = cli("diff", "old", "moved", "--stable-ids", "--json")
    assert (result.status, result.json["error"]["kind"]) == (1, "gate")
    assert 'first of them "a" (ID 4)' in result.err


def test_drift_by_hand(cli):
    for name, text in {"old": "a b", "half": "a a c c", "same": "b a b a", "new": "x"}.items():
        vf.build(iter([text]), drop_kind="space", max_size=4, out=name)  # entries play no part
    assert [vf.diff("old", new).drift for new in ("same", "half", "new")] == [0, 0.5, 1]
    assert cli("diff", "old", "half", "--max-drift", 0.5).status == 0
    result = cli("diff", "old", "half", "--max-drift", 0.4, "--json")
    assert (result.status, result.json["drift"]) == (1, 0.5) and "0.5 bits" in result.err
    assert vf.diff("old/vocabulary.json", "new").drift is None
    result = cli("diff", "old/vocabulary.json", "new", "--max-drift", 1)
    assert result.status == 1 and "needs the counts" in result.err


def test_shifts_are_ranked_by_g2_and_not_by_count():
    texts = "the " * 100 + "a " * 50, "the " * 200 + "a " * 100 + "flood " * 9
    diff = vf.diff(*(vf.build(iter([text]), drop_kind="space") for text in texts))
    assert (diff.recounted["text"][0], diff.shifted.row(0)[:3]) == ("the", ("flood", 0, 9))
    cells = (9, 9 * 309 / 459), (300, 450 * 309 / 459), (150, 450 * 150 / 459)
    assert diff.shifted["g2"][0] == pytest.approx(2 * sum(o * math.log(o / e) for o, e in cells))
