"""A trim makes no new unk."""

import pytest
from support import write
from tokenizers import Tokenizer, models
from trimming.tiny import documents, folder_of, spec_of, tokens, trained

import vocabframe as vf

PIECES = ["?", "ab", "a", "b", "c", "d", "cd", "ce"]  # "e" has no entry of its own


@pytest.fixture
def folder(tmp_path):
    spec = spec_of(models.Unigram([(piece, -1) for piece in PIECES], 0))
    return write(tmp_path, {"tokenizer.json": spec.text})


@pytest.mark.parametrize("kind", ["prefix", "suffix", "wordpiece", "unigram"])
def test_other_text_has_an_unk_only_where_it_had_one(tmp_path, kind):
    vf.trim(folder_of(tmp_path / "old", kind), iter(["the cat"]), out=tmp_path / "new")
    old = Tokenizer.from_str(trained(kind))
    new = Tokenizer.from_file(str(tmp_path / "new/tokenizer.json"))
    assert new.get_vocab_size() < old.get_vocab_size()
    for text in documents(100, 7):
        assert tokens(new, text).count("<unk>") == tokens(old, text).count("<unk>")


def test_the_alphabet_has_its_own_reason_and_is_the_first_to_go(folder):
    def kept(**options):
        return dict(vf.trim(folder, iter(["ab"]), **options).frame["text", "reasons"].rows())

    assert list(kept()) == ["?", "ab", "a", "b", "c", "d", "ce"] and kept()["d"] == ["alphabet"]
    assert list(kept(max_size=5)) == ["?", "ab", "a", "b", "c"]
    assert list(kept(alphabet=False)) == list(kept(max_size=4)) == ["?", "ab", "a", "b"]


def test_bytes_need_no_alphabet_and_select_tokens_keeps_none(folder):
    result = vf.trim(folder_of(folder / "bytes", "fallback"), iter(["the cat"]))
    assert "alphabet" not in result.header["counts_by_reason"] | result.header["config"]
    selection = vf.select_tokens(vf.TokenizerSpec.load(folder), {2: 1}, vf.SelectionConfig())
    assert selection.provenance.keys() == {0, 2}
    assert vf.STRUCTURAL in selection.provenance[0] and vf.CORPUS in selection.provenance[2]
    assert vf.DEPENDENCY == "dependency"
