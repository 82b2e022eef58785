"""Token files as trainers want them: layouts, shards, the shuffle and the weights."""

import hashlib
import itertools
import json
import math
import os
import struct
import warnings
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import tokenizers
from encoding.decoded import on_lines
from support import CORPUS, FIXTURES, contents, documents_of, quietly, words, write

import vocabframe as vf

TEXTS = [words(seed, seed % 13) for seed in range(60)]
OUTS = {"flat": "t.bin", "megatron": "t.bin", "datatrove": "t.ds"}
GOLDEN, MASK = 0x9E3779B97F4A7C15, 2**64 - 1


def described(path):
    return json.loads(path.with_name(f"{path.name}.json").read_bytes())


def by_file(path):
    """The documents of each flat file."""
    about = described(path)
    if "shards" in about:
        return [by_file(path.with_name(each["file"]))[0] for each in about["shards"]]
    ids, offsets = np.fromfile(path, "<u2").tolist(), np.fromfile(f"{path}.offsets", "<i8")
    assert (about["tokens"], about["documents"]) == (len(ids), len(offsets) - 1)
    return [[ids[start:end] for start, end in itertools.pairwise(offsets)]]


def stored(path):
    return list(itertools.chain(*by_file(path)))


def files(folder, texts):
    """A file for each text, so that with tiny blocks the documents come in parts."""
    return write(folder, {f"{n:03}.txt": text for n, text in enumerate(texts)})


def is_aside(text, share):
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "big") < share * 2**64


def shuffled(documents, seed):
    def key(number):
        state = int.from_bytes(hashlib.sha256(str(seed).encode()).digest()[:8], "big")
        z = (state + (number + 1) * GOLDEN) & MASK
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
        z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
        return z ^ z >> 31

    return [documents[at] for at in sorted(range(len(documents)), key=key)]


def weighted(documents, weight):
    whole, rest = divmod(Fraction(weight), 1)
    extra = ((n * GOLDEN & MASK) < rest * 2**64 for n in itertools.count(1))
    return [each for each in documents for _ in range(whole + next(extra))]


def test_the_indexes_byte_for_byte(letters, tmp_path):
    for out, layout in [("m.bin", "megatron"), ("d.ds", "datatrove")]:
        vf.encode(letters, iter(["a b", "", "c"]), out=tmp_path / out, layout=layout, eos=False)
    found = contents(tmp_path)
    assert found["m.bin"] == found["d.ds"] == struct.pack("<6H", 2, 4, 5, 2, 2, 6)
    numbers = [1, 8, 3, 4, *(3, 1, 2), *(0, 6, 8), *(0, 1, 2, 3)]
    assert found["m.idx"] == b"MMIDIDX\0\0" + struct.pack("<QBQQ3i3q4q", *numbers)
    assert found["d.ds.index"] == struct.pack("<3Q", 3, 4, 6)
    assert found["d.ds.metadata"].decode() == f"{tmp_path}/d.ds.tokenizer|2\n6\n6.00 T"


@pytest.mark.parametrize("layout", OUTS)
@pytest.mark.parametrize("more", [[], ["--shard-tokens", 200]], ids=["whole", "shards"])
def test_decoding_each_layout(cli, learned, tmp_path, layout, more):
    files(tmp_path / "in", TEXTS)
    out = OUTS[layout]
    assert not cli("encode", learned, "in", "--eos", "--layout", layout, "--out", out, *more).err
    assert cli("decode", learned, out).out == on_lines(TEXTS)
    about = described(tmp_path / out)
    if more:
        first = about["shards"][0]
        assert cli("decode", learned, first["file"]).out == on_lines(TEXTS[: first["documents"]])
    with quietly():
        assert documents_of(tmp_path) == TEXTS  # the reader passes them all over
    index = next(name for name in about["files"] if name.endswith(("offsets", "idx", "index")))
    for size in (-3, -8, 0):
        write(tmp_path, {index: (tmp_path / index).read_bytes()[:size]})
        assert f"{index} " in cli("decode", learned, out).err


@pytest.mark.parametrize(("layout", "out"), [("megatron", "t.bin"), ("datatrove", "t.ds")])
def test_the_stored_files(cli, layout, out):
    folder = FIXTURES / "formats/v1"
    lines = (CORPUS / "postcards.txt").read_text("utf-8").splitlines()
    assert cli("decode", folder / "bpe", folder / layout / out).out == "\n".join(lines)


