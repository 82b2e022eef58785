import io
import json
import pickle
import shutil
import sys

import numpy as np
import pytest
import tokenizers
from hypothesis import example, given
from hypothesis import strategies as st
from support import CORPUS, FIXTURES, quietly, run, write

import vocabframe as vf
from vocabframe.encoding.framing import Framing, encode_stream
from vocabframe.encoding.opening import open_tokenizer

BOS = 656
AWKWARD = ["", " ", "a\r\nb\r", "\0", "\ufeffa", "e\u0301 é", "<0x41> ▁ Ġ", "ᚠᚢ 𓀀", "a , b 's ."]
PARTS = [b" ", b"\n", b"\r\n", b"ing", b"'s", b"<bos>", "山".encode(), b"\xe5", b"\xed\xa0\x80"]
mixed = st.lists(st.sampled_from(PARTS) | st.binary(max_size=3)).map(b"".join)


@pytest.fixture
def piped(cli, monkeypatch):
    def call(data, *words):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return cli(*words)

    return call


@given(mixed | st.binary() | st.text().map(str.encode))
@example(bytes(range(256)))
def test_any_bytes_come_back(tokenizer, data):
    ids = tokenizer.encode(data)
    assert ids[0] == BOS and BOS not in ids[1:]
    assert tokenizer.decode_bytes(ids) == data


@given(mixed, st.integers(1, 9))
def test_streaming_gives_the_ids_of_the_whole(tokenizer, data, size):
    blocks = (data[start : start + size] for start in range(0, len(data), size))
    framing = Framing.of(open_tokenizer(tokenizer.vocabulary), True, False, False)
    parts = encode_stream(framing, blocks)
    assert np.concatenate(list(parts)).tolist() == tokenizer.encode(data)


def test_tokenizers_gives_the_same_ids(folder, tokenizer, language):
    theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert theirs.get_vocab_size() == 657
    assert theirs.encode("<bos>").ids == [BOS, BOS]
    theirs.encode_special_tokens = True
    texts = [*AWKWARD, *language[0], "", "".join(language[0]), *AWKWARD]
    expected = [encoding.ids for encoding in theirs.encode_batch(texts)]
    assert tokenizer.encode_batch(texts) == expected  # large, so by distinct chunks
    assert [tokenizer.encode(text) for text in AWKWARD] == expected[: len(AWKWARD)]
    assert theirs.decode_batch(expected) == tokenizer.decode_batch(expected) == texts


@pytest.mark.peer
def test_transformers_gives_the_same_ids(folder, tokenizer, language):
    from transformers import AutoTokenizer

    theirs = AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
    assert (len(theirs), theirs.bos_token_id) == (657, BOS)
    for text in [*AWKWARD, "a <bos> b", *language[0][-20:]]:
        assert theirs(text)["input_ids"] == tokenizer.encode(text)
        assert theirs.decode(tokenizer.encode(text), skip_special_tokens=True) == text


def test_a_pickled_tokenizer_still_takes_bos_as_text(tokenizer):
    assert BOS not in pickle.loads(pickle.dumps(tokenizer)).encode("<bos>", bos=False)


def test_ids_that_stop_inside_a_character(tokenizer):
    assert tokenizer.decode_bytes([BOS, 97, 0xE5, 0xB1]) == b"a\xe5\xb1"
    assert tokenizer.decode(np.array([97, 0xE5], np.uint16)) == "a\ufffd"


@pytest.mark.parametrize("ids", [[1, 657], [1, -1], np.array([1, -1])])
def test_a_bad_id_is_named(tokenizer, ids):
    with pytest.raises(vf.ConfigError, match=r"at position 2 .* from 0 to 656"):
        tokenizer.decode(ids)


@pytest.mark.parametrize("ids", [[1, 2**70], [1, 2.0], [[1], [1, 2]], [[1]], "1", b"1", 1, [None]])
def test_what_is_no_list_of_ids(tokenizer, ids):
    with pytest.raises(vf.ConfigError, match="one list of IDs"):
        tokenizer.decode(ids)


