"""The marks around a document, those that its text spells, and text that is dropped."""

import os
import pickle

import numpy as np
import pytest
from support import CORPUS, FIXTURES, write
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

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
    assert tokenizer.encode_batch(list(CHATS), **FLAGS) == list(CHATS.values())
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
        "a\na<eos>" + "\n" * 8 + "a<bos>b\na\nb<eos>a\n\n\n\n<bos>b"
    )


def gappy():
    """A BPE with no unk, which has a and b alone."""
    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1, "Ġ": 2, "<|endoftext|>": 3}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


@pytest.fixture
def gpt2_like(cli):
    """It names <|endoftext|>, 3, and adds no mark."""
    made = gappy()
    made.add_special_tokens(["<|endoftext|>"])
    made.save("t.json")
    return made


def test_only_the_tokenizers_own_marks_are_added(gpt2_like):
    tokenizer = vf.Tokenizer(gpt2_like)
    assert (tokenizer.encode("a"), tokenizer.encode("a", bos=True)) == ([0], [3, 0])
    assert pickle.loads(pickle.dumps(tokenizer)).encode("a") == [0]
    gpt2_like.post_processor = processors.TemplateProcessing(
        "<|endoftext|> $A", special_tokens=[("<|endoftext|>", 3)]
    )
    assert vf.encode(gpt2_like, "a") == vf.encode(gpt2_like, "a", bos=True) == [3, 0]
    with pytest.warns(vf.VocabframeWarning, match="get no BOS"):
        vf.encode(Tokenizer(models.BPE({"a": 0}, [])), "a", bos=True)


def test_a_pickle_of_0_3_still_adds_its_bos():
    tokenizer = pickle.loads((FIXTURES / "formats/v1/pickles/added-bos.pickle").read_bytes())
    assert tokenizer.encode("a") == [3, 0] and tokenizer.decode_bytes([3, 0]) == b"a"


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ("--out t.bin", [0, 3, 1, 3]),
        ("--out t.bin --no-eos", [0, 1]),
        ("--out t.bin --no-bos", [0, 1]),
        ("--out t.bin --bos", [3, 0, 3, 1]),
        ("--out t.bin --layout megatron", [0, 3, 1, 3]),
        ("--out t.bin --layout megatron --no-eos", [0, 1]),
        ("--out t.ds --layout datatrove --no-bos", [0, 3, 1, 3]),
    ],
)
def test_where_eos_ends_a_document(gpt2_like, cli, tmp_path, flags, ids):
    write(tmp_path, {"in.txt": "a\nb\n"})
    assert not cli("encode", "t.json", "in.txt", "--per-line", *flags.split()).err
    assert np.fromfile(out := flags.split()[1], "<u2").tolist() == ids
    assert cli("decode", "t.json", out).out == "a\nb"


def test_a_job_file_of_version_1_keeps_its_marks(gpt2_like, cli, tmp_path):
    job = 'format_version = 1\nfolder = "t.json"\nsources = ["a", "b"]\nweights = "2,1"\nout = "o"'
    write(tmp_path, {"j": job, "a": "a", "b": "b"})
    assert not cli("encode", "--config", "j").err
    assert np.fromfile("o", "<u2").tolist() == [3, 0, 3, 0, 3, 1]


def test_a_layout_that_needs_an_eos_that_is_not_there(cli):
    command = ("encode", FIXTURES / "formats/v1/harris", CORPUS, "--out", "t.bin")
    assert "get no EOS" in cli(*command, "--layout", "megatron").err
    assert not cli(*command, "--layout", "megatron", "--no-eos").err + cli(*command).err


@pytest.mark.parametrize("text", ["a<|turn|>b", "." * 30 + "<|turn|>" + "!" * 30])
def test_a_marker_stops_a_token_file_until_its_meaning_is_given(
    cli, learned, tmp_path, any_block, text
):
    write(tmp_path, {"in/1.txt": "plain", "in/2.txt": text})
    turn, command = (
        vf.load(learned).token_to_id["<|turn|>"],
        ("encode", learned, "in", "--out", "t"),
    )
    error = cli(*command).err
    assert "2.txt" in error and '"<|turn|>"' in error and not os.path.exists("t")
    assert " --allow-special " in error and " --no-allow-special " in error
    for flag, times in [("--allow-special", 1), ("--no-allow-special", 0)]:
        assert not cli(*command, flag).err and (np.fromfile("t", "<u2") == turn).sum() == times
        assert cli("decode", learned, "t").out == "plain\n" + text
    assert str(turn) not in cli("encode", learned, "in/2.txt").out.split()


def test_a_marker_with_a_blank_is_found_in_a_long_document(cli, tmp_path, any_block):
    made = gappy()
    made.add_special_tokens(["<a b>"])
    made.save("t.json")
    for start in range(12):
        write(tmp_path, {"in.txt": "a" * start + " <a b> b" + " a" * 9})
        assert 'marker "<a\\sb>"' in cli("encode", "t.json", "in.txt", "--out", "o").err


def test_decoding_drops_only_the_marks_that_were_added(cli, learned):
    tokenizer, text = vf.Tokenizer(learned), "<bos>a<bos>b<eos>"
    assert tokenizer.decode(tokenizer.encode("a<bos>b", allow_special=True)) == "a<bos>b"
    vf.encode(learned, iter([text] * 2), out="t.bin", layout="megatron", allow_special=True)
    assert cli("decode", learned, "t.bin").out == f"{text}\n{text}"


def test_dropped_text_is_told(cli, tmp_path, any_block):
    gappy().save("t.json")
    write(tmp_path, {"in.txt": "aéb aéb aéb x\n"})
    for more in ([], ["--out", "t.bin"]):
        result = cli("encode", "t.json", "in.txt", *more)
        assert (result.status, result.err.count("dropped")) == (0, 1)
        assert "dropped 5 characters" in result.err and '"é", "x", "\\n"' in result.err
    tokenizer = vf.Tokenizer("t.json")
    with pytest.warns(vf.VocabframeWarning, match='dropped 1 character, .*"猫"'):
        assert tokenizer.encode_batch(["a", "", "猫b"], bos=False) == [[0], [], [1]]
    assert tokenizer.encode("a b", bos=False) == [0, 2, 1]