def test_a_shard_ends_at_the_last_whole_document(letters, tmp_path, any_block):
    sizes = [[0, 9, 0], [2, 3, 0], [1, 3], [2], [6], [5, 0]]
    folder = files(tmp_path / "in", ["a " * size for size in itertools.chain(*sizes)])
    about = vf.encode(letters, folder, out=tmp_path / "t.bin", shard_tokens=5, bos=False)
    assert by_file(tmp_path / "t.bin") == [[[4] * size for size in each] for each in sizes]
    assert about["shards"][1] == {"file": "t.00001.bin", "tokens": 5, "documents": 3}
    assert (about["tokens"], about["documents"]) == (31, 12) and not (tmp_path / "t.bin").exists()


def test_a_rerun_leaves_no_stale_shard_and_spares_what_is_not_its_own(cli, learned, tmp_path):
    def names(*flags):
        result = cli("encode", learned, "in", "--out", "o/t.bin", *flags)
        return result.err, sorted(name[2:] for name in os.listdir("o") if name.endswith(".bin"))

    files(tmp_path / "in", ["a", "b", "c"])
    assert len(names("--shard-tokens", 2, "--validation", 0.2)[1]) == 3
    write(tmp_path, {"o/t.bin": "joined by hand"})
    assert names("--shard-tokens", 4) == ("", ["00000.bin", "00001.bin", "bin"])
    write(tmp_path, {"o/t.00007.bin": "mine"})
    assert "t.00007.bin would be replaced" in names("--shard-tokens", 9)[0]
    err, found = names("--shard-tokens", 9, "--force")
    assert "not of this run" in err and found == ["00000.bin", "00007.bin", "bin"]
    assert "would be lost" in names("o/t.00000.bin", "--encoding", "latin1")[0]
    assert (tmp_path / "o/t.bin").read_text() == "joined by hand"
    for part in ("t.00000.bin", "t.00000.bin.offsets", "t.bin.json"):
        assert "is a part of t." in cli("encode", learned, "in", "--out", f"o/{part}").err
    assert not names("--layout", "megatron")[0]
    assert sorted(os.listdir("o")) == ["t.00007.bin", "t.bin", "t.bin.json", "t.idx"]
    assert "is a part of t.bin" in cli("encode", learned, "in", "--out", "o/t.idx").err


def test_a_shard_of_another_run_is_not_decoded(cli, learned, tmp_path):
    for folder, texts in [("a", "ab"), ("b", "ba")]:
        vf.encode(learned, iter(texts), out=tmp_path / folder / "t.bin", shard_tokens=2)
    write(tmp_path / "a", {n: data for n, data in contents(tmp_path / "b").items() if "1" in n})
    result = cli("decode", learned, "a/t.bin")
    assert (result.out, "t.00001.bin is damaged: it is not the shard" in result.err) == ("", True)


@pytest.mark.parametrize("limit", [None, 1], ids=["in memory", "spilled"])
def test_all_together_against_a_plain_reference(learned, tmp_path, any_block, monkeypatch, limit):
    monkeypatch.setattr("vocabframe.encoding.arranging._STEP", 32)
    monkeypatch.setattr("vocabframe.encoding.arranging._BITS", 1)
    sources = {"a": (TEXTS[:20], "2.5"), "b": (TEXTS[20:45], "1/2"), "c": (TEXTS[45:], "1")}
    about = vf.encode(
        learned,
        [files(tmp_path / name, texts) for name, (texts, _) in sources.items()],
        weights=[weight for _, weight in sources.values()],
        **{"out": tmp_path / "t.bin", "shuffle": 7, "shard_tokens": 300, "validation": 0.3},
        memory_limit=limit,
    )
    encode, training, held = vf.Tokenizer(learned).encode_batch, [], []
    for found, (texts, weight) in zip(about["sources"], sources.values(), strict=True):
        kept = encode([text for text in texts if not is_aside(text, 0.3)])
        aside = encode([text for text in texts if is_aside(text, 0.3)])
        training, held = training + weighted(kept, weight), held + aside
        for facts, documents in [
            (found, weighted(kept, weight)),
            (found["unweighted"], kept),
            (found["validation"], aside),
        ]:
            assert (facts["tokens"], facts["documents"]) == (
                sum(map(len, documents)),
                len(documents),
            )
    assert stored(tmp_path / "t.bin") == shuffled(training, 7)
    assert stored(tmp_path / "t.validation.bin") == shuffled(held, 7)
    for shard, following in itertools.pairwise(by_file(tmp_path / "t.bin")):
        assert 300 - len(following[0]) < sum(map(len, shard)) <= 300


