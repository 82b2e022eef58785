import pytest
from trimming.tiny import bpe

import vocabframe as vf

CORPUS = ["abc abc abc abc abc x x x y y z"]


@pytest.fixture
def tokenizer(tmp_path):
    (tmp_path / "old.json").write_text(bpe("wabcxyz", "a+b ab+c", unk_token="w").text)
    return tmp_path / "old.json"


def test_a_kept_token(tokenizer, tmp_path):
    vf.trim(tokenizer, iter(["abc abc z"]), keep_pattern="bc", alphabet=False).save(
        tmp_path / "new"
    )
    whole = vf.explain(tmp_path / "new", id=6).facts
    assert (whole["text"], whole["old_id"], whole["count"]) == ("abc", 8, 2)
    assert whole["reasons"] == ["corpus", "pattern:bc"]
    assert 'needed by "abc"' in vf.explain(tmp_path / "new", "ab").text
    assert "structural: it is the unknown token" in vf.explain(tmp_path / "new", "w").text
    assert vf.explain(tmp_path / "new", "x").facts["removed_by"] == "unused"
    assert vf.explain(tmp_path / "new", "cab").facts["status"] == "absent"


@pytest.mark.parametrize(
    ("limit", "value"), [("min_count", 3), ("top_k", 2), ("coverage", 0.7), ("max_size", 7)]
)
def test_the_limit_that_removed_a_token(tokenizer, limit, value):
    result = vf.trim(tokenizer, iter(CORPUS), alphabet=False, **{limit: value})
    told = vf.explain(result, "y")
    assert (told.facts["status"], told.facts["removed_by"]) == ("removed", limit)
    assert f"it occurs 2 times, and --{limit.replace('_', '-')} {value}" in told.text
    assert vf.explain(result, "x").facts["status"] == "kept"


def test_a_request_that_the_cap_took(tokenizer):
    with pytest.warns(vf.VocabframeWarning, match="took 1 requested token"):
        result = vf.trim(tokenizer, keep_token=["x", "y"], max_size=2)
    assert "although it was asked for (explicit_token)" in vf.explain(result, "y").text
