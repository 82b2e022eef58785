"""Marks that a text has spelled itself, a BOS of our own, and text that is dropped."""

import numpy as np
import pytest
from support import write
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import vocabframe as vf

# a 4, b 5; BOS 2, EOS 3. The vocabulary `spaced` also has the line feed, as 6.
CHATS = {
    "<bos>a<eos>": [2, 4, 3],
    "<bos>a<eos>\n\n\n\n\n\n\n\n": [2, 4, 3, *[6] * 8],
    "a<bos>b\na\nb<eos>a": [2, 4, 2, 5, 6, 4, 6, 5, 3, 4, 3],
    "<eos>": [2, 3],
    "\n": [2, 6, 3],
    "": [2, 3],
    "<bos><bos>b": [2, 2, 5, 3],
}
FLAGS = {"eos": True, "allow_special": True}


@pytest.fixture(scope="module")
def spaced():
    return vf.build(iter(["a a a b b\n"]), drop_kind="space")


def test_a_rendered_chat_gets_no_second_marks(spaced):
    tokenizer = vf.Tokenizer(spaced)
    assert tokenizer.encode_batch(CHATS, **FLAGS) == list(CHATS.values())
    rows = tokenizer.encode_padded(["<bos>a b<eos>", "<bos>a b a<eos>"], max_length=4, **FLAGS)
    assert rows["input_ids"].tolist() == [[2, 4, 5, 3]] * 2


def test_nor_in_a_stream_or_a_flat_file(spaced, cli, tmp_path, any_block):
    spaced.save("v")
    write(tmp_path, {f"in/{n}.txt": text for n, text in enumerate(CHATS)})
    for n, ids in enumerate(CHATS.values()):
        printed = cli("encode", "v", f"in/{n}.txt", "--eos", "--allow-special").out
        assert list(map(int, printed.split())) == ids
    vf.encode("v", "in", out="t.bin", **FLAGS)
    assert np.fromfile("t.bin", "<u2").tolist() == [id for ids in CHATS.values() for id in ids]
    assert cli("decode", "v", "t.bin").out.replace(" ", "") == (
        "aa<eos>" + "\n" * 8 + "ab\na\nb<eos>a\nb"
    )


def gappy():
    """A BPE with no unk, which has a and b alone."""
    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1, "Ġ": 2, "<|endoftext|>": 3}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return tokenizer


def test_a_bos_that_its_own_library_would_not_add_is_told_once():
    made = gappy()
    made.add_special_tokens(["<|endoftext|>"])
    tokenizer = vf.Tokenizer(made)
    assert tokenizer.encode("a", bos=False) == [0]
    assert tokenizer.encode("<|endoftext|>a", allow_special=True) == [3, 0]
    with pytest.warns(vf.VocabframeWarning, match="does not add; bos=False"):
        assert tokenizer.encode("a") == [3, 0]
    assert tokenizer.encode("a") == [3, 0]
    made.post_processor = processors.TemplateProcessing(
        "<|endoftext|> $A", special_tokens=[("<|endoftext|>", 3)]
    )
    assert vf.encode(made, "a") == [3, 0]


def test_dropped_text_is_told(cli, tmp_path, any_block):
    gappy().save("t.json")
    write(tmp_path, {"in.txt": "aéb aéb aéb x\n"})
    for more in ([], ["--out", "t.bin"]):
        result = cli("encode", "t.json", "in.txt", *more)
        assert (result.status, result.err.count("dropped")) == (0, 1)
        assert "dropped 5 characters" in result.err and '"é", "x", "\\n"' in result.err
        assert result.err.count("--no-bos") == 1
    tokenizer = vf.Tokenizer("t.json")
    with pytest.warns(vf.VocabframeWarning, match='dropped 1 character, .*"猫"'):
        assert tokenizer.encode_batch(["a", "", "猫b"], bos=False) == [[0], [], [1]]
    assert tokenizer.encode("a b", bos=False) == [0, 2, 1]
