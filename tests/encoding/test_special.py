"""Any tokenizer, its roles, and the spellings of its special tokens."""

import json
import pickle
import shutil

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CORPUS, FIXTURES, quietly, write

import vocabframe as vf

STORED = FIXTURES / "formats/v1"


def test_a_foreign_tokenizer_is_taken_in_every_form(foreign):
    live = tokenizers.Tokenizer.from_file(str(foreign / "tokenizer.json"))
    for form in (foreign, str(foreign / "tokenizer.json"), live):
        assert vf.encode(form, "ab a") == [3, 4, 5, 3, 4, 1]
        assert vf.decode(form, [3, 4, 5, 3, 4, 1]) == "ab a"
    assert not live.encode_special_tokens
    assert (vf.Tokenizer(foreign).vocabulary, len(vf.Tokenizer(foreign))) == (None, 10)


@pytest.mark.parametrize("name", ["vocabulary.json", "vocabulary.parquet"])
def test_one_file_of_a_result_is_ours_under_any_name(tmp_path, name):
    renamed = shutil.copy(STORED / "frequency" / name, tmp_path / f"old-{name}")
    assert vf.encode(renamed, "the") == [2, 7]


def test_what_is_no_tokenizer(tmp_path):
    for name, message in [(tmp_path, "has no tokenizer.json"), (tmp_path / "gone", "no such file")]:
        with pytest.raises(vf.ConfigError, match=message):
            vf.Tokenizer(name)
    with pytest.raises(vf.ConfigError, match="A int is no tokenizer"):
        vf.Tokenizer(7)


def test_a_unigram_model_does_not_choose_its_special_pieces(foreign):
    assert vf.encode(foreign, "a</s>", bos=False) == [3, 4, 6, 7, 8, 9]
    assert vf.encode(foreign, "a</s>", bos=False, allow_special=True) == [3, 4, 1]


def test_audit_counts_what_encode_gives(foreign, learned):
    text = "a</s> b<eos>"
    for name, allowed in [(foreign, True), (learned, False)]:
        ids = vf.encode(name, text, bos=False, allow_special=allowed)
        counts = vf.audit(name, iter([text])).entries.select("id", "count").rows()
        assert sorted(ids) == [id for id, count in counts for _ in range(count)]


def test_eos_is_not_added_twice(foreign):
    assert vf.encode(foreign, "a", eos=True) == [3, 4, 1]
    assert vf.encode(foreign, "a", eos=True, bos=False) == [3, 4, 1]


@pytest.mark.parametrize(
    ("configs", "roles"),
    [
        ({}, (None, None)),
        ({"config.json": {"eos_token_id": 4, "pad_token_id": -1}}, (None, None)),
        ({"generation_config.json": {"eos_token_id": [1, 0]}}, (1, None)),
        ({"special_tokens_map.json": {"pad_token": {"content": "</s>"}}}, (None, 1)),
        (
            {"tokenizer_config.json": {"eos_token": "<pad>"}, "config.json": {"eos_token_id": 1}},
            (0, None),
        ),
    ],
)
def test_roles_come_from_the_configs(foreign, tmp_path, configs, roles):
    shutil.copy(foreign / "tokenizer.json", tmp_path)
    tokenizer = vf.Tokenizer(write(tmp_path, {n: json.dumps(c) for n, c in configs.items()}))
    assert (tokenizer.eos_id, tokenizer.pad_id) == roles


def test_a_missing_role_is_an_error(cli):
    result = cli("encode", STORED / "harris", CORPUS, "--out", "t.bin", "--eos")
    assert result.status == 1 and "has no EOS. Train it with --eos-token" in result.err
    with pytest.raises(vf.ConfigError, match="no pad token"):
        vf.Tokenizer(STORED / "harris").encode_padded(["a"])


def test_a_frequency_vocabulary(letters):
    tokenizer = vf.Tokenizer(letters)
    texts = ["<eos> a <bos>", "", "<pad><eos>b<bos>", b"a<eos>\xffc"]
    assert tokenizer.encode(texts[0]) == [2, 3, 4, 1]
    assert tokenizer.encode(texts[0], eos=True) == [2, 1, 4, 1, 3]
    allowed = tokenizer.encode_batch(texts, bos=False, eos=True, allow_special=True)
    assert allowed == [[3, 4, 2, 3], [3], [0, 3, 5, 2, 3], [4, 3, 1, 6, 3]]


@pytest.fixture(scope="module", params=["bpe", "harris"])
def pair(request, tmp_path_factory):
    """Ours and tokenizers' own, with markers that the split rule would cut."""
    folder = tmp_path_factory.mktemp("markers")
    with quietly():
        if request.param == "bpe":
            vf.bpe(CORPUS, max_size=300, reserved=["<|a b|>", "<|turn|>"], out=folder)
        else:
            vf.harris(CORPUS, segments=30, reserved=["<|turn|>"], out=folder)
    return vf.Tokenizer(folder), tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


@settings(max_examples=30)
@given(st.lists(st.sampled_from(["<|turn|>", "<|a b|>", "<bos>", "<|", " ", "\n", "the", "é1"])))
def test_allowed_markers_are_those_of_tokenizers(pair, parts):
    ours, theirs = pair
    texts = ["".join(parts), "." * 9, *["the tide " * 100] * 20]  # so long that it goes by chunks
    expected = theirs.encode(texts[0], add_special_tokens=not texts[0].startswith("<bos>")).ids
    assert ours.encode_batch(texts, allow_special=True)[0] == expected
    assert max(ours.encode(texts[0], bos=False), default=0) < ours.bos_id


def test_an_id_that_no_token_has():
    gapped = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0, "b": 2}, "a"))
    gapped = tokenizers.Tokenizer.from_str(gapped.to_str())
    assert vf.decode(gapped, [2]) == "b"
    with pytest.raises(vf.ConfigError, match="ID 1 at position 2 is no token"):
        vf.decode(gapped, [0, 1])


def test_a_pickle_needs_no_files(foreign, tmp_path):
    shutil.copytree(foreign, tmp_path / "t")
    with quietly():
        made = [vf.Tokenizer(tmp_path / "t"), vf.Tokenizer(vf.trim(tmp_path / "t", iter(["ab"])))]
    expected = [each.encode("ab</s>", bos=False, eos=True) for each in made]
    stored = pickle.dumps(made)
    shutil.rmtree(tmp_path / "t")
    revived = pickle.loads(stored)
    assert [each.encode("ab</s>", bos=False, eos=True) for each in revived] == expected
    assert [(each.eos_id, each.pad_id) for each in revived] == [(1, 0), (1, 0)]


def test_the_stored_pickle_of_a_foreign_tokenizer():
    tokenizer = pickle.loads((STORED / "pickles/foreign-tokenizer.pickle").read_bytes())
    assert tokenizer.encode_padded(["a", "ab"])["input_ids"].tolist() == [
        [3, 4, 1, 0],
        [3, 4, 5, 1],
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(cli, foreign, tmp_path, encoding):
    write(tmp_path, {"text": "ab a".encode(encoding), "ids": "3 4 5\r\n".encode(encoding)})
    assert cli("encode", foreign, "text").out == "3 4 5 3 4 1\n"
    assert cli("decode", foreign, "ids").out == "ab"
    write(tmp_path, {"text": "ab a".encode("utf-16-le")})
    failed = cli("encode", foreign, "text")
    assert (failed.status, failed.out, "--encoding" in failed.err) == (1, "", True)