def test_what_is_not_text_is_refused(tokenizer):
    for call, argument, message in [
        (tokenizer.encode, None, "Give str or bytes"),
        (tokenizer.encode, "a\ud800", "Character 2 is a lone surrogate"),
        (tokenizer.encode_batch, "one text", "list of texts"),
        (tokenizer.decode, "1 2", "list of IDs"),
    ]:
        with pytest.raises(vf.VocabframeError, match=message):
            call(argument)


def test_another_tokenizer_json_is_refused(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "v")
    shutil.copy(FIXTURES / "formats/v1/harris/tokenizer.json", tmp_path / "v")
    with pytest.raises(vf.ArtifactError, match="not the one"):
        vf.Tokenizer(tmp_path / "v")


def test_the_commands_give_back_every_byte(folder):
    data = b"\xef\xbb\xbfa\r\n\0\xff\xfe <bos> \xe5\xb1"
    ids = run("encode", folder, input=data).stdout
    assert ids.startswith(b"656 239 187 191 97 13")
    assert run("decode", folder, input=ids).stdout == data


def test_the_commands_output(piped, folder):
    assert piped(b"\x01\x02", "encode", folder).out == "656 1 2\n"
    assert piped(b"", "encode", folder, "--no-bos").out == "\n"
    assert piped(b"\x01\x02", "encode", folder, "--json").json["ids"] == [656, 1, 2]
    assert piped(b"[656, 104,\r\n105]", "decode", folder).out == "hi"
    assert piped(b"104 105", "decode", folder, "--json").json["text"] == "hi"
    assert piped(b"", "encode", folder, "a", "b").status == 2


@pytest.mark.parametrize(
    ("ids", "message"),
    [(b"1 657", "ID 657 at position 2"), (b"1\n-4", 'line 2: "-4"'), (b"9" * 30, "not an ID")],
)
def test_decode_writes_nothing_of_bad_ids(piped, folder, ids, message):
    result = piped(ids, "decode", folder)
    assert (result.status, result.out) == (1, "")
    assert message in result.err


def test_a_frequency_vocabulary():
    # "b" and " " both occur three times, so the entries are " " 4, "b" 5, "a" 6.
    tokenizer = vf.Tokenizer(vf.build(iter(["b b a b"]), max_size=7))
    assert tokenizer.encode_batch(["", "a c", b"a\xffb"]) == [[2], [2, 6, 4, 1], [2, 6, 1, 5]]
    assert tokenizer.decode([2, 6, 4, 1]) == "a <unk>"


def test_a_frequency_vocabulary_without_spaces():
    options = {"scanner": "whitespace", "lowercase": True, "drop_kind": "space"}
    tokenizer = vf.Tokenizer(vf.build(iter(["b b a"]), **options))
    assert tokenizer.encode("A  <bos> B") == [2, 5, 1, 4]
    assert tokenizer.decode([2, 5, 1, 2, 4]) == "a <unk> <bos> b"


def test_a_trimmed_vocabulary_keeps_its_own_marks(tmp_path):
    names = ["[UNK]", "gone", "[CLS]", "[SEP]", "a", "##b"]
    model = tokenizers.models.WordPiece({name: id for id, name in enumerate(names)})
    original = tokenizers.Tokenizer(model)
    original.add_special_tokens(["[UNK]", "[CLS]", "[SEP]"])
    original.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    original.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    original.decoder = tokenizers.decoders.WordPiece()
    original.save(str(tmp_path / "tokenizer.json"))
    with quietly():
        trimmed = vf.trim(tmp_path / "tokenizer.json", iter(["ab a"]), alphabet=False)
    tokenizer = vf.Tokenizer(trimmed)
    assert tokenizer.encode("ab z") == [1, 3, 4, 0, 2]
    assert tokenizer.decode([1, 3, 4, 0, 2]) == "ab [UNK]"
    vf.encode(trimmed, iter(["a", "", "ab"]), out=tmp_path / "t.bin")
    assert np.fromfile(tmp_path / "t.bin", "<u2").tolist() == [1, 3, 2, 1, 2, 1, 3, 4, 2]
    with pytest.raises(vf.CorpusError, match="0xFF"):
        tokenizer.encode(b"\xff")


