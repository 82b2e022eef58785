"""`audit` and `compare` by the groups that a field names."""

import polars as pl
import pytest
from support import write

import vocabframe as vf

TABLES = {
    "one.csv": "lang,year,text\nen,2025,a a b\nde,2025,a x\n",
    "two.jsonl": (
        '{"lang": "en", "year": 2026, "text": "a c"}\n{"lang": null, "year": 2026, "text": "y"}\n'
    ),
}


@pytest.fixture
def words():
    return vf.build(iter(["a b c"]), drop_kind="space")


@pytest.mark.parametrize("running", [{}, {"memory_limit": "50kB"}, {"work_dir": "work"}])
def test_an_audit_by_group_worked_by_hand(words, tmp_path, running):
    corpus = write(tmp_path / "corpus", TABLES)
    running = {name: tmp_path / v if name == "work_dir" else v for name, v in running.items()}
    plain, audit = (vf.audit(words, corpus, by=by, **running) for by in (None, "lang"))
    figures = audit.by_group.select("group", "tokens", "unknown_tokens", "unused_entries", "bytes")
    assert figures.rows() == [("de", 2, 1, 2, 3), ("en", 5, 0, 0, 8), (None, 1, 1, 3, 1)]
    assert audit.by_source.equals(plain.by_source) and plain.by_group is None


def test_a_group_has_the_figures_of_its_documents_alone(tmp_path):
    rows = pl.DataFrame({"text": ["the tide", "прилив", "the wind", "ветер"], "k": [10, 9, 10, 9]})
    tokenizer = vf.bpe(iter(["the tide turns with the wind"] * 2), max_size=265)
    found = vf.audit(tokenizer, rows, by="k").by_group
    assert found["group"].to_list() == ["9", "10"]
    for row in found.to_dicts():
        alone = vf.audit(tokenizer, rows.filter(k=int(row.pop("group"))))
        assert row == {name: getattr(alone, name) for name in row}


def test_the_commands_print_the_groups_and_a_gate_names_one(cli, words, tmp_path):
    write(tmp_path / "corpus", TABLES)
    words.save("words")
    result = cli("audit", "words", "corpus", "--by", "lang", "--max-unknown", 0.4, "--each-source")
    assert result.status == 1 and "group de: unknown_rate is 0.5" in result.err
    assert "By group" in result.out
    facts = cli("compare", "words", "--on", "corpus", "--by", "year", "--json").json
    assert [(row["group"], row["tokens"]) for row in facts["by_group"]] == [
        ("2025", 5),
        ("2026", 3),
    ]
    assert [row["tokens"] for row in facts["rows"]] == [8]
    assert "needs a field" in cli("audit", "words", "corpus", "--period", "year").err


def test_parallel_groups_have_costs(words):
    rows = pl.DataFrame({"text": ["a b", "a b c", "a b", "a b c"], "lang": ["en", "de"] * 2})
    found = vf.compare({"words": words}, on={"news": rows}, by="lang", parallel=True, baseline="en")
    assert found.by_group.select("group", "cost").rows() == [("de", 1.5), ("en", 1.0)]
    assert found.gini == {"words": 0.1} and "By group" in str(found)
    assert "Cost by group" in found.plot().to_json()
