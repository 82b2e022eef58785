"""Damaged and hostile files get a quick, clear refusal."""

import base64
import json
import random
import resource
import struct
import subprocess
import sys

import pytest
from formats.test_tiktoken import ranks_file
from support import CORPUS, quietly, write

import vocabframe as vf
from vocabframe.formats.gguf.file import Header, Tensor, read_header

LOAD_EACH = """
import json, sys, vocabframe as vf
for path in sys.argv[1:]:
    try:
        print(json.dumps(vf.Tokenizer(path).encode("a" * 99)))
    except vf.VocabframeError as error:
        print(json.dumps(str(error)))
"""
TRIE = struct.pack("<I", 1024) + bytes(1024)  # one without any rule


def refusals(folder, cases):
    """Each case is (files, what the error says). They share a process with a cap on its use."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    paths = [write(folder / str(n), files) for n, (files, _) in enumerate(cases)]
    words = [sys.executable, "-c", LOAD_EACH, *paths]
    done = subprocess.run(words, preexec_fn=cap, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    for line, (_, said) in zip(done.stdout.splitlines(), cases, strict=True):
        assert said in json.loads(line)


def ranks(content, pattern="gpt2"):
    return {"t.tiktoken": content, "t.tiktoken.json": json.dumps({"pat_str": pattern})}


def unigram(piece="a", charsmap=None):
    model = {"type": "Unigram", "unk_id": 0, "vocab": [["?", 0.0], [piece, -1.0]]}
    rules = {"precompiled_charsmap": base64.b64encode(charsmap or b"").decode()}
    normalizer = None if charsmap is None else {"type": "Precompiled", **rules}
    return {"tokenizer.json": json.dumps({"model": model, "normalizer": normalizer})}


def wordpiece(most):
    model = {"unk_token": "?", "continuing_subword_prefix": "##", "vocab": {"?": 0}}
    return {"tokenizer.json": json.dumps({"model": model | {"max_input_chars_per_word": most}})}


def test_files_that_would_hang_or_crash_are_refused(tmp_path):
    beyond = TRIE[:4] + struct.pack("<I", 2**20) + TRIE[8:]
    cases = [
        (ranks(ranks_file(b"a" * 800_000)), "a token has 800,000 characters"),
        (ranks(ranks_file(*(b"a" * n for n in range(2, 2000)))), "its merges would take more"),
        (ranks(b"\n \n"), "each line should have"),
        (ranks(ranks_file(), r"(a+)+b|\S|\s"), "backtracks"),
        (ranks(ranks_file(), r"(?:\s*\s*)*x|\S|\s"), "backtracks"),
        ({"m.gguf": Header({}, [Tensor("t", (2**60,) * 200_000, 0, 0)]).packed()}, "200,000"),
        (unigram("a" * 300_000), "a token has 300,000 characters"),
        (unigram("a" * 8192, TRIE + b"\0"), 0),  # at the limit it loads, and gives unk
        (unigram(charsmap=b""), "cut short"),
        (unigram(charsmap=TRIE[:500]), "cut short"),
        (unigram(charsmap=b"\xf0\xff\xff\xff" + TRIE[4:] + b"\0"), "wrong size"),
        (unigram(charsmap=beyond + b"\0"), "points beyond its end"),
        (unigram(charsmap=TRIE + b"\xff\0"), "not UTF-8"),
        (wordpiece(2**64 - 1), "max_input_chars_per_word is above"),
        (wordpiece(2**31 - 1), 0),
        ({"tekken.json": '{"vocab": []}'}, "Mistral's tekken.json"),
    ]
    refusals(tmp_path, cases)


@pytest.mark.peer
def test_a_billion_sentinels_are_refused(sp_model, tmp_path):
    model = {"spiece.model": sp_model("unigram", "plain").read_bytes()}
    settings = [{"tokenizer_class": "T5Tokenizer", "extra_ids": n} for n in (10**9, "7", 1e9)]
    cases = [(model | {"tokenizer_config.json": json.dumps(s)}, "extra_ids") for s in settings]
    refusals(tmp_path, cases)


def mutated(content, draw):
    """With a few bytes changed, taken out, repeated or made a number at an edge."""
    data = bytearray(content)
    for _ in range(draw.randint(1, 3)):
        at = int(
            len(data) * draw.choice([draw.random(), draw.random() ** 4, 1 - draw.random() ** 4])
        )
        edge = draw.choice([0, 1, 5, 9, 2**31, 2**32 - 1, 2**64 - 1]).to_bytes(8, "little")
        new = draw.choice([b"", draw.randbytes(1), edge, edge[:4], data[at : at + 20]])
        data[at : at + draw.choice([len(new), len(new), 0, 1, 50])] = new
    return bytes(data)


def loads_or_is_refused(path, content):
    path.write_bytes(content)
    try:
        with quietly():
            spec = vf.TokenizerSpec.load(path)
        return set(spec.encode("The ferry, 12 川\n")) <= spec.id_to_token.keys()
    except vf.ConfigError:
        return None


@pytest.mark.parametrize("format", ["gguf", "tiktoken"])
def test_a_mutated_file_loads_or_is_refused(tmp_path, format):
    path, draw = tmp_path / f"t.{format}", random.Random(0)
    with quietly():
        vf.export(vf.bpe(CORPUS, max_size=280, split="gpt2"), format=format, out=path)
    whole = path.read_bytes()
    assert {loads_or_is_refused(path, mutated(whole, draw)) for _ in range(150)} == {True, None}


@pytest.mark.peer
def test_a_mutated_list_of_tensors_stays_within_its_file(tmp_path):
    tensors = [Tensor("a", (32, 2), 8, 0), Tensor("b", (4,), 0, 96)]
    head, path, draw, read = Header({}, tensors).packed(), tmp_path / "m", random.Random(0), 0
    for _ in range(500):
        path.write_bytes(content := mutated(head, draw) + bytes(112))
        try:
            header = read_header(path)
        except vf.ConfigError:
            continue
        read += 1
        assert all(header.data_start + t.offset + t.size <= len(content) for t in header.tensors)
    assert 0 < read < 500