@pytest.mark.parametrize(
    ("special", "config", "bos"),
    [("<s>", {"bos_token": "<s>"}, 1), ("<|endoftext|>", {}, 1), ("<pad>", {}, None)],
)
def test_a_trimmed_vocabulary_that_adds_no_bos_itself(tmp_path, special, config, bos):
    original = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0}, []))
    original.add_special_tokens([special])
    write(
        tmp_path, {"tokenizer.json": original.to_str(), "tokenizer_config.json": json.dumps(config)}
    )
    with quietly():
        tokenizer = vf.Tokenizer(vf.trim(tmp_path, iter(["a"])))
        assert tokenizer.encode("a") == [0]
        assert tokenizer.encode("a", bos=True) == ([0] if bos is None else [bos, 0])
    assert tokenizer.bos_id == bos


@pytest.mark.parametrize("bos", [True, False])
def test_the_flat_file_has_bos_before_each_document(
    cli, folder, tokenizer, tmp_path, any_block, bos
):
    texts = ["one  two\r\nthree four five", "", "山川 <bos>"]
    write(tmp_path, {f"corpus/{n}.txt": text for n, text in enumerate(texts)})
    for _ in range(2):  # the second run finds the first one's files among the sources
        flags = "--no-allow-special", *["--no-bos"] * (not bos)
        result = cli("encode", folder, "corpus", "--out", "corpus/t.bin", *flags)
        assert result.status == 0
    about = json.loads((tmp_path / "corpus/t.bin.json").read_bytes())
    expected = [id for text in texts for id in tokenizer.encode(text, bos=bos)]
    assert np.memmap(tmp_path / "corpus/t.bin", "<u2", mode="r").tolist() == expected
    assert (about["dtype"], about["tokens"], about["documents"]) == ("uint16", len(expected), 3)
    assert about["bos_id"] == (BOS if bos else None)
    assert about["vocabulary_id"] == tokenizer.vocabulary.header["vocabulary_id"]


@pytest.mark.parametrize(("size", "dtype"), [(2**16, "uint16"), (2**16 + 1, "uint32")])
def test_the_flat_file_is_as_wide_as_needed(tmp_path, size, dtype):
    vocabulary = vf.build(iter(map(str, range(10**5, 10**5 + size))), max_size=size)
    about = vf.encode(vocabulary, iter([vocabulary.id_to_token[size - 1]]), out=tmp_path / "t")
    assert about["dtype"] == dtype
    assert np.fromfile(tmp_path / "t", dtype).tolist() == [2, size - 1]


def test_a_failed_run_loses_nothing(cli, folder, tmp_path):
    write(tmp_path, {"a.txt": "fine", "b.txt": b"\xff", "t.bin": "old", "t.bin.json": "older"})
    failed = cli("encode", folder, "a.txt", "b.txt", "--out", "t.bin", "--force")
    assert failed.status == 1 and "b.txt, line 1" in failed.err
    assert "would be lost" in cli("encode", folder, "a.txt", "--out", "a.txt").err
    assert [(tmp_path / n).read_text() for n in ("a.txt", "t.bin", "t.bin.json")] == [
        "fine",
        "old",
        "older",
    ]


def test_the_stored_flat_file_decodes_with_its_own_vocabulary_alone(cli, folder, tmp_path):
    harris = FIXTURES / "formats/v1/harris"
    shutil.copytree(FIXTURES / "formats/v1/tokens", tmp_path, dirs_exist_ok=True)
    assert (
        cli("decode", harris, "tokens.bin").out.encode() == (CORPUS / "postcards.txt").read_bytes()
    )
    assert "another vocabulary" in cli("decode", folder, "tokens.bin").err
    write(tmp_path, {"tokens.bin": b"\0\0"})
    assert "not as long" in cli("decode", harris, "tokens.bin").err