def test_a_document_larger_than_the_shuffles_memory(letters, tmp_path, monkeypatch):
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 4000)
    monkeypatch.setattr("vocabframe.encoding.arranging._STEP", 1000)
    texts = ["", "a b c b " * 2000, "c", "", "b " * 3000]
    folder = files(tmp_path / "in", texts)
    vf.encode(letters, folder, out=tmp_path / "t", shuffle=0, bos=False, memory_limit=1)
    assert stored(tmp_path / "t") == shuffled(
        vf.Tokenizer(letters).encode_batch(texts, bos=False), 0
    )


def test_the_shuffles_rule_favours_no_order():
    orders = Counter(tuple(shuffled("abcd", seed)) for seed in range(2400))
    assert (
        len(orders) == math.factorial(4) and 60 < min(orders.values()) < max(orders.values()) < 140
    )


def test_a_sample_is_even_in_a_corpus_with_a_period(letters, tmp_path):
    about = vf.encode(letters, [iter("ab" * 500)], out=tmp_path / "t", weights=0.5, bos=False)
    found = Counter(ids[0] for ids in stored(tmp_path / "t"))
    assert abs(found[4] - 250) <= 3 and abs(found[5] - 250) <= 3
    assert about["sources"][0]["source"] == "source 1"


def test_copies_are_shuffled_unless_told_none(learned, tmp_path):
    documents = weighted(vf.Tokenizer(learned).encode_batch(TEXTS), 2)
    for seed, expected in [(None, shuffled(documents, 0)), ("none", documents)]:
        vf.encode(learned, [iter(TEXTS)], out=tmp_path / "t", weights=2, shuffle=seed)
        assert stored(tmp_path / "t") == expected


def test_a_megatron_file_of_another_tool(cli, letters, tmp_path):
    letters.save("v")
    numbers = [1, 4, 3, 3, *(2, 1, 2), *(0, 8, 12), *(0, 2, 3)]  # the first has two sequences
    index = b"MMIDIDX\0\0" + struct.pack("<QBQQ3i3q3q", *numbers)
    write(tmp_path, {"t.idx": index, "t.bin": struct.pack("<5i", 4, 5, 3, 6, 3)})
    assert cli("decode", "v", "t.bin").out == "a b <eos>\nc <eos>"
    for name, data in [("t.bin", bytes(16)), ("t.bin", bytes(19)), ("t.idx", index[:9])]:
        write(tmp_path, {name: data})
        assert "t.idx is damaged" in cli("decode", "v", "t.bin").err


@pytest.mark.peer
@pytest.mark.parametrize("form", ["folder", "file", "object", "frequency"])
def test_what_nanotron_finds_in_the_folder(cli, learned, letters, tmp_path, form):
    from datatrove.utils.dataset import DatatroveFolderDataset
    from transformers import AutoTokenizer

    given = {"folder": os.path.relpath(learned), "file": learned / "tokenizer.json"}
    given |= {"object": vf.load(learned), "frequency": letters}
    options = {"layout": "datatrove", "validation": 0.3, "shard_tokens": 400}
    with quietly():
        for _ in range(2):  # the second run replaces all that the first wrote
            about = vf.encode(given[form], iter(TEXTS), out="o/t.ds", **options)
    found = DatatroveFolderDataset(str(tmp_path / "o"), 0, token_size=2)
    assert len(found) == about["tokens"] and about["validation"]["tokens"]
    os.chdir("o")
    name = (tmp_path / "o/t.00000.ds.metadata").read_text().partition("|")[0]
    assert len(AutoTokenizer.from_pretrained(name)) == about["vocabulary_size"]


