"""The older files of transformers, and files that are no tokenizers."""

import gzip
import json
import pickle
import shutil
from pathlib import Path

import pytest
from formats.llama import SMOL
from formats.texts import PROSE, TEXTS
from support import CORPUS, quietly, write

import vocabframe as vf

WORDS = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nthe\nferry\n##s\nboat\n"
TOKENS = {text: id for id, text in enumerate(["a", "b", "Ġ", "ab", "Ġab", "<|endoftext|>"])}
BPE = {"vocab.json": json.dumps(TOKENS), "merges.txt": "#version: 0.2\na b\nĠ ab\n"}
PEER = pytest.mark.peer  # sentencepiece judges the file


@pytest.mark.parametrize("name", ["", "vocab.txt"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_vocab_txt_has_its_case_from_the_config(tmp_path, name, line_end):
    write(tmp_path, {"vocab.txt": WORDS.replace("\n", line_end)})
    with pytest.warns(vf.VocabframeWarning, match="look uncased"):
        assert vf.encode(tmp_path / name, "The ferrys boat") == [2, 5, 6, 7, 8, 3]
    write(tmp_path, {"tokenizer_config.json": '{"do_lower_case": false}'})
    assert vf.encode(tmp_path / name, "The ferrys boat") == [2, 1, 6, 7, 8, 3]


@pytest.mark.parametrize("name", ["", "vocab.json", "merges.txt"])
def test_merges_are_read_as_their_class_reads_them(tmp_path, name):
    write(tmp_path, BPE)
    with pytest.warns(vf.VocabframeWarning, match="as GPT2Tokenizer would"):
        assert vf.encode(tmp_path / name, "ab ab", bos=False) == [3, 4]
    write(tmp_path, {"tokenizer_config.json": '{"add_prefix_space": true}'})
    assert vf.encode(tmp_path / name, "ab ab", bos=False, eos=True) == [4, 4, 5]
    write(tmp_path, {"config.json": '{"model_type": "clip"}'})
    with pytest.raises(vf.ConfigError, match="clip may number or cut text otherwise"):
        vf.Tokenizer(tmp_path / name)


def test_a_trim_writes_these_files_anew(cli, tmp_path):
    write(tmp_path, {"w/vocab.txt": WORDS, "a": "boat boats", "b": "ab"})
    assert cli("trim", "w/vocab.txt", "a", "--no-alphabet", "--out", "new").status == 0
    assert Path("new/vocab.txt").read_text() == WORDS.replace("the\nferry\n", "")
    write(tmp_path / "m", BPE)
    assert cli("trim", "m", "b", "--out", "new").status == 0
    assert Path("new/merges.txt").read_text() == "#version: 0.2\na b\n"
    assert json.loads(Path("new/vocab.json").read_bytes()) == vf.load("new").token_to_id
    assert not Path("new/vocab.txt").exists()


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (BPE | {"merges.txt": "#version: 0.2\na b\n"}, 'no merge makes the token "Ġab"'),
        (BPE | {"merges.txt": "#version: 0.2\na b\nĠ"}, '"Ġ" is no merge'),
        (BPE | {"vocab.json": BPE["vocab.json"][:-9]}, "vocab.json is not valid JSON"),
        ({"vocab.json": BPE["vocab.json"]}, "merges.txt should lie beside it"),
        ({"vocab.txt": WORDS[:12]}, 'no line "[CLS]"'),
        ({"vocab.txt": WORDS, "config.json": '{"vocab_size": 30522}'}, "9 lines for the model's"),
        ({"a.model": "", "b.model": ""}, "several tokenizer files: a.model"),
    ],
)
def test_cut_and_missing_files_are_told(cli, tmp_path, files, said):
    result = cli("audit", write(tmp_path / "m", files), CORPUS)
    assert result.status == 1 and said in result.err, result.err


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        pytest.param("tokenizer.model", pickle.dumps(Trap()), "not a whole .model", marks=PEER),
        ("tokenizer.model", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        pytest.param("tokenizer.model", "", "not a whole .model", marks=PEER),
        ("m.gguf", "<!DOCTYPE html>", "not a whole .gguf"),
        ("tokenizer.json.gz", gzip.compress(b"{}", mtime=0), "is no tokenizer"),
        ("model.safetensors", b'\x09\0\0\0\0\0\0\0{"a": {}}', "is no tokenizer"),
        ("pytorch_model.bin", b"PK\3\4", "is no tokenizer"),
        ("m.vocab", "<unk>\t0\n<s>\t0\n", "is no tokenizer"),
        ("config.json", '{"model_type": "bert"}', "is no tokenizer"),
        ("notes.txt", "the ferry\n", "is no tokenizer"),
        ("blob", b"\xc3\0\xff", "is no tokenizer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_file_is_refused(cli, tmp_path, name, content, said):
    write(tmp_path, {name: content})
    result = cli("trim", name, CORPUS)
    assert result.status == 1 and said in result.err, result.err
    assert not Path("sprung").exists()


@pytest.mark.parametrize("command", [("sizes",), ("report", "--out", "r.html")])
def test_commands_that_need_counts_point_to_audit(cli, tmp_path, command):
    vf.export(vf.bpe(CORPUS, max_size=300), format="huggingface", out="t/tokenizer.json")
    write(tmp_path / "m", BPE)
    for name in ("t", "t/tokenizer.json", "m"):
        assert f"`vocabframe audit {name} SOURCE`" in cli(command[0], name, *command[1:]).err


@pytest.mark.model
@pytest.mark.parametrize(
    "name",
    [
        SMOL,
        "FacebookAI/roberta-base",
        "google-bert/bert-base-cased",
    ],
)
def test_real_files_give_the_ids_of_transformers_before_and_after_a_trim(tmp_path, name):
    from transformers import AutoTokenizer

    def without_json(source, target):
        target.mkdir()
        for pattern in ("vocab.*", "merges.txt", "config.json", "tokenizer_config.json"):
            for path in source.glob(pattern):
                shutil.copy(path, target)
        return AutoTokenizer.from_pretrained(target)(texts)["input_ids"]

    texts = [*TEXTS, "a [MASK] b<|im_end|> c<|endoftext|></s>"]
    hub = vf.TokenizerSpec.load(name).checkpoint
    hub.find("vocab.*", "merges.txt")
    theirs = without_json(hub.folder, tmp_path / "old")
    ours = vf.TokenizerSpec.load(tmp_path / "old").tokenizer
    assert [ours.encode(text).ids for text in texts] == theirs
    with quietly():
        vf.trim(tmp_path / "old", iter(PROSE), out=tmp_path / "trimmed")
    ours = vf.TokenizerSpec.load(tmp_path / "trimmed").tokenizer
    theirs = without_json(tmp_path / "trimmed", tmp_path / "new")
    assert [ours.encode(text).ids for text in texts] == theirs