def test_notices_of_weights_and_of_empty_documents(cli, learned, tmp_path):
    write(tmp_path, {"a.txt": "a\n\nb\n"})
    command = ("encode", learned, "a.txt", "--out", "t.ds")
    assert "a.txt: 0 tokens where about 3" in cli(*command, "--weights", 0.5).err
    result = cli(*command, "--layout", "datatrove", "--per-line", "--no-bos", "--no-eos")
    assert "cannot hold the 1 empty document" in result.err
    assert np.fromfile("t.ds.index", "<u8").tolist() == [1, 2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--out t.bin --weights 1,2", "1 part and 2 weights"),
        ("--out t.bin --weights 0", "numbers above 0"),
        ("--out t.bin --weights 1e30", "at most"),
        ("--out t.bin --weights 1 --manifest m", "not weighted"),
        ("--out t --layout megatron", "such as tokens.bin"),
        ("--out t.bin --layout datatrove", "such as tokens.ds"),
        ("--out t.bin --shard-tokens 0", "1 or more"),
        ("--out t.bin --count-field n", "is for counting"),
        ("--shuffle 0", "--shuffle needs --out"),
    ],
)
def test_bad_options(cli, learned, flags, message):
    result = cli("encode", learned, CORPUS, *flags.split())
    assert result.status and message in result.err and not os.listdir()


@pytest.fixture(scope="module")
def wide():
    entries = {f"w{n}": n for n in range(70_000)}
    made = tokenizers.Tokenizer(tokenizers.models.WordLevel(entries, "w0"))
    made.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return made


@pytest.fixture(params=[2, 4], ids=["narrow", "wide"])
def sample(request, learned):
    """A tokenizer, texts, their IDs, and the bytes of one."""
    if request.param == 2:
        return learned, TEXTS, vf.Tokenizer(learned).encode_batch(TEXTS, bos=False), 2
    ids = [[69_999 - 7 * n * k for k in range(n % 9)] for n in range(300)]
    texts = [" ".join(f"w{id}" for id in each) for each in ids]
    return request.getfixturevalue("wide"), texts, ids, 4


@pytest.mark.peer
def test_megatron_reads_and_writes_the_same(sample, tmp_path):
    with warnings.catch_warnings(action="ignore"):  # of the GPU libraries that it misses
        import torch
        from megatron.core.datasets.indexed_dataset import IndexedDataset, IndexedDatasetBuilder
    tokenizer, texts, ids, size = sample
    options = {"layout": "megatron", "bos": False, "eos": False}
    about = vf.encode(tokenizer, iter(texts), out=tmp_path / "s.bin", shard_tokens=500, **options)
    shards = [IndexedDataset(str(tmp_path / each["file"][:-4])) for each in about["shards"]]
    assert len(shards) > 1 and [s[at].tolist() for s in shards for at in range(len(s))] == ids

    vf.encode(tokenizer, iter(texts), out=tmp_path / "ours.bin", **options)
    builder = IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), {2: np.uint16, 4: np.int32}[size])
    for each in ids:
        builder.add_item(torch.tensor(each))
        builder.end_document()
    builder.finalize(str(tmp_path / "theirs.idx"))
    found = contents(tmp_path)
    assert (found["ours.bin"], found["ours.idx"]) == (found["theirs.bin"], found["theirs.idx"])


@pytest.mark.peer
def test_datatrove_reads_and_writes_the_same(sample, tmp_path):
    from datatrove.pipeline.tokens.tokenizer import TokenizedFile
    from datatrove.utils.dataset import DatatroveFileDataset

    tokenizer, texts, ids, size = sample
    with quietly():
        vf.encode(
            tokenizer, iter(texts), out=tmp_path / "t.ds", layout="datatrove", bos=False, eos=False
        )
    windows = DatatroveFileDataset(str(tmp_path / "t.ds"), 15, size, return_positions=True)
    tokens, positions = list(itertools.chain(*ids)), [at for each in ids for at in range(len(each))]
    assert len(windows) == len(tokens) // 16
    for at in range(len(windows)):
        span = slice(16 * at, 16 * at + 16)
        assert windows[at]["input_ids"].tolist() == tokens[span]
        assert windows[at]["positions"].tolist() == list(map(min, positions[span], range(16)))

    name = str(tokenizer) if size == 2 else f"{tmp_path}/t.ds.tokenizer"
    options = {"tokenizer_name_or_path": name, "save_final_metadata": True, "token_size": size}
    theirs = TokenizedFile(str(tmp_path / "theirs"), "t.ds", **options)
    for each in filter(None, ids):
        theirs.write(each, None)
    theirs.close()
    assert len(found := contents(tmp_path / "theirs")) == 3
    assert found.items() <= contents(tmp_path).items()
